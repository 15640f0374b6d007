import type { ReactNode } from "react";

interface PageProps {
  title: string;
  /** Shown in place of the title. */
  heading?: ReactNode;
  lead?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, heading, lead, actions, children }: PageProps): ReactNode {
  return (
    <>
      <title>{`${title} · Writewatch`}</title>
      <header className="page-head">
        <div>
          <h1>{heading ?? title}</h1>
          {lead && <div className="lead">{lead}</div>}
        </div>
        {actions && <div className="cluster">{actions}</div>}
      </header>
      {children}
    </>
  );
}

export function Card({
  title,
  aside,
  children,
}: {
  title?: ReactNode;
  aside?: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <section className="card">
      {title && (
        <header>
          <h2>{title}</h2>
          {aside && <div className="cluster muted">{aside}</div>}
        </header>
      )}
      {children}
    </section>
  );
}

/** Lets the keyboard into a box for as long as its content scrolls sideways. */
function focusableWhileScrolling(box: HTMLDivElement): () => void {
  const observer = new ResizeObserver(() => {
    if (box.scrollWidth > box.clientWidth) box.tabIndex = 0;
    else box.removeAttribute("tabindex");
  });
  for (const element of [box, ...box.children]) observer.observe(element);
  return () => observer.disconnect();
}

interface TableProps {
  /** One that starts with ">" is a number's, and stands to the right. One that starts with "_" is only read out. */
  headings: string[];
  /** On a phone each row is a block, where a cell is named by its `data-label`. */
  stacked?: boolean;
  children: ReactNode;
}

export function Table({ headings, stacked, children }: TableProps): ReactNode {
  return (
    <div className="scroll" ref={focusableWhileScrolling}>
      <table className={stacked ? "table stacked" : "table"}>
        <thead>
          <tr>
            {headings.map((heading) => (
              <th key={heading} scope="col" className={heading.startsWith(">") ? "number" : undefined}>
                <span className={heading.startsWith("_") ? "unseen" : undefined}>{heading.replace(/^[>_]/, "")}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function Stat({
  label,
  value,
  note,
  bad,
}: {
  label: string;
  value: ReactNode;
  note: ReactNode;
  bad?: boolean;
}): ReactNode {
  return (
    <div className="card stat">
      <span className="muted">{label}</span>
      <strong className={bad ? "bad" : undefined}>{value}</strong>
      <small>{note}</small>
    </div>
  );
}
