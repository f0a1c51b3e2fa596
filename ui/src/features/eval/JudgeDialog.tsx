import { useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { api, body, type Schema } from "../../api/client";
import { Cost } from "../../components/Badges";
import { Field, FormDialog, formText, SuggestingInput } from "../../components/Dialog";
import { Async, Notice } from "../../components/States";
import { money, plural } from "../../lib/format";
import { evaluationQuery } from "./queries";

function JudgeFields() {
  return (
    <Async query={useQuery(evaluationQuery)} height={120}>
      {({ judge, models, judges }) => (
        <>
          <Field label="Model">
            <SuggestingInput
              name="model"
              suggestions={models}
              defaultValue={judge ?? ""}
              placeholder="gpt-4.1-mini"
              required
            />
          </Field>
          <fieldset className="field">
            <legend>Judges (with none ticked, all that apply)</legend>
            <div className="row wrap loose">
              {judges.map((name) => (
                <label key={name} className="check">
                  <input type="checkbox" name="judges" value={name} />
                  {name}
                </label>
              ))}
            </div>
          </fieldset>
          <Field label="A question of your own (optional)">
            <input name="rubric" placeholder="Does the answer cite a source for each figure?" />
          </Field>
        </>
      )}
    </Async>
  );
}

function judgeRequest(form: FormData): Schema["JudgeRequest"] {
  const prompt = formText(form, "rubric");
  const judges = form.getAll("judges").filter((name) => typeof name === "string");
  return { model: formText(form, "model"), judges, rubrics: prompt ? { custom: { prompt } } : {} };
}

export function JudgeRunDialog({
  traceId,
  onJudged,
  onClose,
}: {
  traceId: string;
  onJudged: () => void;
  onClose: () => void;
}) {
  const submit = async (form: FormData) => {
    const report = await body(
      api.POST("/api/runs/{trace_id}/judge", { params: { path: { trace_id: traceId } }, body: judgeRequest(form) }),
    );
    onJudged();
    return report;
  };
  return (
    <FormDialog
      title="Judge this run"
      verb="Judge"
      onClose={onClose}
      submit={submit}
      report={({ scores, spend, goal_drift }) => {
        const missed = scores.filter((score) => score.value == null && score.label == null);
        return (
          <>
            <p>
              The judge gave {plural(scores.length - missed.length, "score")}, at a cost of <Cost of={spend} />.
            </p>
            {goal_drift && <Notice tone="warn">{goal_drift.message}</Notice>}
            {[...new Set(missed.map((score) => score.reason))].map((reason) => (
              <Notice key={reason} tone="warn">
                {reason}
              </Notice>
            ))}
          </>
        );
      }}
    >
      <p className="muted">The run's messages are sent to the model, with the server's key.</p>
      <JudgeFields />
    </FormDialog>
  );
}

export function JudgeManyDialog({ q, onClose }: { q: string; onClose: () => void }) {
  const cap = useQuery(evaluationQuery).data?.daily_usd;
  return (
    <FormDialog
      title="Judge these runs"
      verb="Queue"
      onClose={onClose}
      submit={(form) =>
        body(api.POST("/api/judge", { body: { q, limit: Number(formText(form, "limit")), judge: judgeRequest(form) } }))
      }
      report={({ queued }) => (
        <p>
          Queued {plural(queued, "run")}. <Link href="/evals">Follow the queue</Link>
        </p>
      )}
    >
      <p className="muted">They are judged in the background, for at most {money(cap)} a day.</p>
      <Field label="How many, newest first">
        <input name="limit" type="number" min={1} max={1000} defaultValue={50} required />
      </Field>
      <JudgeFields />
    </FormDialog>
  );
}
