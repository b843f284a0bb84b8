// One memory, as the chat and the log show it.

import { el, memories, time } from "./dom.js";
import { erasureOf } from "./moorlog.js";
import { anchorBadge } from "./progress.js";

const verifyLink = (id, label) => el("a", { href: `#verify/${id}` }, label);

export function memoryCard(view, ...actions) {
  const { id, content, metadata, leafIndex, score, createdAt, erasedBy } = view;
  const erasure = erasureOf(metadata);
  const details = el(
    "div.details",
    el("span", `#${leafIndex}`),
    score === undefined ? createdAt && time(createdAt) : el("span", `score ${score.toFixed(2)}`),
    anchorBadge(leafIndex),
    el("span.actions", ...(erasure ? [] : actions), verifyLink(id, "Verify")),
  );
  const text = el("p.text", { dir: "auto" }, erasure ? describe(erasure) : content);
  const card = el("li.memory", { memoryId: id, leafIndex }, text, details);
  if (erasure) card.classList.add("record");
  if (erasedBy) blank(card, erasedBy);
  return card;
}

/** If this is an erasure record, takes the words that it erases off the page. */
export function blankErased(record) {
  const erasure = erasureOf(record.metadata);
  if (!erasure) return;
  for (const card of document.querySelectorAll(".memory:not(.record, .erased)")) {
    if (erasure.ids.has(card.memoryId) || card.leafIndex < erasure.before) blank(card, record.id);
  }
}

function blank(card, recordId) {
  card.classList.add("erased");
  card.querySelector(".text").textContent = "Erased";
  card.querySelector(".actions").replaceChildren(verifyLink(recordId, "Verify the erasure"));
}

function describe({ ids, before }) {
  return `Erasure record for ${before === null ? memories(ids.size) : `all before #${before}`}`;
}
