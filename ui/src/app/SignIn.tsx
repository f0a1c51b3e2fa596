import { useMutation } from "@tanstack/react-query";
import { api, body } from "../api/client";
import { Field, formText } from "../components/Dialog";
import { Notice } from "../components/States";

export function SignIn() {
  const signIn = useMutation({
    mutationFn: (form: FormData) => body(api.POST("/api/session", { body: { key: formText(form, "key") } })),
    onSuccess: () => location.reload(),
  });
  return (
    <main className="sign-in">
      <title>Sign in · Hopscope</title>
      <form className="stack" action={(form) => signIn.mutate(form)}>
        <img src="/favicon.svg" alt="" width={36} height={36} />
        <h1>Sign in to Hopscope</h1>
        <p className="muted">
          Use a read or admin key. The server printed one at its first start, and <code>hopscope keys</code> makes more.
        </p>
        <Field label="Key">
          <input name="key" type="password" autoComplete="current-password" required autoFocus />
        </Field>
        {signIn.error && <Notice tone="bad">{signIn.error.message}</Notice>}
        <button className="button primary" disabled={signIn.isPending}>
          Sign in
        </button>
      </form>
    </main>
  );
}
