import { useSyncExternalStore } from "react";

const STORAGE_KEY = "hopscope.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<() => void>();

const current = () => localStorage.getItem(STORAGE_KEY) ?? (system.matches ? "dark" : "light");

function apply() {
  document.documentElement.dataset.theme = current();
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function toggleTheme() {
  localStorage.setItem(STORAGE_KEY, current() === "dark" ? "light" : "dark");
  apply();
}

export const useTheme = () => useSyncExternalStore(subscribe, current);

system.addEventListener("change", apply);
apply();
