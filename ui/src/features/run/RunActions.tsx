import { Download, FlaskConical, Gavel, GitCompare, Pin, Trash2 } from "lucide-react";
import { Link, useLocation } from "wouter";
import { useIsAdmin } from "../../api/access";
import { api, body, type Run } from "../../api/client";
import { IconButton } from "../../components/Controls";
import { FormDialog, useChange } from "../../components/Dialog";
import { DialogButton } from "../../components/DialogButton";
import { ChangeFailed } from "../../components/States";
import { diffHref, href, useParams } from "../../lib/url";
import { AddCasesDialog } from "../eval/CaseDialogs";
import { Feedback } from "../eval/Feedback";
import { JudgeRunDialog } from "../eval/JudgeDialog";
import { keptListParams } from "../runs/listParams";

export function RunActions({ run }: { run: Run }) {
  const isAdmin = useIsAdmin();
  const [, update] = useParams();
  const { trace_id } = run;
  return (
    <div className="row tight actions">
      <Link className="button quiet" href={diffHref(trace_id, null)}>
        <GitCompare /> Compare
      </Link>
      {isAdmin && (
        <>
          <DialogButton icon={Gavel} label="Judge" look="quiet">
            {(close) => (
              <JudgeRunDialog
                traceId={trace_id}
                onJudged={() => update({ view: "scores" }, { replace: true })}
                onClose={close}
              />
            )}
          </DialogButton>
          <DialogButton icon={FlaskConical} label="Add the run to a dataset" look="icon">
            {(close) => <AddCasesDialog from={{ run: trace_id }} onClose={close} />}
          </DialogButton>
          <PinButton run={run} />
        </>
      )}
      <a
        className="button quiet icon"
        href={href("/api/export", { q: `is:any id:${trace_id}` })}
        aria-label="Export the run"
        title="Export the run"
      >
        <Download />
      </a>
      {isAdmin && (
        <>
          <DeleteButton run={run} />
          <Feedback traceId={trace_id} scores={run.scores} />
        </>
      )}
    </div>
  );
}

function PinButton({ run: { trace_id, pinned } }: { run: Run }) {
  const toggle = useChange(async () => {
    await body((pinned ? api.DELETE : api.PUT)("/api/runs/{trace_id}/pin", { params: { path: { trace_id } } }));
  });
  return (
    <>
      <IconButton icon={Pin} label="Pin, to keep its bodies" aria-pressed={pinned} onClick={() => toggle.mutate()} />
      <ChangeFailed change={toggle} />
    </>
  );
}

function DeleteButton({ run: { trace_id } }: { run: Run }) {
  const [params] = useParams();
  const [, navigate] = useLocation();
  const erase = async () => {
    await body(api.DELETE("/api/runs/{trace_id}", { params: { path: { trace_id } } }));
    navigate(href("/runs", keptListParams(params)), { replace: true });
  };
  return (
    <DialogButton icon={Trash2} label="Delete the run" look="icon">
      {(close) => (
        <FormDialog title="Delete this run?" verb="Delete" danger submit={erase} onClose={close}>
          <p className="muted">
            Its spans, scores, alerts, replays and dataset cases are erased for good, and late spans will not bring it
            back.
          </p>
        </FormDialog>
      )}
    </DialogButton>
  );
}
