import { split } from "../lib/split";

/** The pages of the top bar. `key` follows `g`; pages with `filtered` hand their filter to one another. */
export const PAGES = [
  {
    path: "/",
    name: "Overview",
    key: "o",
    filtered: true,
    page: split(() => import("../features/overview/OverviewPage")),
  },
  { path: "/runs", name: "Runs", key: "r", filtered: true, page: split(() => import("../features/runs/RunsPage")) },
  {
    path: "/agents",
    name: "Agents",
    key: "a",
    filtered: true,
    page: split(() => import("../features/agents/AgentsPage")),
  },
  { path: "/cost", name: "Cost", key: "c", filtered: true, page: split(() => import("../features/cost/CostPage")) },
  {
    path: "/threads",
    name: "Threads",
    key: "t",
    filtered: true,
    page: split(() => import("../features/threads/ThreadsPage")),
  },
  {
    path: "/alerts",
    name: "Alerts",
    key: "l",
    filtered: false,
    page: split(() => import("../features/alerts/AlertsPage")),
  },
  { path: "/evals", name: "Evals", key: "e", filtered: false, page: split(() => import("../features/eval/EvalsPage")) },
  { path: "/diff", name: "Diff", key: "d", filtered: false, page: split(() => import("../features/diff/DiffPage")) },
  { path: "/sql", name: "SQL", key: "s", filtered: false, page: split(() => import("../features/sql/SqlPage")) },
  {
    path: "/health",
    name: "Health",
    key: "h",
    filtered: false,
    page: split(() => import("../features/health/HealthPage")),
  },
];

export const RunPage = split(() => import("../features/run/RunPage"));
export const ConnectPage = split(() => import("../features/connect/ConnectPage"));
