import type { Schema } from "../../api/client";
import { Notice } from "../../components/States";

export const THINNED = "The project's retention policy removed these bodies. Timing, tokens and cost are kept.";

/** Says why what is shown is not all that the agent saw. */
export function BodyNotices({ span }: { span: Schema["SpanDetail"] }) {
  return (
    <>
      {span.thinned && <Notice>{THINNED}</Notice>}
      {span.redacted && <Notice>Parts of this span were redacted before it was stored.</Notice>}
      {span.truncated && <Notice tone="warn">The sender cut a body short or dropped attributes.</Notice>}
    </>
  );
}
