import { noop } from "@tanstack/react-query";
import { queryClient, runListQuery, runQuery } from "../api/queries";
import { listParams } from "../features/runs/listParams";
import { PAGES, RunPage } from "./pages";

/** Asks for the first page's code and data together, before anything renders. A failure shows when the page asks again. */
export function headStart() {
  const [path, params] = [location.pathname, new URLSearchParams(location.search)];
  const runId = /^\/runs\/(\w+)$/.exec(path)?.[1];
  if (runId) queryClient.query(runQuery(runId, params.has("linked"))).catch(noop);
  if (path === "/runs") queryClient.infiniteQuery(runListQuery(listParams(params))).catch(noop);
  return Promise.allSettled([(runId ? RunPage : PAGES.find((page) => page.path === path)?.page)?.preload()]);
}
