// The climb from a leaf to its root, drawn from the root down.

import { el, short, span } from "./dom.js";

const box = (kind, label, hash) => el(`span.node.${kind}`, el("small", label), short(hash));

export function drawPath({ leaf, leafIndex }, batch, path) {
  const nodes = [leaf, ...path.map(({ node }) => node)];
  const rows = nodes.map((node, level) => {
    const step = path[level];
    if (!step) return el("li", box("end", `root of ${span(0, batch.size)}`, node));
    const own = level ? box("inner", "hashed here", node) : box("end", `leaf #${leafIndex}`, node);
    const sibling = box("sibling", span(step.span.start, step.span.end), step.sibling);
    return el(`li.${step.isLeft ? "left" : "right"}`, own, sibling);
  });
  return el("ol.path", { ariaLabel: "The path from the leaf to the root" }, ...rows);
}
