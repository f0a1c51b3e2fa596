/** Putting cases into a dataset, and changing what they expect. */
import { useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { api, body, type Schema } from "../../api/client";
import { Field, FormDialog, formText, SuggestingInput } from "../../components/Dialog";
import { Notice } from "../../components/States";
import { plural } from "../../lib/format";
import { href } from "../../lib/url";
import { datasetsQuery } from "./queries";

const MAX_REASONS = 5;
const LISTS = { contains: "Must contain", excludes: "Must not contain", tools: "Must call tools" };

function DatasetField() {
  const names = useQuery(datasetsQuery).data?.map(({ name }) => name) ?? [];
  return (
    <Field label="Dataset, new or existing">
      <SuggestingInput name="dataset" suggestions={names} placeholder="regressions" required />
    </Field>
  );
}

function ExpectationFields({ of }: { of?: Schema["CaseSummary"] }) {
  return (
    <>
      <Field label="Note">
        <input name="note" placeholder="Why this case is kept" defaultValue={of?.note ?? ""} />
      </Field>
      <Field label="A right answer">
        <textarea name="output" defaultValue={of?.expected.output ?? ""} />
      </Field>
      <div className="columns loose">
        {Object.entries(LISTS).map(([name, label]) => (
          <Field key={name} label={label}>
            <textarea
              name={name}
              placeholder="One a line"
              defaultValue={of?.expected[name as keyof typeof LISTS]?.join("\n")}
            />
          </Field>
        ))}
      </div>
    </>
  );
}

function expected(form: FormData): Schema["Expected"] {
  const lines = (name: string) => formText(form, name).split(/\r?\n/).filter(Boolean);
  return {
    output: formText(form, "output") || null,
    contains: lines("contains"),
    excludes: lines("excludes"),
    tools: lines("tools"),
  };
}

function Added({ name, added, skipped, onClose }: Schema["AddedCases"] & { name: string; onClose: () => void }) {
  return (
    <>
      <p>
        Added {plural(added.length, "case")} to{" "}
        <Link href={href("/evals", { dataset: name })} onClick={onClose}>
          {name}
        </Link>
        .
      </p>
      {skipped.length > 0 && (
        <Notice tone="warn">
          Skipped {skipped.length}:{"\n"}
          {skipped.slice(0, MAX_REASONS).join("\n")}
        </Notice>
      )}
    </>
  );
}

/** `from` names a run, one of its spans, or a filter to sample. */
export function AddCasesDialog({
  from,
  onClose,
}: {
  from: Pick<Schema["NewCases"], "run" | "span_id" | "q">;
  onClose: () => void;
}) {
  const isSample = from.q != null;
  const submit = async (form: FormData) => {
    const name = formText(form, "dataset");
    const details = isSample
      ? { sample: Number(formText(form, "sample")), agent: formText(form, "agent") || null }
      : { expected: expected(form) };
    const cases = { ...from, ...details, note: formText(form, "note") || null };
    return {
      name,
      ...(await body(api.POST("/api/datasets/{name}/cases", { params: { path: { name } }, body: cases }))),
    };
  };
  return (
    <FormDialog
      title="Add to a dataset"
      verb="Add"
      wide={!isSample}
      submit={submit}
      report={(result) => <Added {...result} onClose={onClose} />}
      onClose={onClose}
    >
      <DatasetField />
      {isSample ? (
        <>
          <Field label="How many runs to sample">
            <input name="sample" type="number" min={1} max={1000} defaultValue={50} required />
          </Field>
          <Field label="Only this agent's part (optional)">
            <input name="agent" />
          </Field>
          <Field label="Note">
            <input name="note" />
          </Field>
        </>
      ) : (
        <ExpectationFields />
      )}
    </FormDialog>
  );
}

export function ImportCasesDialog({ onClose }: { onClose: () => void }) {
  const submit = async (form: FormData) => {
    const [name, lines] = [formText(form, "dataset"), await (form.get("file") as File).text()];
    const request = {
      params: { path: { name } },
      body: lines,
      bodySerializer: () => lines,
      headers: { "content-type": "application/jsonl" },
    };
    return { name, ...(await body(api.POST("/api/datasets/{name}/import", request))) };
  };
  return (
    <FormDialog
      title="Import cases"
      verb="Import"
      submit={submit}
      report={(result) => <Added {...result} onClose={onClose} />}
      onClose={onClose}
    >
      <DatasetField />
      <Field label="JSON Lines, one case a line">
        <input name="file" type="file" required />
      </Field>
    </FormDialog>
  );
}

export function EditCaseDialog({
  name,
  item,
  onClose,
}: {
  name: string;
  item: Schema["CaseSummary"];
  onClose: () => void;
}) {
  const submit = (form: FormData) =>
    body(
      api.PATCH("/api/datasets/{name}/cases/{id}", {
        params: { path: { name, id: item.id } },
        body: { note: formText(form, "note"), expected: expected(form) },
      }),
    );
  return (
    <FormDialog title="Edit the case" verb="Save" wide submit={submit} onClose={onClose}>
      <ExpectationFields of={item} />
    </FormDialog>
  );
}
