import { useEffect } from "react";

/** Single-key shortcuts. They rest while someone types, or a dialog is open. A filter that has the focus lets them by. */
export function useKeys(actions: Record<string, (() => void) | false | undefined>): void {
  useEffect(() => {
    function onKey(event: KeyboardEvent): void {
      const action = Object.hasOwn(actions, event.key) && actions[event.key];
      const typing = (event.target as Element).matches("input:not([type=checkbox]), textarea, [contenteditable]");
      const modified = event.metaKey || event.ctrlKey || event.altKey;
      if (!action || typing || modified || document.querySelector("dialog[open]")) return;
      event.preventDefault();
      action();
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  });
}
