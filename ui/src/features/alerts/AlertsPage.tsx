import { BellOff, CircleCheck } from "lucide-react";
import { useState } from "react";
import { useIsAdmin } from "../../api/access";
import { api, body, type Schema } from "../../api/client";
import { findingName } from "../../components/Badges";
import { Choices, IconButton } from "../../components/Controls";
import { FormDialog, useChange } from "../../components/Dialog";
import { Page, Panel } from "../../components/Layout";
import { Async, ChangeFailed, Empty } from "../../components/States";
import { More } from "../../components/Table";
import { plural } from "../../lib/format";
import { useChoice } from "../../lib/url";
import { AlertRow } from "./AlertRow";
import { Budgets } from "./Budgets";
import { SilenceDialog, Silences } from "./Silences";
import { Sinks } from "./Sinks";
import { useAlerts } from "./useAlerts";

const STATES = ["open", "acknowledged", "resolved", "all"] as const;
const KINDS = [
  "all",
  "loop",
  "budget",
  "handoff_invalid",
  "hop_gap",
  "broken_trace",
  "goal_drift",
  "anomaly",
  "rule",
  "threshold",
  "spending",
] as const;

export default function AlertsPage() {
  const isAdmin = useIsAdmin();
  const [state, setState] = useChoice("state", STATES);
  const [chosenKind, setKind] = useChoice("kind", KINDS);
  const kind = chosenKind === "all" ? undefined : chosenKind;
  const query = useAlerts({ state: state === "all" ? undefined : state, kind, limit: 50 });
  const [silencing, setSilencing] = useState<Schema["AlertMatcher"]>();
  const [isClearing, setIsClearing] = useState(false);
  const toggle = useChange(({ id, state }: Schema["Alert"]) =>
    body((state === "open" ? api.POST : api.DELETE)("/api/alerts/{id}/acknowledge", { params: { path: { id } } })),
  );
  const first = query.data?.pages[0];
  const title = first ? `${plural(first.total, "alert")}${first.total_capped ? " or more" : ""}` : "Alerts";
  const controls = (
    <>
      <select
        aria-label="Kind"
        value={chosenKind}
        onChange={({ target }) => setKind(KINDS[target.selectedIndex] ?? "all")}
      >
        {KINDS.map((name) => (
          <option key={name} value={name}>
            {name === "all" ? "Every kind" : findingName(name)}
          </option>
        ))}
      </select>
      <Choices label="State" look="segments" choices={STATES} value={state} onChange={setState} />
    </>
  );
  const clear = isAdmin && state === "open" && !!first?.total && (
    <button className="button quiet" onClick={() => setIsClearing(true)}>
      Acknowledge all
    </button>
  );
  return (
    <Page title="Alerts" controls={controls}>
      <ChangeFailed change={toggle} />
      <div className="with-sidebar">
        <Panel title={title} aside={clear}>
          <Async query={query} height={300}>
            {({ pages }) => (
              <>
                {first?.total === 0 && !query.hasNextPage && (
                  <Empty icon={CircleCheck} title={state === "all" ? "No alerts" : `No ${state} alerts`}>
                    Loops, spent budgets, bad handoffs and anomalies appear here as they happen.
                  </Empty>
                )}
                <ul className="entries">
                  {pages
                    .flatMap((page) => page.alerts)
                    .map((alert) => (
                      <AlertRow key={alert.id} alert={alert}>
                        {isAdmin && (
                          <div className="row tight actions">
                            <IconButton
                              icon={BellOff}
                              label="Silence alerts like this"
                              onClick={() =>
                                setSilencing({
                                  kind: alert.kind,
                                  workflow: alert.workflow,
                                  agent: alert.agent,
                                  rule: alert.rule,
                                })
                              }
                            />
                            {alert.state !== "resolved" && (
                              <button className="button" onClick={() => toggle.mutate(alert)}>
                                {alert.state === "open" ? "Acknowledge" : "Reopen"}
                              </button>
                            )}
                          </div>
                        )}
                      </AlertRow>
                    ))}
                </ul>
                {query.hasNextPage && <More onClick={() => void query.fetchNextPage()} />}
              </>
            )}
          </Async>
        </Panel>
        <div className="stack loose">
          <Panel title="Budgets">
            <Budgets most={5} />
          </Panel>
          <Panel title="Delivery">
            <Sinks />
          </Panel>
          <Panel title="Silences">
            <Silences />
          </Panel>
        </div>
      </div>
      {silencing && <SilenceDialog like={silencing} onClose={() => setSilencing(undefined)} />}
      {isClearing && (
        <FormDialog
          title={`Acknowledge ${title}?`}
          verb="Acknowledge"
          submit={() => body(api.POST("/api/alerts/acknowledge", { body: { kind } }))}
          onClose={() => setIsClearing(false)}
        >
          <p className="muted">They move to the acknowledged list, where each can be reopened.</p>
        </FormDialog>
      )}
    </Page>
  );
}
