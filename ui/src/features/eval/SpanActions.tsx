import { FlaskConical } from "lucide-react";
import { useIsAdmin } from "../../api/access";
import type { Schema, Span } from "../../api/client";
import { DialogButton } from "../../components/DialogButton";
import { AddCasesDialog } from "./CaseDialogs";
import { Feedback } from "./Feedback";
import { ReplayButton } from "./Replay";

export function SpanActions({ traceId, span, scores }: { traceId: string; span: Span; scores: Schema["Score"][] }) {
  if (!useIsAdmin()) return null;
  const subject = { run: traceId, span_id: span.span_id };
  const isCall = span.kind === "llm";
  return (
    <div className="row">
      {span.agent != null || isCall ? (
        <>
          <ReplayButton label={isCall ? "Replay call" : "Replay agent"} subject={() => subject} atOnce={isCall} />
          <DialogButton icon={FlaskConical} label="Add to dataset">
            {(close) => <AddCasesDialog from={subject} onClose={close} />}
          </DialogButton>
        </>
      ) : null}
      <span className="grow" />
      <Feedback traceId={traceId} spanId={span.span_id} scores={scores} />
    </div>
  );
}
