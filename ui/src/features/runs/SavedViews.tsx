import { Plus, X } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { IconButton } from "../../components/Controls";
import { Field, FormDialog, formText } from "../../components/Dialog";
import { DialogButton } from "../../components/DialogButton";
import { href, useParams } from "../../lib/url";
import { keptListParams } from "./listParams";

interface View {
  name: string;
  to: string;
}

const STORAGE_KEY = "hopscope.views";

const BUILT_IN: View[] = [
  { name: "All", to: "/runs" },
  { name: "Failed", to: href("/runs", { q: "status:error" }) },
  { name: "Loops", to: href("/runs", { q: "finding:loop" }) },
  { name: "Most expensive", to: href("/runs", { sort: "cost" }) },
  { name: "Pinned", to: href("/runs", { q: "is:pinned" }) },
];

const load = () => JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "[]") as View[];

export function SavedViews() {
  const [params] = useParams();
  const [saved, setSaved] = useState(load);
  const here = href("/runs", keptListParams(params));
  const replace = (name: string, by: View[]) => {
    localStorage.setItem(STORAGE_KEY, JSON.stringify([...load().filter((view) => view.name !== name), ...by]));
    setSaved(load());
  };
  const views = [...BUILT_IN, ...saved];
  return (
    <nav className="pills" aria-label="Views">
      {views.map((view, position) => (
        <span key={position} data-current={view.to === here}>
          <Link href={view.to} aria-current={view.to === here}>
            {view.name}
          </Link>
          {view.to === here && saved.includes(view) && (
            <IconButton icon={X} label={`Remove the view ${view.name}`} onClick={() => replace(view.name, [])} />
          )}
        </span>
      ))}
      {views.every((view) => view.to !== here) && (
        <DialogButton icon={Plus} label="Save view" look="quiet">
          {(close) => (
            <FormDialog
              title="Save this view"
              verb="Save"
              onClose={close}
              submit={(form) => replace(formText(form, "name"), [{ name: formText(form, "name"), to: here }])}
            >
              <p className="muted">
                The filter and the order are kept in this browser. To share a view, send its address.
              </p>
              <Field label="Name">
                <input name="name" required maxLength={40} />
              </Field>
            </FormDialog>
          )}
        </DialogButton>
      )}
    </nav>
  );
}
