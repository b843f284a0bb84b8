// State that outlasts a reload.

import { effect, signal } from "./preact.js";

const [inTab, inBrowser] = ["sessionStorage", "localStorage"].map(storageCalled);
const unstored = new Set();

/** Whether the browser refuses to keep something: its storage is full, or blocked. */
export const isUnkept = signal(false);
/** Whether the page is reloading in order to drop what the tab holds. */
export let isForgotten = false;

/** A signal that lasts as long as the tab. All that is private is kept this way. */
export const keptInTab = (name, initial) => kept(inTab, `moorlog.${name}`, initial);

/** A signal that lasts for good, and is the same in every tab. It is for preferences only. */
export function keptInBrowser(name, initial) {
  const key = `moorlog.${name}`;
  const value = kept(inBrowser, key, initial);
  addEventListener("storage", (event) => {
    if (event.key === key) value.value = read(inBrowser, key) ?? initial;
  });
  return value;
}

/** Drops all that the tab keeps but `left`, and reloads, so that nothing stays in memory either. */
export function forgetTab(left) {
  isForgotten = true;
  inTab?.clear();
  for (const [name, value] of Object.entries(left)) {
    inTab?.setItem(`moorlog.${name}`, JSON.stringify(value));
  }
  location.reload();
}

/** Null in a browser that is set to let sites keep nothing. */
function storageCalled(name) {
  try {
    return window[name];
  } catch {
    return null;
  }
}

function kept(storage, key, initial) {
  const state = signal(read(storage, key) ?? initial);
  effect(() => {
    const { value } = state;
    if (isForgotten && storage === inTab) return;
    try {
      if (value === initial) storage?.removeItem(key);
      else storage.setItem(key, JSON.stringify(value));
      unstored.delete(key);
    } catch {
      storage?.removeItem(key); // an older value must not come back
      unstored.add(key);
    }
    isUnkept.value = unstored.size > 0;
  });
  return state;
}

function read(storage, key) {
  const text = storage?.getItem(key) ?? null;
  try {
    return JSON.parse(text);
  } catch {
    return text; // as release 0.1 kept the reader's choice of node
  }
}
