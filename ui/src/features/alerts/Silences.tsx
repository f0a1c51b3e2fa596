import { useQuery } from "@tanstack/react-query";
import { useIsAdmin } from "../../api/access";
import { api, body, type Schema } from "../../api/client";
import { findingName } from "../../components/Badges";
import { Field, FormDialog, formText, useChange } from "../../components/Dialog";
import { Async, ChangeFailed } from "../../components/States";
import { dayAndClock } from "../../lib/format";

const DURATIONS = { "1h": "1 hour", "8h": "8 hours", "24h": "1 day", "7d": "1 week", "30d": "30 days" };

type Matcher = Schema["AlertMatcher"];

function conditions({ kind, workflow, agent, rule }: Matcher) {
  return Object.entries({ kind: kind && findingName(kind), workflow, agent, rule }).flatMap(([field, value]) =>
    value ? [{ field, text: `${field}: ${value}` }] : [],
  );
}

/** Offers to silence what resembles one alert. Each condition that is dropped widens the silence. */
export function SilenceDialog({ like, onClose }: { like: Matcher; onClose: () => void }) {
  const submit = (form: FormData) => {
    const matcher = Object.fromEntries(Object.entries(like).filter(([field]) => form.has(field)));
    return body(
      api.POST("/api/silences", {
        body: { matcher, duration: formText(form, "duration"), reason: formText(form, "reason") || null },
      }),
    );
  };
  return (
    <FormDialog title="Silence alerts like this" verb="Silence" submit={submit} onClose={onClose}>
      <p className="muted">Alerts that meet every ticked condition still appear here, and are sent to no one.</p>
      <div className="stack tight">
        {conditions(like).map(({ field, text }) => (
          <label key={field} className="check">
            <input type="checkbox" name={field} defaultChecked />
            {text}
          </label>
        ))}
      </div>
      <Field label="For">
        <select name="duration">
          {Object.entries(DURATIONS).map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      </Field>
      <Field label="Reason">
        <input name="reason" />
      </Field>
    </FormDialog>
  );
}

export function Silences() {
  const isAdmin = useIsAdmin();
  const query = useQuery({ queryKey: ["silences"], queryFn: () => body(api.GET("/api/silences")) });
  const end = useChange((id: string) => body(api.DELETE("/api/silences/{id}", { params: { path: { id } } })));
  return (
    <Async query={query} height={60}>
      {({ silences }) => (
        <>
          <ChangeFailed change={end} />
          {silences.length === 0 ? (
            <p className="hint">Nothing is silenced.</p>
          ) : (
            <ul className="entries">
              {silences.map(({ id, matcher, until, reason }) => (
                <li key={id} className="row top">
                  <div className="grow stack tight">
                    <span>
                      {conditions(matcher)
                        .map(({ text }) => text)
                        .join(", ") || "Every alert"}
                    </span>
                    <small>
                      Until {dayAndClock(until)}
                      {reason && ` · ${reason}`}
                    </small>
                  </div>
                  {isAdmin && (
                    <button className="button" onClick={() => end.mutate(id)}>
                      End
                    </button>
                  )}
                </li>
              ))}
            </ul>
          )}
        </>
      )}
    </Async>
  );
}
