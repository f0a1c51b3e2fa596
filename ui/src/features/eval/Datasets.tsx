import { useQuery } from "@tanstack/react-query";
import { Download, FlaskConical, Pencil, Trash2, Upload } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { useIsAdmin } from "../../api/access";
import { api, body, type Schema } from "../../api/client";
import { Badge } from "../../components/Badges";
import { FormDialog } from "../../components/Dialog";
import { DialogButton } from "../../components/DialogButton";
import { Panel } from "../../components/Layout";
import { Async, Empty } from "../../components/States";
import { More } from "../../components/Table";
import { count, plural, shortId } from "../../lib/format";
import { href, runHref, useParams } from "../../lib/url";
import { EditCaseDialog, ImportCasesDialog } from "./CaseDialogs";
import { datasetsQuery } from "./queries";
import { ReplayButton } from "./Replay";

const CASES_AT_A_TIME = 50;

export function Datasets() {
  const isAdmin = useIsAdmin();
  const [params] = useParams();
  const importer = isAdmin && (
    <DialogButton icon={Upload} label="Import" look="quiet">
      {(close) => <ImportCasesDialog onClose={close} />}
    </DialogButton>
  );
  return (
    <Panel title="Datasets" aside={importer}>
      <Async query={useQuery(datasetsQuery)}>
        {(datasets) => {
          const open = datasets.find(({ name }) => name === params.get("dataset")) ?? datasets[0];
          if (!open) {
            return (
              <Empty icon={FlaskConical} title="No datasets yet">
                Keep a bad run as a test: choose “Add to dataset” on a run, on one agent or on a filtered list.{" "}
                <Link href={href("/runs", { q: "status:error" })}>See the failed runs</Link>
              </Empty>
            );
          }
          return (
            <>
              <div className="row spread dataset-bar">
                <nav className="pills" aria-label="Datasets">
                  {datasets.map(({ name, cases }) => (
                    <span key={name} data-current={name === open.name}>
                      <Link href={href("/evals", { dataset: name })} replace aria-current={name === open.name}>
                        {name} · {count(cases)}
                      </Link>
                    </span>
                  ))}
                </nav>
                <div className="row tight">
                  <a
                    className="button quiet"
                    href={`/api/datasets/${encodeURIComponent(open.name)}/export`}
                    download={`${open.name}.jsonl`}
                  >
                    <Download /> Export
                  </a>
                  {isAdmin && <DeleteDataset {...open} />}
                </div>
              </div>
              <Cases key={open.name} name={open.name} />
              <p className="hint">
                To replay every case against a baseline: <code>hopscope check --dataset {open.name}</code>
              </p>
            </>
          );
        }}
      </Async>
    </Panel>
  );
}

function DeleteDataset({ name, cases }: Schema["DatasetSize"]) {
  return (
    <DialogButton icon={Trash2} label="Delete the dataset" look="icon">
      {(close) => (
        <FormDialog
          title={`Delete ${name}?`}
          verb="Delete"
          danger
          onClose={close}
          submit={() => body(api.DELETE("/api/datasets/{name}", { params: { path: { name } } }))}
        >
          <p className="muted">This deletes {plural(cases, "case")} for good. The runs that they came from stay.</p>
        </FormDialog>
      )}
    </DialogButton>
  );
}

function Cases({ name }: { name: string }) {
  const [shown, setShown] = useState(CASES_AT_A_TIME);
  const query = useQuery({
    queryKey: ["dataset", name],
    queryFn: () => body(api.GET("/api/datasets/{name}", { params: { path: { name } } })),
  });
  return (
    <Async query={query}>
      {({ cases }) => (
        <>
          <ul className="entries">
            {cases.slice(0, shown).map((item) => (
              <CaseRow key={item.id} name={name} item={item} />
            ))}
          </ul>
          {cases.length > shown && <More left={cases.length - shown} onClick={() => setShown(shown * 3)} />}
        </>
      )}
    </Async>
  );
}

function CaseRow({ name, item }: { name: string; item: Schema["CaseSummary"] }) {
  const isAdmin = useIsAdmin();
  const params = { path: { name, id: item.id } };
  const { output, contains = [], excludes = [], tools = [] } = item.expected;
  const expectations = Number(output != null) + contains.length + excludes.length + tools.length;
  return (
    <li className="row">
      <div className="grow stack tight">
        <b className="clip">{item.input ?? item.id}</b>
        {item.note && <span className="soft">{item.note}</span>}
        <div className="meta">
          {item.agent && <span className="clip">{item.agent}</span>}
          {item.source && (
            <Link href={runHref(item.source.trace_id, item.source.span_id)}>
              from run {shortId(item.source.trace_id)}
            </Link>
          )}
          {expectations > 0 && <span>{plural(expectations, "expectation")}</span>}
          {item.gaps.length > 0 && (
            <Badge tone="warn" title={item.gaps.join("\n")}>
              Input has gaps
            </Badge>
          )}
        </div>
      </div>
      {isAdmin && (
        <div className="row tight actions">
          <DialogButton icon={Pencil} label="Edit the case" look="icon">
            {(close) => <EditCaseDialog name={name} item={item} onClose={close} />}
          </DialogButton>
          <DialogButton icon={Trash2} label="Remove the case" look="icon">
            {(close) => (
              <FormDialog
                title="Remove this case?"
                verb="Remove"
                danger
                onClose={close}
                submit={() => body(api.DELETE("/api/datasets/{name}/cases/{id}", { params }))}
              >
                <p className="muted">Its note and expectations go with it. The run stays.</p>
              </FormDialog>
            )}
          </DialogButton>
          <ReplayButton
            label="Replay case"
            subject={async () => ({ case: await body(api.GET("/api/datasets/{name}/cases/{id}", { params })) })}
          />
        </div>
      )}
    </li>
  );
}
