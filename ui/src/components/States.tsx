/** Loading, empty and failed, said the same way everywhere. */
import { CircleAlert, Info, TriangleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError } from "../api/client";
import { words } from "../lib/format";

interface AsyncProps<T> {
  query: { data: T | undefined; error: Error | null; isPlaceholderData: boolean; refetch: () => unknown };
  children: (data: T) => ReactNode;
  /** The height to hold while loading. */
  height?: number;
}

export function Async<T>({ query, children, height }: AsyncProps<T>) {
  if (query.data === undefined) {
    return query.error ? <Failure error={query.error} retry={query.refetch} /> : <Loading height={height} />;
  }
  return (
    <div className="async" aria-busy={query.isPlaceholderData}>
      {query.error && <Notice tone="warn">This may be out of date: {explain(query.error)}</Notice>}
      {children(query.data)}
    </div>
  );
}

export function Loading({ height = 160 }: { height?: number }) {
  return (
    <div className="loading" role="status" aria-label="Loading" style={{ height }}>
      <i />
      <i />
      <i />
    </div>
  );
}

const explain = (error: Error) =>
  error instanceof TypeError && /fetch|load/i.test(error.message) ? "the server cannot be reached" : error.message;

export function Failure({ error, retry }: { error: Error; retry: () => unknown }) {
  const isRefusal = error instanceof ApiError && error.status < 500;
  return (
    <div className="empty" role="alert">
      <CircleAlert className="bad" />
      <p>
        {isRefusal
          ? words(error.message.slice(0, 1)) + error.message.slice(1)
          : `This could not be loaded: ${explain(error)}`}
      </p>
      {!isRefusal && (
        <button className="button" onClick={() => void retry()}>
          Try again
        </button>
      )}
    </div>
  );
}

export function Empty({ icon: Icon, title, children }: { icon?: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      {Icon && <Icon />}
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

const NOTICE_ICONS = { info: Info, warn: TriangleAlert, bad: CircleAlert };

export function Notice({ tone = "info", children }: { tone?: keyof typeof NOTICE_ICONS; children: ReactNode }) {
  const Icon = NOTICE_ICONS[tone];
  return (
    <div className="notice" data-tone={tone} role={tone === "bad" ? "alert" : undefined}>
      <Icon />
      <div>{children}</div>
    </div>
  );
}

/** For a change that is made at one click, and so has no form to show its error in. */
export function ChangeFailed({ change }: { change: { error: Error | null; reset: () => void } }) {
  return (
    change.error && (
      <div className="toast">
        <Notice tone="bad">
          That was not done: {explain(change.error)}{" "}
          <button className="link" onClick={change.reset}>
            Dismiss
          </button>
        </Notice>
      </div>
    )
  );
}
