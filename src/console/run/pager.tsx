import { ChevronLeft, ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import { count } from "../lib/format.js";

/**
 * One page of a long list, with its controls, which are nothing for a list that fits. It opens on the first page
 * that has an item which `matters`. Items come with their places in the whole list.
 */
export function usePager<Item>(
  items: Item[],
  size: number,
  noun: string,
  matters: (item: Item) => boolean = () => false,
): [[place: number, item: Item][], ReactNode] {
  const [chosen, setChosen] = useState<number>();
  const pages = Math.ceil(items.length / size);
  const marked = [...new Set(items.flatMap((item, place) => (matters(item) ? Math.floor(place / size) : [])))];
  const page = Math.max(0, Math.min(chosen ?? marked[0] ?? 0, pages - 1));
  const start = page * size;
  const shown = items.slice(start, start + size).map((item, index): [number, Item] => [start + index, item]);
  if (pages <= 1) return [shown, null];

  const nextMarked = marked.find((one) => one > page) ?? marked.find((one) => one < page);
  const turn = (label: string, to: number, icon: ReactNode): ReactNode => (
    <button
      type="button"
      className="icon"
      aria-label={`${label} ${noun}s`}
      disabled={to < 0 || to >= pages}
      onClick={() => setChosen(to)}
    >
      {icon}
    </button>
  );
  const controls = (
    <div className="pager cluster">
      {turn("Earlier", page - 1, <ChevronLeft size={16} />)}
      <select aria-label={`Which ${noun}s`} value={page} onChange={(event) => setChosen(Number(event.target.value))}>
        {Array.from({ length: pages }, (_, one) => one * size).map((first) => (
          <option key={first} value={first / size}>
            {count(first + 1)} to {count(Math.min(first + size, items.length))}
          </option>
        ))}
      </select>
      {turn("Later", page + 1, <ChevronRight size={16} />)}
      <span className="muted">
        of {count(items.length)} {noun}s
      </span>
      {nextMarked !== undefined && (
        <button type="button" className="link end" onClick={() => setChosen(nextMarked)}>
          Next page with a finding
        </button>
      )}
    </div>
  );
  return [shown, controls];
}
