import { CircleAlert, CircleCheck, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Schema } from "../../api/client";
import { findingName, Time } from "../../components/Badges";
import { term } from "../../lib/filter";
import { words } from "../../lib/format";
import { href, runHref, runsHref } from "../../lib/url";

const LOOKS = {
  critical: [CircleAlert, "bad"],
  warning: [TriangleAlert, "warn"],
  info: [Info, "muted"],
  resolved: [CircleCheck, "good"],
} as const;

function subjectHref({ kind, trace_id, span_id, workflow }: Schema["Alert"]): string {
  if (trace_id) return runHref(trace_id, span_id);
  const q = workflow ? term("workflow", workflow) : "";
  return kind === "spending" ? href("/cost", { q: q || null }) : runsHref(q);
}

export function AlertRow({ alert, children }: { alert: Schema["Alert"]; children?: ReactNode }) {
  const look = alert.state === "resolved" ? alert.state : alert.severity;
  const [Icon, tone] = LOOKS[look];
  return (
    <li className="alert row top">
      <Icon className={tone} role="img" aria-label={words(look)} />
      <div className="grow">
        <Link className="row-link" href={subjectHref(alert)}>
          <b>{findingName(alert.kind)}:</b> {alert.message}
        </Link>
        <div className="meta">
          <Time at={alert.time} />
          {alert.workflow && (
            <span className="clip">
              {alert.workflow}
              {alert.agent && ` › ${alert.agent}`}
            </span>
          )}
          {alert.rule && <span>rule {alert.rule}</span>}
          {alert.silenced ? (
            <span>silenced</span>
          ) : (
            alert.sinks.length > 0 && <span>routed to {alert.sinks.join(", ")}</span>
          )}
          {alert.state !== "open" && <span>{alert.state}</span>}
        </div>
      </div>
      {children}
    </li>
  );
}
