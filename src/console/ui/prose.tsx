import type { ReactNode } from "react";
import { sentence } from "../lib/format.js";

/** A message of the API's as a sentence, with what it has in backticks as code. */
export function Prose({ text }: { text: string }): ReactNode {
  return sentence(text)
    .split(/`([^`]+)`/)
    .map((part, place) =>
      // biome-ignore lint/suspicious/noArrayIndexKey: the parts of a text have nothing but their place
      place % 2 === 1 ? <code key={place}>{part}</code> : part,
    );
}
