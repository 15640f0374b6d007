import { CircleAlert, Info, type LucideIcon, TriangleAlert } from "lucide-react";
import { Component, type ReactNode } from "react";
import type { ApiError, Pages } from "../lib/api.js";
import { sentence } from "../lib/format.js";

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ReactNode;
}): ReactNode {
  return (
    <div className="empty">
      <Icon size={24} />
      <strong>{title}</strong>
      {children && <div>{children}</div>}
    </div>
  );
}

export function Notice({ tone, children }: { tone: "bad" | "warn" | "info"; children: ReactNode }): ReactNode {
  const Icon = { bad: CircleAlert, warn: TriangleAlert, info: Info }[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "note"}>
      <Icon size={15} />
      <div>{children}</div>
    </div>
  );
}

export function Failure({ error }: { error: string | undefined }): ReactNode {
  return error && <Notice tone="bad">{sentence(error)}</Notice>;
}

/** While one is shown, nothing on the page is green. One for the `whole` page hides the others. */
export function Outdated({ whole, children }: { whole?: boolean; children: ReactNode }): ReactNode {
  return (
    <div className={whole ? "outdated whole" : "outdated"}>
      <Notice tone={whole ? "bad" : "warn"}>{children}</Notice>
    </div>
  );
}

interface Source<Data> {
  data: Data | undefined;
  error: ApiError | undefined;
  mutate(): unknown;
}

/** Shows data once it is there. Data that could not be refreshed stays, and says so. */
export function Loaded<Data>({
  source,
  children,
}: {
  source: Source<Data>;
  children(data: Data): ReactNode;
}): ReactNode {
  const { data, error } = source;
  if (data !== undefined) {
    return (
      <>
        {error && <Outdated>This may be out of date. {sentence(error.message)}</Outdated>}
        {children(data)}
      </>
    );
  }
  if (!error) {
    return (
      <div className="loading" role="status" aria-label="Loading">
        <i />
        <i />
        <i />
      </div>
    );
  }
  return (
    <div role="alert">
      <Empty icon={CircleAlert} title={error.status === 404 ? "Not found" : "This could not be loaded"}>
        <p>{sentence(error.message)}</p>
        <button type="button" onClick={() => source.mutate()}>
          Try again
        </button>
      </Empty>
    </div>
  );
}

export function Paged<Item>({
  pages,
  empty,
  children,
}: {
  pages: Pages<Item>;
  empty: ReactNode;
  children(items: Item[]): ReactNode;
}): ReactNode {
  return (
    <Loaded source={pages}>
      {(items) => (
        <>
          {items.length === 0 ? empty : children(items)}
          {pages.more && (
            <button type="button" className="more" onClick={pages.more}>
              Show more
            </button>
          )}
        </>
      )}
    </Loaded>
  );
}

/** Keeps a page that cannot be drawn from taking the navigation with it. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    if (!this.state.error) return this.props.children;
    return (
      <Empty icon={CircleAlert} title="This page could not be shown">
        {this.state.error.message}
      </Empty>
    );
  }
}
