/** The parts of the URL that define a list of runs. A run's page carries them, to step through that list. */
import type { RunListParams } from "../../api/queries";

export type List = Required<RunListParams>;

export function listParams(params: URLSearchParams): List {
  // The server refuses a sort that it does not know, and says so.
  const sort = (params.get("sort") ?? "start_time") as List["sort"];
  return { q: params.get("q") ?? "", sort, order: params.get("order") === "asc" ? "asc" : "desc" };
}

export function keptListParams(params: URLSearchParams) {
  return { q: params.get("q"), sort: params.get("sort"), order: params.get("order") };
}
