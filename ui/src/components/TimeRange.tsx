import { useState } from "react";
import { timeBound } from "../lib/filter";
import { clock, day, dayAndClock } from "../lib/format";
import { Choices } from "./Controls";
import { Field, FormDialog, formText } from "./Dialog";

const PRESETS = ["since:1h", "since:24h", "since:7d", "since:30d", ""];
const BOUNDS = ["since", "until"] as const;

const bounds = (range: string) => BOUNDS.map((key) => timeBound(range, key, Date.now()));

function describe(range: string): string {
  const [since, until] = bounds(range);
  if (since === undefined) return until === undefined ? range : `Until ${dayAndClock(until)}`;
  if (until === undefined) return `Since ${dayAndClock(since)}`;
  return `${dayAndClock(since)} – ${day(since) === day(until) ? clock(until) : dayAndClock(until)}`;
}

/** As a `datetime-local` input wants it. */
function localTime(time: number | undefined): string | undefined {
  return time === undefined
    ? undefined
    : new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function TimeRange({ range, onChange }: { range: string; onChange: (range: string) => void }) {
  const [editing, setEditing] = useState(false);
  const isPreset = PRESETS.includes(range);
  const submit = (form: FormData) => {
    const given = BOUNDS.filter((key) => formText(form, key));
    onChange(given.map((key) => `${key}:${new Date(formText(form, key)).toISOString()}`).join(" "));
  };
  return (
    <>
      <Choices
        label="Time range"
        look="segments"
        choices={[...PRESETS, "custom"]}
        value={isPreset ? range : "custom"}
        onChange={(choice) => (choice === "custom" ? setEditing(true) : onChange(choice))}
        render={(choice) =>
          choice === "custom" ? (isPreset ? "Custom" : describe(range)) : choice.replace("since:", "") || "All"
        }
      />
      {editing && (
        <FormDialog title="Time range" verb="Apply" submit={submit} onClose={() => setEditing(false)}>
          {bounds(range).map((time, position) => (
            <Field key={position} label={position === 0 ? "From" : "To"}>
              <input type="datetime-local" name={BOUNDS[position]} defaultValue={localTime(time)} />
            </Field>
          ))}
        </FormDialog>
      )}
    </>
  );
}
