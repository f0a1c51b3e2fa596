import { useEffect, useEffectEvent } from "react";

const AT_MOST_EVERY_MS = 1000;
const EVENTS = { runs: ["run"], alerts: ["alert", "alert_update"] };

/** Calls back at most once a second while the server reports news of one kind, and after any break in the stream. */
export function useLiveNews(kind: keyof typeof EVENTS, enabled: boolean, onNews: () => void) {
  const report = useEffectEvent(onNews);
  useEffect(() => {
    if (!enabled) return;
    let source: EventSource | undefined;
    let timer: number | undefined;
    const schedule = () => {
      timer ??= window.setTimeout(() => {
        timer = undefined;
        report();
      }, AT_MOST_EVERY_MS);
    };
    // A browser allows six connections to a server, so tabs in the background give theirs up.
    const connect = () => {
      source?.close();
      if (document.hidden) return;
      source = new EventSource("/api/events");
      for (const name of [...EVENTS[kind], "open"]) source.addEventListener(name, schedule);
    };
    connect();
    document.addEventListener("visibilitychange", connect);
    return () => {
      document.removeEventListener("visibilitychange", connect);
      source?.close();
      clearTimeout(timer);
    };
  }, [kind, enabled]);
}
