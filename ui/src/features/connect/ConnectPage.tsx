import { useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { newestRunQuery, sessionQuery } from "../../api/queries";
import { Time } from "../../components/Badges";
import { CopyButton } from "../../components/Controls";
import { href, runHref, useParams } from "../../lib/url";
import { accessCommands, setups } from "./setups";

const SETUPS = setups(location.origin);

function Snippet({ title, text }: { title: string; text: string }) {
  return (
    <section className="snippet">
      <header className="row">
        <h3 className="label grow">{title}</h3>
        <CopyButton text={text} label={`Copy: ${title}`} />
      </header>
      <pre className="code">{text}</pre>
    </section>
  );
}

export default function ConnectPage() {
  const [params] = useParams();
  const newest = useQuery({ ...newestRunQuery, refetchInterval: 1000 }).data;
  const session = useQuery(sessionQuery).data;
  const chosen = params.get("with") ?? SETUPS[0]?.id;
  const setup = SETUPS.find(({ id }) => id === chosen);
  const access = session ? accessCommands(session, setup) : [];
  return (
    <div className="scroller">
      <title>Connect · Hopscope</title>
      <div className="connect stack loose">
        <header className="row top spread">
          <div>
            <h1>Connect your agents</h1>
            <p className="muted">Hopscope takes OpenTelemetry from any framework. Choose yours, and run it once.</p>
          </div>
          <div className="listening" role="status">
            {newest ? (
              <Link className="status" data-status="ok" href={runHref(newest.trace_id)}>
                Latest run <Time at={newest.start_time} />
              </Link>
            ) : (
              <span className="status" data-status="running">
                Waiting for the first span
              </span>
            )}
          </div>
        </header>
        <div className="panel setups">
          <nav aria-label="Frameworks">
            {[...SETUPS, { id: "other", title: "Any OpenTelemetry SDK" }].map(({ id, title }) => (
              <Link key={id} href={href(location.pathname, { with: id })} replace aria-current={id === chosen}>
                {title}
              </Link>
            ))}
          </nav>
          <div className="stack loose">
            <h2>{setup?.title ?? "Any OpenTelemetry SDK"}</h2>
            {setup ? (
              <>
                <Snippet title="1. Install it, and point it here" text={[...setup.commands, ...access].join("\n")} />
                <Snippet title={`2. Set your provider's key, and run ${setup.file}`} text={setup.code} />
              </>
            ) : (
              <Snippet
                title="Point its OTLP exporter here"
                text={[
                  `export OTEL_EXPORTER_OTLP_ENDPOINT=${location.origin}`,
                  "export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
                  ...access,
                ].join("\n")}
              />
            )}
            {session?.keys_required && (
              <p className="muted">
                This server needs a key to take spans. <code>hopscope keys</code> makes one with the ingest scope.
              </p>
            )}
          </div>
        </div>
        <p className="muted">
          Only looking? <code>hopscope demo</code> serves sample runs, and <code>hopscope import</code> loads trace
          files.
        </p>
      </div>
    </div>
  );
}
