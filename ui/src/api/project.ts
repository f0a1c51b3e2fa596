/**
 * The server reads the chosen project from a cookie, which every tab shares. So each tab also names the project that
 * it opened with, and a choice made in another tab cannot redirect its changes.
 */

const YEAR_SECONDS = 365 * 86400;

let opened: string | null | undefined;

export const tabProject = () => opened;

export function keepProject(name: string | null | undefined) {
  opened ??= name;
}

function remember(name: string) {
  document.cookie = `hopscope_project=${encodeURIComponent(name)}; Path=/; Max-Age=${YEAR_SECONDS}; SameSite=Strict`;
}

/** The page stays, but what it had selected belongs to the other project. */
export function chooseProject(name: string) {
  remember(name);
  location.assign(`/${location.pathname.split("/")[1] ?? ""}`);
}

// A link can name its project. Downloads and the event stream cannot set a header, so the tab in use owns the cookie.
const linked = new URLSearchParams(location.search).get("project");
if (linked) remember(linked);
window.addEventListener("focus", () => {
  if (opened) remember(opened);
});
