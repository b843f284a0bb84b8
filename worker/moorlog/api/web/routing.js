// Which view is shown, and the reader's place in each.

import { signal } from "./preact.js";

const ROUTE = /^#(chat|log|verify)(?:\/([0-9a-f]{64}))?$/;
const SIGN_IN_LINK = /^#sign-in\/(.+)$/;

/** The token of a sign-in link. It is taken out of the address at once. */
export const linkedToken = signal(null);
export const route = signal(readRoute());

const places = new Map();

function readRoute() {
  const [, token] = SIGN_IN_LINK.exec(location.hash) ?? [];
  if (token) {
    linkedToken.value = token;
    history.replaceState(null, "", "#log");
  }
  const [, view = "chat", id] = ROUTE.exec(location.hash) ?? [];
  return { view, id };
}

// The browser would scroll before the view is drawn.
history.scrollRestoration = "manual";

addEventListener("hashchange", () => {
  // A place is a memory on the screen if there is one, since new ones may come above it.
  const cards = [...document.querySelectorAll("section:not([hidden]) .memory")];
  const mark = cards.find((card) => card.getBoundingClientRect().top > 0);
  const top = mark?.getBoundingClientRect().top;
  places.set(route.value.view, { scrollY, mark, top, focused: document.activeElement });
  route.value = readRoute();
});

/** Call this once the view is drawn. Verify always starts at its top. */
export function returnToPlace(view) {
  const { scrollY = 0, mark, top, focused } = (view !== "verify" && places.get(view)) || {};
  const section = document.getElementById(view);
  (section?.contains(focused ?? null) ? focused : section)?.focus({ preventScroll: true });
  if (scrollY && mark?.isConnected) scrollBy(0, mark.getBoundingClientRect().top - top);
  else if (view === "chat" && !places.has(view)) scrollTo(0, document.body.scrollHeight);
  else scrollTo(0, scrollY);
}
