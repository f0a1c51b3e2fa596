import { useQuery } from "@tanstack/react-query";
import { Play } from "lucide-react";
import { useState } from "react";
import { api, ApiError, body, type Schema } from "../../api/client";
import { Dialog, Field, formText, SuggestingInput, useChange } from "../../components/Dialog";
import { Loading, Notice } from "../../components/States";
import { split } from "../../lib/split";
import { evaluationQuery } from "./queries";

const ReplayReport = split(() => import("./ReplayReport"));

/** The server's answer when the recorded input has gaps, and nothing has been sent. */
const HAS_GAPS = 409;

type Request = Schema["ReplayRequest"];

interface ReplayButtonProps {
  label: string;
  /** What to replay. */
  subject: () => Request | Promise<Request>;
  /** Start at the click, as recorded. Otherwise the settings come first. */
  atOnce?: boolean;
}

export function ReplayButton({ label, subject, atOnce }: ReplayButtonProps) {
  const [isOpen, setIsOpen] = useState(false);
  const models = useQuery({ ...evaluationQuery, enabled: isOpen }).data?.models ?? [];
  const replay = useChange(async (settings: Request) =>
    body(api.POST("/api/replays", { body: { ...(await subject()), ...settings } })),
  );
  const hasGaps = replay.error instanceof ApiError && replay.error.status === HAS_GAPS;
  const force = hasGaps || replay.variables?.force;
  const open = () => {
    setIsOpen(true);
    if (atOnce && replay.isIdle) replay.mutate({ no_judge: true });
  };
  return (
    <>
      <button className="button" onClick={open}>
        <Play />
        {label}
      </button>
      {isOpen && (
        <Dialog title={label} wide onClose={() => setIsOpen(false)}>
          <form
            className="stack"
            onSubmit={(event) => {
              event.preventDefault();
              const form = new FormData(event.currentTarget);
              replay.mutate({
                model: formText(form, "model") || null,
                prompt: formText(form, "prompt") || null,
                loose: form.has("loose"),
                no_judge: !form.has("judge"),
                force,
              });
            }}
          >
            {replay.isIdle && (
              <p className="muted">
                The recorded input is sent again. Tool calls are answered from the recording; no real tool runs.
              </p>
            )}
            {replay.isPending && <Loading height={96} />}
            {replay.error && <Notice tone={hasGaps ? "warn" : "bad"}>{replay.error.message}</Notice>}
            {replay.data && <ReplayReport report={replay.data} />}
            <details open={!replay.data && !replay.isPending}>
              <summary>Change the model or the prompt</summary>
              <div className="stack replay-settings">
                <Field label="Model">
                  <SuggestingInput name="model" suggestions={models} placeholder="As recorded" />
                </Field>
                <Field label="System prompt">
                  <textarea name="prompt" placeholder="As recorded" />
                </Field>
                <label className="check">
                  <input type="checkbox" name="loose" />
                  Answer a tool call that has new arguments with that tool's next recorded result
                </label>
                <label className="check">
                  <input type="checkbox" name="judge" defaultChecked={!atOnce} />
                  Score both sides, if the server has a judge
                </label>
              </div>
            </details>
            <footer className="row end">
              <button className="button primary" disabled={replay.isPending}>
                {replay.isPending ? "Replaying…" : hasGaps ? "Replay anyway" : replay.data ? "Replay again" : "Replay"}
              </button>
            </footer>
          </form>
        </Dialog>
      )}
    </>
  );
}
