import { useEffect, useEffectEvent } from "react";

const SEQUENCE_MS = 1000;

/** Keys by `KeyboardEvent.key`, and `g x` for a sequence. They rest while the user types or a dialog is open. */
export function useHotkeys(actions: Record<string, () => void>) {
  const find = useEffectEvent((key: string) => (Object.hasOwn(actions, key) ? actions[key] : undefined));
  useEffect(() => {
    let sequenceEnds = 0;
    const onKeyDown = (event: KeyboardEvent) => {
      const isTyping =
        event.target instanceof Element && event.target.matches("input:not([type=checkbox]), textarea, select");
      const busy = isTyping || document.querySelector("dialog[open]");
      if (busy || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
      const key = event.timeStamp < sequenceEnds ? `g ${event.key}` : event.key;
      sequenceEnds = key === "g" ? event.timeStamp + SEQUENCE_MS : 0;
      const action = find(key);
      if (action) {
        event.preventDefault();
        action();
      }
    };
    window.addEventListener("keydown", onKeyDown);
    return () => window.removeEventListener("keydown", onKeyDown);
  }, []);
}
