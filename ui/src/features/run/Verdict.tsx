/** What went wrong, in sentences, and where the time and money went. */
import { CircleAlert, CircleCheck, Link2, LoaderCircle, TriangleAlert, type LucideIcon } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { Cost, findingName, Meter, Named } from "../../components/Badges";
import { More } from "../../components/Table";
import { NEUTRAL } from "../../lib/colors";
import { duration, money, percent, plural, shortId, words } from "../../lib/format";
import { href, runHref, useParams } from "../../lib/url";
import type { RunContext } from "./context";

const FIRST_FINDINGS = 4;
const FIRST_AGENTS = 6;

export function Verdict(context: RunContext) {
  return (
    <div className="verdict">
      <section aria-label="Verdict">
        <Problems {...context} />
        <LinkedRuns {...context} />
        <TimeSplit {...context} />
      </section>
      {context.run.agents.length > 0 && <AgentShares {...context} />}
    </div>
  );
}

function Line({ icon: Icon, tone, children }: { icon: LucideIcon; tone: string; children: ReactNode }) {
  return (
    <div className="verdict-line">
      <Icon className={tone} />
      <div>{children}</div>
    </div>
  );
}

function Problems({ run, selected }: RunContext) {
  const [params] = useParams();
  const [shown, setShown] = useState(FIRST_FINDINGS);
  const { failure, findings } = run;
  const toSpan = (span: string) => ({
    href: href(location.pathname, { ...Object.fromEntries(params), span }),
    replace: true,
    className: "row-link",
    "aria-current": span === selected,
  });
  const hop = run.hops[failure?.hop ?? -1];
  return (
    <>
      {failure && (
        <Line icon={CircleAlert} tone="bad">
          <Link {...toSpan(failure.span_id)}>
            <b>{failure.agent ?? "The run"} failed</b>
            {hop && ` on work from ${hop.from}`}
            {failure.attempts.length > 1 && ` after ${failure.attempts.length} attempts`}
            {failure.message && `: ${failure.message}`}
          </Link>
          {failure.input && <small className="clip">Input: {failure.input}</small>}
        </Line>
      )}
      {findings.slice(0, shown).map((finding) => {
        const waste = [
          finding.cost_usd ? money(finding.cost_usd) : "",
          finding.time_ms ? duration(finding.time_ms) : "",
        ].filter(Boolean);
        return (
          <Line key={`${finding.key} ${finding.span_id}`} icon={TriangleAlert} tone="warn">
            <Link {...toSpan(finding.span_id)}>
              <b>{findingName(finding.kind)}:</b> {finding.message}
            </Link>
            {waste.length > 0 && <small>Wasted {waste.join(" and ")}</small>}
          </Line>
        );
      })}
      {findings.length > shown && <More left={findings.length - shown} onClick={() => setShown(shown * 10)} />}
      {!run.settled && (
        <Line icon={LoaderCircle} tone="accent spin">
          <b>Still open.</b> Spans appear as they arrive; gaps and broken links are judged once it settles.
        </Line>
      )}
      {run.status === "incomplete" && (
        <Line icon={TriangleAlert} tone="warn">
          <b>Incomplete.</b> It went quiet and its root span never arrived: the process may have died, or exited without
          flushing.
        </Line>
      )}
      {run.settled && run.status === "ok" && findings.length === 0 && (
        <Line icon={CircleCheck} tone="good">
          <b>No problems found.</b>{" "}
          {run.error_count > 0 ? `It recovered from ${plural(run.error_count, "failed span")}.` : "No span failed."}
        </Line>
      )}
    </>
  );
}

function LinkedRuns({ run }: RunContext) {
  const [params, update] = useParams();
  const others = [...new Set(run.linked_runs.map((link) => link.trace_id))];
  const isJoined = params.has("linked");
  if (others.length === 0 && !isJoined) return null;
  return (
    <Line icon={Link2} tone="muted">
      {isJoined ? (
        "Linked runs are shown as one."
      ) : (
        <>
          Linked to{" "}
          {others.slice(0, 3).map((id) => (
            <Link key={id} href={runHref(id)} className="link">
              <code>{shortId(id)}</code>{" "}
            </Link>
          ))}
          {others.length > 3 && `and ${others.length - 3} more `}·
        </>
      )}{" "}
      <button className="link" onClick={() => update({ linked: isJoined ? null : "1", span: null })}>
        {isJoined ? "Show this run alone" : "Show as one"}
      </button>
    </Line>
  );
}

function TimeSplit({ run: { time } }: RunContext) {
  const parts = Object.entries({
    model: time.model_ms,
    tools: time.tool_ms,
    coordination: time.coordination_ms,
    other: time.other_ms,
  })
    .map(([name, ms], position) => ({ name, ms, color: `var(--shade-${position})` }))
    .filter(({ ms }) => ms > time.wall_ms / 1000);
  if (parts.length === 0) return null;
  return (
    <div className="time-split" title="What the critical path was spent on">
      <div className="split-bar">
        {parts.map(({ name, ms, color }) => (
          <i key={name} style={{ flexGrow: ms / time.wall_ms, background: color }} />
        ))}
      </div>
      <div className="legend">
        {parts.map(({ name, ms, color }) => (
          <Named key={name} color={color}>
            {words(name)} {percent(ms / time.wall_ms)}
          </Named>
        ))}
      </div>
    </div>
  );
}

function AgentShares({ run, colorOf, select }: RunContext) {
  const [shown, setShown] = useState(FIRST_AGENTS);
  const isCut = run.agents.length > shown;
  const agents = isCut
    ? run.agents.toSorted((a, b) => (b.cost_usd ?? 0) - (a.cost_usd ?? 0)).slice(0, shown)
    : run.agents;
  const longest = run.agents.reduce((most, agent) => Math.max(most, agent.own_duration_ms), 0);
  const dearest = run.agents.reduce(
    (most, agent) => Math.max(most, agent.cost_usd ?? 0),
    run.unattributed.cost_usd ?? 0,
  );
  return (
    <section aria-label="Time and cost per agent" className="shares">
      <table>
        <thead>
          <tr>
            <th>Agent</th>
            <th className="number">Calls</th>
            <th>Own time</th>
            <th>Own cost</th>
          </tr>
        </thead>
        <tbody>
          {agents.map((agent) => (
            <tr key={agent.name}>
              <td>
                <button
                  className="row-link"
                  title={agent.name}
                  onClick={() => select(run.spans.find((span) => span.agent === agent.name)?.span_id ?? null)}
                >
                  <Named color={colorOf(agent.name)}>
                    {agent.name}
                    {agent.invocations > 1 && <span className="muted"> ×{agent.invocations}</span>}
                  </Named>
                </button>
              </td>
              <td className="number">{agent.llm_calls}</td>
              <td>
                <div className="metered">
                  <Meter share={agent.own_duration_ms / longest} color={colorOf(agent.name)} />
                  {duration(agent.own_duration_ms)}
                </div>
              </td>
              <td>
                <div className="metered">
                  <Meter share={(agent.cost_usd ?? 0) / dearest} color={colorOf(agent.name)} />
                  <Cost of={agent} />
                </div>
              </td>
            </tr>
          ))}
          {(run.unattributed.llm_calls > 0 || !!run.unattributed.cost_usd) && (
            <tr>
              <td className="muted">
                <Named color={NEUTRAL}>No agent</Named>
              </td>
              <td className="number">{run.unattributed.llm_calls}</td>
              <td />
              <td>
                <div className="metered">
                  <Meter share={(run.unattributed.cost_usd ?? 0) / dearest} color={NEUTRAL} />
                  <Cost of={run.unattributed} />
                </div>
              </td>
            </tr>
          )}
        </tbody>
      </table>
      {isCut && <More left={run.agents.length - shown} onClick={() => setShown(shown * 10)} />}
    </section>
  );
}
