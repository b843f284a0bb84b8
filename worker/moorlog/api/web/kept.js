// State that outlasts a reload.

import { effect, signal } from "./preact.js";

const unstored = new Set();
let isForgotten = false;

/** A signal that lasts as long as the tab. All that is private is kept this way. */
export const keptInTab = (name, initial) => kept(sessionStorage, `moorlog.${name}`, initial);

/** A signal that lasts for good, and is the same in every tab. It is for preferences only. */
export function keptInBrowser(name, initial) {
  const key = `moorlog.${name}`;
  const value = kept(localStorage, key, initial);
  addEventListener("storage", (event) => {
    if (event.key === key) value.value = read(localStorage, key) ?? initial;
  });
  return value;
}

/** Drops all that the tab keeps but `left`, and reloads, so that nothing stays in memory either. */
export function forgetTab(left) {
  isForgotten = true;
  sessionStorage.clear();
  for (const [name, value] of Object.entries(left)) {
    sessionStorage.setItem(`moorlog.${name}`, JSON.stringify(value));
  }
  location.reload();
}

/** Has the browser ask before the reader leaves, whenever `wouldLose()`. */
export function guardLeaving(wouldLose) {
  addEventListener("beforeunload", (event) => {
    if (!isForgotten && wouldLose()) event.preventDefault();
  });
}

guardLeaving(() => unstored.size > 0);

function kept(storage, key, initial) {
  const state = signal(read(storage, key) ?? initial);
  effect(() => {
    const { value } = state;
    if (isForgotten && storage === sessionStorage) return;
    try {
      if (value === initial) storage.removeItem(key);
      else storage.setItem(key, JSON.stringify(value));
      unstored.delete(key);
    } catch {
      storage.removeItem(key); // it is full, and an older value must not come back
      unstored.add(key);
    }
  });
  return state;
}

function read(storage, key) {
  const text = storage.getItem(key);
  try {
    return JSON.parse(text);
  } catch {
    return text; // as release 0.1 kept the reader's choice of node
  }
}
