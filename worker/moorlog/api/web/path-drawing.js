// The climb from a leaf to its root, drawn from the root down.

import { el, short, span } from "./dom.js";

const box = (kind, label, hash) => el(`span.node.${kind}`, el("small", label), short(hash));

export function drawPath({ leaf, leafIndex }, batch, path) {
  const root = `root of ${span(0, batch.size)}`;
  const nodes = [leaf, ...path.map(({ node }) => node)];
  const rows = nodes.map((node, level) => {
    const step = path[level];
    const label = level ? (step ? "hashed here" : root) : `leaf #${leafIndex}${step ? "" : ", root"}`;
    const own = box(level && step ? "inner" : "end", label, node);
    if (!step) return el("li", own);
    const sibling = box("sibling", span(step.span.start, step.span.end), step.sibling);
    return el(`li.${step.isLeft ? "left" : "right"}`, own, sibling);
  });
  return el("ol.path", { ariaLabel: "The path from the leaf to the root" }, ...rows);
}
