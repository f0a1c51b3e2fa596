/** A person's verdict on a run or a span: thumbs at a click, or a label and a note. */
import { MessageSquareText, ThumbsDown, ThumbsUp } from "lucide-react";
import { api, body, type Schema } from "../../api/client";
import { IconButton } from "../../components/Controls";
import { Field, FormDialog, formText, useChange } from "../../components/Dialog";
import { DialogButton } from "../../components/DialogButton";
import { ChangeFailed } from "../../components/States";

const AUTHOR_KEY = "hopscope.author";

export function withdrawScore(trace_id: string, { name, source, author, span_id, target }: Schema["Score"]) {
  const query = {
    name,
    source,
    author: author ?? undefined,
    span_id: span_id ?? undefined,
    thread: target === "thread",
  };
  return body(api.DELETE("/api/runs/{trace_id}/scores", { params: { path: { trace_id }, query } }));
}

export function Feedback({ traceId, spanId, scores }: { traceId: string; spanId?: string; scores: Schema["Score"][] }) {
  const subject = spanId ? "span" : "run";
  const author = localStorage.getItem(AUTHOR_KEY) ?? "";
  const mine = scores.filter(
    (score) =>
      score.source === "person" &&
      score.target === subject &&
      (score.span_id ?? undefined) === spanId &&
      (score.author ?? "") === author,
  );
  const [thumbs, note] = ["thumbs", "note"].map((name) => mine.find((score) => score.name === name));

  const give = (score: Schema["NewScore"]) =>
    body(
      api.POST("/api/runs/{trace_id}/scores", {
        params: { path: { trace_id: traceId } },
        body: { source: "person", span_id: spanId, author: author || null, ...score },
      }),
    );
  const vote = useChange(async (value: number) => {
    await (thumbs?.value === value ? withdrawScore(traceId, thumbs) : give({ name: "thumbs", value }));
  });
  const saveNote = (form: FormData) => {
    const [label, reason, name] = ["label", "reason", "author"].map((field) => formText(form, field) || null);
    localStorage.setItem(AUTHOR_KEY, name ?? "");
    return give({ name: "note", label, reason, author: name });
  };

  return (
    <div className="row joined">
      <IconButton
        icon={ThumbsUp}
        label={`Good ${subject}`}
        aria-pressed={thumbs?.value === 1}
        onClick={() => vote.mutate(1)}
      />
      <IconButton
        icon={ThumbsDown}
        label={`Bad ${subject}`}
        aria-pressed={thumbs?.value === 0}
        onClick={() => vote.mutate(0)}
      />
      <DialogButton icon={MessageSquareText} label={`Note on the ${subject}`} look="icon">
        {(close) => (
          <FormDialog title={`Note on this ${subject}`} verb="Save" submit={saveNote} onClose={close}>
            <Field label="What went wrong, or right">
              <textarea name="reason" defaultValue={note?.reason ?? ""} />
            </Field>
            <Field label="Label">
              <input name="label" placeholder="wrong tool" defaultValue={note?.label ?? ""} />
            </Field>
            <Field label="Your name">
              <input name="author" autoComplete="name" defaultValue={author} />
            </Field>
          </FormDialog>
        )}
      </DialogButton>
      <ChangeFailed change={vote} />
    </div>
  );
}
