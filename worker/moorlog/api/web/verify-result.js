// One verdict, with each step that led to it.

import { useAnswer } from "./answers.js";
import { damaged } from "./api.js";
import { describeErasure } from "./memory-card.js";
import { erasureOf } from "./moorlog.js";
import { Action, download, Hash, Time, Words } from "./parts.js";
import { Path } from "./path-drawing.js";
import { html, useLayoutEffect, useState } from "./preact.js";
import { anchoredCount, beat, count, stall } from "./progress.js";
import { Relations, useMemory } from "./relations.js";
import { owner, token } from "./session.js";
import { choices } from "./trust.js";
import { examine, verdictOf } from "./verifying.js";
import { counted, memories, plainly } from "./words.js";
import { WritesAbout } from "./write-status.js";

const STEPS = [
  "The memory hashes to its leaf",
  "The path leads to the batch's root",
  "The program owns the account",
  "The chain vouches for that root",
];
const LINKS = {
  tip: "It is the very root that the account holds.",
  consistency: "A consistency proof links it to the account's root.",
  transaction: "A finalized transaction committed it to this account.",
};
const ON_HOLD = {
  state: "busy",
  title: "Not checked",
  reason: "What to check against is being changed.",
};

export function Result({ id, file, site, expectedOwner, round, isOnHold }) {
  const [retries, setRetries] = useState(0);
  const answer = useAnswer(
    (signal) => examine({ id, file }, site, expectedOwner.value, signal),
    [id, file, choices.value, expectedOwner.value, round],
    // The reader's own memory may since have been anchored, held up, erased or found damaged.
    [retries, id && [anchoredCount.value, stall.value, count.value, damaged.value].join()],
  );
  const verdict = isOnHold ? ON_HOLD : verdictOf(answer, { id }, expectedOwner.value);
  useLayoutEffect(() => void (verdict.mayPass && setRetries(retries + 1)), [beat.value]);

  const { state, title, reason, mismatch } = verdict;
  return html`
    <article class="card result">
      <div class="verdict-line">
        <h2 class="verdict" role="status" data-state=${state}>${title}</h2>
        <span class="note">
          ${file && html`<bdi>${file.name}</bdi> `}
          ${state !== "busy" && html`checked at <${Time} of=${answer.at} isClock />`}
        </span>
      </div>
      ${reason && html`<p class="reason">${reason}</p>`}
      ${mismatch === "owner" && html`<${Action} onClick=${() => (expectedOwner.value = "")}>Clear the Owner field<//>`}
      ${answer.value && !isOnHold && html`<${Findings} found=${answer.value} verdict=${verdict} />`}
    </article>`;
}

function Findings({ found: { text, bundle, passed, verified }, verdict }) {
  const { memory, proof, batchRoot } = bundle;
  const erasure = erasureOf(memory.metadata);
  const isOwn = token.value && bundle.owner === owner.value && verdict.state !== "false";
  const isWorthSaving = batchRoot !== null && verdict.state !== "false";
  const save = () => download(`memory-${proof.leafIndex}.json`, text);
  const climbed = passed.find(({ step }) => step === 2);
  return html`
    <blockquote><${Words} text=${erasure ? describeErasure(erasure) : memory.content} /></blockquote>
    ${isOwn && !erasure && html`<${Standing} id=${proof.leaf} />`}
    <p class="details">
      <span>#${proof.leafIndex} in the log of <code>${bundle.owner}</code></span>
      ${isWorthSaving && html`<span class="actions"><${Action} onClick=${save}>Save bundle<//></span>`}
    </p>
    ${
      verified &&
      html`
      <p class="existed">It existed by <${Time} of=${verified.existedBy} timeStyle="long" />, on the chain's word.</p>`
    }
    <div class="evidence">
      <${Steps} bundle=${bundle} passed=${passed} verified=${verified} verdict=${verdict} />
      ${climbed && html`<${Path} proof=${proof} ...${climbed} />`}
    </div>
    <details class="note">
      <summary>All that the leaf covers</summary>
      <pre>${JSON.stringify({ id: proof.leaf, ...memory }, null, 2)}</pre>
    </details>
    ${verified && html`<${Caveats} ...${verified} />`}`;
}

/** Whether the memory is still current, which only its server can say. */
function Standing({ id }) {
  const entry = useMemory(id);
  if (entry === null) return html`<p class="relation">It has since been erased.</p>`;
  return (
    entry?.content && html`<${Relations} entry=${entry} offersUndo /><${WritesAbout} id=${id} />`
  );
}

function Steps({ bundle, passed, verified, verdict }) {
  const notes = passed.map((found) => noteOn(found, bundle));
  if (verified) notes.push(LINKS[verified.link]);
  const item = (title, at) => {
    const isDeciding = verdict.step === at + 1;
    const note = isDeciding ? verdict.detail : notes[at];
    return html`
      <li class=${isDeciding ? verdict.state : note && "passed"}>
        <p>${title}</p>
        ${note && html`<p class="note">${note}</p>`}
      </li>`;
  };
  return html`<ol class="steps">${STEPS.map(item)}</ol>`;
}

function noteOn({ step, batch, path, ledger, anchor }, { proof }) {
  if (step === 1) return html`SHA-256 gives <${Hash} of=${proof.leaf} />.`;
  if (step === 2) {
    const onwards =
      ledger && `, and ${ledger.path.length} more from its checkpoint to the ledger's root`;
    return html`${counted(path.length, "hash", "hashes")} to <${Hash} of=${batch.root} />${onwards}.`;
  }
  const [address, { size }] = [html`<${Hash} of=${anchor.address} />`, anchor.tip];
  if (anchor.kind !== "shared") return html`${address} counts ${memories(size)}.`;
  return html`The shared ledger ${address} counts ${counted(size, "entry", "entries")}.`;
}

const Caveats = ({ unchecked, upgradeAuthority }) => html`
  <p class="note">
    A bundle can't show that the memory is still current: a later one may have superseded or erased it.
  </p>
  ${
    unchecked.length > 0 &&
    html`<p class="note">Could not be checked, and not relied on: ${plainly(unchecked.join(", "))}.</p>`
  }
  ${upgradeAuthority && html`<p class="note"><${Hash} of=${upgradeAuthority} /> can still upgrade the program.</p>`}`;
