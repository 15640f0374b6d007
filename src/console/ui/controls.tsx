import { Check, ChevronDown, ChevronRight, Copy, Download } from "lucide-react";
import { type ReactNode, useEffect, useId, useRef, useState } from "react";
import { download, useAction } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { Form, FormFailure, Submit } from "./form.js";
import { Failure } from "./states.js";
import { toast } from "./toast.js";

interface ChoiceProps {
  label: string;
  value: string;
  /** Value and text. */
  options: (readonly [string, string])[];
  onChange(value: string): void;
}

export function Segments({ label, value, options, onChange }: ChoiceProps): ReactNode {
  return (
    <fieldset className="segments" aria-label={label}>
      {options.map(([option, text]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {text}
        </button>
      ))}
    </fieldset>
  );
}

/** A filter. The empty value lets everything through. */
export function Filter({ label, value, options, onChange }: ChoiceProps): ReactNode {
  const known = value === "" || options.some(([option]) => option === value);
  return (
    <select
      aria-label={label}
      className={value ? "set" : undefined}
      value={value}
      onChange={(event) => onChange(event.target.value)}
    >
      <option value="">Any {label.toLowerCase()}</option>
      {(known ? options : [[value, value], ...options]).map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}

export const asOptions = (names: readonly string[] = []): [string, string][] => names.map((name) => [name, name]);

/** A table row's name, which opens the details under it. */
export function Expander({ name, open, onToggle }: { name: string; open: boolean; onToggle(): void }): ReactNode {
  return (
    <button type="button" className="link plain" aria-expanded={open} onClick={onToggle}>
      {open ? <ChevronDown size={14} /> : <ChevronRight size={14} />} {name}
    </button>
  );
}

export function CopyButton({ text, label }: { text: string; label: string }): ReactNode {
  const [copied, setCopied] = useState(false);
  // A page that is not served over HTTPS or from localhost has no clipboard.
  if (!isSecureContext) return null;
  return (
    <button
      type="button"
      className="icon"
      aria-label={label}
      title={label}
      onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(true))}
      onBlur={() => setCopied(false)}
    >
      {copied ? <Check size={14} /> : <Copy size={14} />}
    </button>
  );
}

export function DownloadButton({ url, name, children }: { url: string; name: string; children: ReactNode }): ReactNode {
  const action = useAction();
  return (
    <>
      <button type="button" disabled={action.busy} onClick={() => action.run(() => download(url, name))}>
        <Download size={14} /> {children}
      </button>
      <Failure error={action.error} />
    </>
  );
}

export function Dialog({
  title,
  onClose,
  children,
}: {
  title: string;
  onClose(): void;
  children: ReactNode;
}): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    return () => opener?.focus();
  }, []);
  return (
    <dialog ref={dialog} onClose={onClose} aria-labelledby={id}>
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}

interface FormDialogProps {
  title: string;
  submit: string;
  /** The dialog closes once this resolves, and shows the error if it does not. */
  onSubmit(fields: Record<string, string>): Promise<unknown>;
  onClose(): void;
  children: ReactNode;
}

export function FormDialog({ title, submit, onSubmit, onClose, children }: FormDialogProps): ReactNode {
  const shown = useRef(true);
  useEffect(() => {
    shown.current = true;
    return () => {
      shown.current = false;
    };
  }, []);
  // The dialog can be closed while its request is in flight.
  function refuse(error: Error): never {
    if (!shown.current) toast(`${title}: that did not go through. ${sentence(error.message)}`);
    throw error;
  }
  return (
    <Dialog title={title} onClose={onClose}>
      <Form onSubmit={(fields) => onSubmit(fields).then(() => shown.current && onClose(), refuse)}>
        {children}
        <FormFailure />
        <footer>
          <button type="button" onClick={onClose}>
            Cancel
          </button>
          <Submit>{submit}</Submit>
        </footer>
      </Form>
    </Dialog>
  );
}
