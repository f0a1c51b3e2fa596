import { useMutation, useQueryClient } from "@tanstack/react-query";
import { X } from "lucide-react";
import { useEffect, useId, useRef, type ComponentProps, type ReactNode } from "react";
import { IconButton } from "./Controls";
import { Notice } from "./States";

interface DialogProps {
  title: string;
  onClose: () => void;
  wide?: boolean;
  children: ReactNode;
}

export function Dialog({ title, onClose, wide, children }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    ref.current?.showModal();
    ref.current?.querySelector<HTMLElement>("form :is(input, textarea, select)")?.focus();
  }, []);
  return (
    <dialog
      ref={ref}
      className={wide ? "wide" : undefined}
      aria-label={title}
      onClose={(event) => {
        // React hands a nested dialog's event to this one too.
        if (event.target === ref.current) onClose();
      }}
    >
      <header className="row">
        <h2 className="grow">{title}</h2>
        <IconButton icon={X} label="Close" onClick={() => ref.current?.close()} />
      </header>
      {children}
    </dialog>
  );
}

/** A change on the server, after which whatever is on screen is read again. */
export function useChange<Input = void, Output = unknown>(change: (input: Input) => Promise<Output>) {
  const queryClient = useQueryClient();
  return useMutation({ mutationFn: change, onSuccess: () => void queryClient.invalidateQueries() });
}

interface FormDialogProps<Result> extends DialogProps {
  verb: string;
  danger?: boolean;
  submit: (form: FormData) => Result | Promise<Result>;
  /** What to say in place of the form once it has succeeded. Without it the dialog just closes. */
  report?: (result: Result) => ReactNode;
}

/** If `submit` fails, it shows why and keeps what was typed. */
export function FormDialog<Result>({ verb, danger, submit, report, children, ...dialog }: FormDialogProps<Result>) {
  const change = useChange(async (form: FormData) => await submit(form));
  if (report && change.isSuccess) {
    return (
      <Dialog {...dialog}>
        <div className="stack" role="status">
          {report(change.data)}
          <footer className="row end">
            <button className="button" autoFocus onClick={dialog.onClose}>
              Done
            </button>
          </footer>
        </div>
      </Dialog>
    );
  }
  return (
    <Dialog {...dialog}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          change.mutate(new FormData(event.currentTarget), { onSuccess: report ? undefined : dialog.onClose });
        }}
      >
        {children}
        {change.error && <Notice tone="bad">{change.error.message}</Notice>}
        <footer className="row end">
          <button type="button" className="button" onClick={dialog.onClose}>
            Cancel
          </button>
          <button className={danger ? "button danger" : "button primary"} disabled={change.isPending}>
            {change.isPending ? "Working…" : verb}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}

export function Field({ label, children }: { label: string; children: ReactNode }) {
  return (
    <label className="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

/** A text input that offers known values, and takes any other. */
export function SuggestingInput({ suggestions, ...input }: { suggestions: string[] } & ComponentProps<"input">) {
  const id = useId();
  return (
    <>
      <input list={id} autoComplete="off" {...input} />
      <datalist id={id}>
        {suggestions.map((value) => (
          <option key={value} value={value} />
        ))}
      </datalist>
    </>
  );
}

export function formText(form: FormData, name: string): string {
  const value = form.get(name);
  return typeof value === "string" ? value.trim() : "";
}
