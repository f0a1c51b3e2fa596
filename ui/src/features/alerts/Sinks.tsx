import { useQuery } from "@tanstack/react-query";
import { api, body } from "../../api/client";
import { Badge, Time } from "../../components/Badges";
import { Async, Notice } from "../../components/States";
import { count, plural } from "../../lib/format";

export function Sinks() {
  const query = useQuery({ queryKey: ["sinks"], queryFn: () => body(api.GET("/api/sinks")), refetchInterval: 5000 });
  return (
    <Async query={query} height={60}>
      {({ sinks }) =>
        sinks.length === 0 ? (
          <p className="hint">
            Alerts appear only here. To send them to Slack or a webhook, add <code>[[alerts.sinks]]</code> to{" "}
            <code>hopscope.toml</code>.
          </p>
        ) : (
          <ul className="entries">
            {sinks.map((sink) => (
              <li key={sink.name} className="stack compact">
                <div className="row">
                  <b className="clip">{sink.name}</b>
                  <small className="grow">{sink.kind}</small>
                  <Badge tone={sink.healthy ? "good" : "bad"}>
                    {sink.healthy ? "Healthy" : sink.disabled ? "Disabled" : "Failing"}
                  </Badge>
                </div>
                {!sink.healthy && (
                  <Notice tone="warn">
                    {plural(sink.failures, "failed attempt")}: {sink.last_error}
                  </Notice>
                )}
                <div className="meta">
                  <span>{count(sink.delivered)} delivered</span>
                  {sink.pending > 0 && <span>{count(sink.pending)} waiting</span>}
                  {sink.dropped > 0 && <span className="bad">{count(sink.dropped)} given up</span>}
                  {sink.last_success && (
                    <span>
                      last <Time at={sink.last_success} />
                    </span>
                  )}
                </div>
              </li>
            ))}
          </ul>
        )
      }
    </Async>
  );
}
