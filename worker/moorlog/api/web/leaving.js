// Asking before the reader closes the tab or signs out, if that would lose something of theirs.

import { lessons, message, turns } from "./conversation.js";
import { isForgotten, isUnkept } from "./kept.js";
import { signOut } from "./session.js";
import { draft, edits, writes } from "./writes.js";

function hasUnsaved() {
  const texts = [message.value, draft.value, ...Object.values(edits.value)];
  const isUnderWay = turns.next.value || writes.unfinished.length || lessons.unfinished.length;
  return Boolean(isUnderWay) || texts.some((text) => text.trim());
}

export function confirmSignOut() {
  if (!hasUnsaved() || confirm("Something is not saved yet. Sign out, and lose it?")) signOut();
}

// A reload would keep the work, but a page is not told whether it is being reloaded or closed.
addEventListener("beforeunload", (event) => {
  if (!isForgotten && (hasUnsaved() || isUnkept.value)) event.preventDefault();
});
