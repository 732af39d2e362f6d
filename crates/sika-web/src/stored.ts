// What this browser keeps between visits.

import { type Signal, signal } from "@preact/signals";

export function recall(key: string): string | null {
  return localStorage.getItem(`sika.${key}`);
}

/** An empty value is forgotten. */
export function remember(key: string, value: string) {
  try {
    if (value) localStorage.setItem(`sika.${key}`, value);
    else localStorage.removeItem(`sika.${key}`);
  } catch {
    // The storage is full. The value still holds until the page is closed.
  }
}

export function stored<T extends string>(key: string, initial: T): Signal<T> {
  const value = signal((recall(key) as T | null) ?? initial);
  value.subscribe((now) => remember(key, now === initial ? "" : now));
  addEventListener("storage", () => {
    // Another tab has changed something.
    value.value = (recall(key) as T | null) ?? initial;
  });
  return value;
}

export function forgetDrafts() {
  for (const key of Object.keys(localStorage)) if (key.startsWith("sika.draft.")) localStorage.removeItem(key);
}

/** A handler that sets a signal. */
export const setter =
  <T>(signal: Signal<T>) =>
  (value: T) => {
    signal.value = value;
  };
