import { Link } from "wouter";
import type { Schema } from "../../api/client";
import { Badge } from "../../components/Badges";
import { Facts } from "../../components/Layout";
import { Notice } from "../../components/States";
import { TextDiff } from "../../components/TextDiff";
import { duration, money, score, shortId, words } from "../../lib/format";
import { runHref } from "../../lib/url";
import { Compared } from "../diff/Compared";

export function ReplayHeading({ report }: { report: Schema["ReplayReport"] }) {
  const passed = report.regressions.length === 0;
  return (
    <span className="meta">
      <Badge tone={passed ? "good" : "bad"}>{passed ? "No regression" : "Regressed"}</Badge>
      {report.agent && <b>{report.agent}</b>}
      <span>{words(report.ending)}</span>
      <span>
        {report.model ?? "your program"}
        {report.recorded_model && report.model !== report.recorded_model && `, was ${report.recorded_model}`}
      </span>
    </span>
  );
}

const toolNames = ({ tool_uses }: Schema["CaseOutcome"]) => tool_uses.map(({ tool }) => tool).join(", ");

/** The replay against the recording: output, tools, cost, time and scores. */
export default function ReplayReport({ report }: { report: Schema["ReplayReport"] }) {
  const { before, after, divergence } = report;
  const [was, is] = [before.output ?? "", after.output ?? ""];
  return (
    <div className="stack" role="status">
      <div className="row spread">
        <ReplayHeading report={report} />
        <Link className="link" href={runHref(report.trace_id)}>
          Run {shortId(report.trace_id)}
        </Link>
      </div>
      {report.regressions.length > 0 && <Notice tone="bad">{report.regressions.join("\n")}</Notice>}
      {divergence && (
        <Notice tone="warn">
          The recording has no answer to{" "}
          <code>
            {divergence.tool}({divergence.arguments})
          </code>
          .
        </Notice>
      )}
      {report.caveats.length > 0 && <Notice>{report.caveats.join("\n")}</Notice>}
      <div className="call">
        <div className="stats compared">
          <Compared label="Cost" before={before.spend.cost_usd} after={after.spend.cost_usd} format={money} />
          <Compared label="Model time" before={before.model_ms} after={after.model_ms} format={duration} />
          {after.scores
            .filter(({ value }) => value != null)
            .map(({ name, value }, position) => (
              <Compared
                key={position}
                label={words(name)}
                before={before.scores.find((old) => old.name === name)?.value}
                after={value}
                format={score}
                higherIsBetter
              />
            ))}
        </div>
      </div>
      <Facts
        rows={[
          ["Error", after.error],
          [
            was === is ? "Same output" : "Output",
            (was || is) !== "" && <TextDiff key="output" before={was} after={is} />,
          ],
          [
            "Tools",
            (toolNames(before) || toolNames(after)) !== "" && (
              <TextDiff key="tools" before={toolNames(before)} after={toolNames(after)} />
            ),
          ],
          ["Judging", report.judge_spend.llm_calls > 0 && money(report.judge_spend.cost_usd)],
        ]}
      />
    </div>
  );
}
