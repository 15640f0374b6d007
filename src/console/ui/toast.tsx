import { type ReactNode, useEffect, useState } from "react";

const SHOWN_MS = 6000;
let show: (message: string) => void = () => {};

/** Says what an action did. It outlasts a change of page. */
export const toast = (message: string): void => show(message);

export function Toasts(): ReactNode {
  const [latest, setLatest] = useState<{ message: string }>();
  useEffect(() => {
    show = (message) => setLatest({ message });
    const timer = latest && setTimeout(() => setLatest(undefined), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [latest]);
  return <div role="status">{latest && <div className="toast">{latest.message}</div>}</div>;
}
