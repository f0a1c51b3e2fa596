import { useQuery } from "@tanstack/react-query";
import { Download, FlaskConical, Gavel, Trash2 } from "lucide-react";
import { useIsAdmin } from "../../api/access";
import { api, body } from "../../api/client";
import { Field, FormDialog, formText } from "../../components/Dialog";
import { DialogButton } from "../../components/DialogButton";
import { Async } from "../../components/States";
import { plural } from "../../lib/format";
import { href } from "../../lib/url";
import { AddCasesDialog } from "../eval/CaseDialogs";
import { JudgeManyDialog } from "../eval/JudgeDialog";

/** What can be done to all the runs of a filter. */
export function BulkActions({ q }: { q: string }) {
  const isAdmin = useIsAdmin();
  return (
    <div className="row tight actions">
      {isAdmin && (
        <>
          <DialogButton icon={Gavel} label="Judge" look="quiet">
            {(close) => <JudgeManyDialog q={q} onClose={close} />}
          </DialogButton>
          <DialogButton icon={FlaskConical} label="Add to dataset" look="quiet">
            {(close) => <AddCasesDialog from={{ q }} onClose={close} />}
          </DialogButton>
        </>
      )}
      <a className="button quiet" href={href("/api/export", { q })}>
        <Download /> Export
      </a>
      {isAdmin && q && (
        <DialogButton icon={Trash2} label="Delete these runs" look="icon">
          {(close) => <EraseDialog q={q} onClose={close} />}
        </DialogButton>
      )}
    </div>
  );
}

function EraseDialog({ q, onClose }: { q: string; onClose: () => void }) {
  const erase = (dry_run: boolean) => body(api.DELETE("/api/runs", { params: { query: { q, dry_run } } }));
  const preview = useQuery({ queryKey: ["erasure", q], queryFn: () => erase(true), gcTime: 0 });
  const submit = (form: FormData) => {
    if (formText(form, "count") !== String(preview.data?.matched)) throw new Error("That is not the number of runs.");
    return erase(false);
  };
  return (
    <FormDialog
      title="Delete these runs?"
      verb="Delete"
      danger
      submit={submit}
      report={({ deleted }) => <p>Erased {plural(deleted, "run")}.</p>}
      onClose={onClose}
    >
      <Async query={preview} height={96}>
        {({ matched, copies }) => (
          <>
            <p>
              This erases for good the <b>{plural(matched, "run")}</b> of any class that match <code>{q}</code>
              {copies > 0 && `, and ${plural(copies, "other run")} with copies of their prompts`}. Their scores, alerts
              and dataset cases go too.
            </p>
            <Field label={`Type ${matched} to confirm`}>
              <input name="count" inputMode="numeric" autoComplete="off" required />
            </Field>
          </>
        )}
      </Async>
    </FormDialog>
  );
}
