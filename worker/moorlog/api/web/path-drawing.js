// The climb from a leaf to its root, and in a shared registry, on to the ledger's. It is drawn upwards.

import { Hash } from "./parts.js";
import { html } from "./preact.js";
import { span } from "./words.js";

const Box = ({ kind, label, hash }) =>
  html`<span class="node ${kind}"><small>${label}</small><${Hash} of=${hash} /></span>`;

export function Path({ proof, batch, path, ledger }) {
  const inLog = rowsOf({ label: `leaf #${proof.leafIndex}`, hash: proof.leaf }, path, span);
  const root = html`<li><${Box} kind="end" label="root of ${span(0, batch.size)}" hash=${batch.root} /></li>`;
  const rows = [...inLog, root];
  if (ledger) {
    const entries = (start, end) =>
      span(start, end).replace("#", end - start > 1 ? "entries " : "entry ");
    rows.push(...rowsOf({ label: "checkpoint", hash: ledger.checkpoint }, ledger.path, entries));
    rows.push(html`<li><${Box} kind="end" label="ledger's root" hash=${ledger.tip.root} /></li>`);
  }
  return html`<ol class="path" aria-label="The path from the leaf to the root">${rows}</ol>`;
}

/** A row for each node below the root, with the sibling that it is hashed with. */
function rowsOf(start, path, labelOf) {
  return path.map(
    ({ sibling, span: { start: from, end }, isLeft }, level) => html`
    <li class=${isLeft ? "left" : "right"}>
      ${
        level
          ? html`<${Box} kind="inner" label="hashed here" hash=${path[level - 1].node} />`
          : html`<${Box} kind="end" ...${start} />`
      }
      <${Box} kind="sibling" label=${labelOf(from, end)} hash=${sibling} />
    </li>`,
  );
}
