// One memory, as the chat and the log show it.

import { el, time } from "./dom.js";
import { anchorBadge } from "./progress.js";

export function memoryCard({ id, content, leafIndex, score, createdAt }, ...actions) {
  const details = el(
    "div.details",
    el("span", `#${leafIndex}`),
    score === undefined ? createdAt && time(createdAt) : el("span", `score ${score.toFixed(2)}`),
    anchorBadge(leafIndex),
    el("span.actions", ...actions, el("a", { href: `#verify/${id}` }, "Verify")),
  );
  return el("li.memory", el("p.text", { dir: "auto" }, content), details);
}
