// One memory, with what can be done to it.

import { erasureOf, placeOf } from "./moorlog.js";
import { Action, Alert, focusing, submitting, Time, Words } from "./parts.js";
import { html, useLayoutEffect, useState } from "./preact.js";
import { anchoredCount } from "./progress.js";
import { Relations, useMemory } from "./relations.js";
import { memories } from "./words.js";
import { WritesAbout } from "./write-status.js";
import { edits, erase, setEdit, supersede } from "./writes.js";

/** With `offersUndo`, what it replaced can be put back from here. */
export function MemoryCard({ entry, offersUndo }) {
  if (entry.isDamaged) return html`<${Damaged} leafIndex=${entry.leafIndex} />`;
  if (entry.erasedBy) return html`<${Erased} entry=${entry} />`;
  const erasure = erasureOf(entry.metadata);
  if (erasure) return html`<${ErasureRecord} entry=${entry} erasure=${erasure} />`;
  return html`<${Whole} entry=${entry} offersUndo=${offersUndo} />`;
}

function Whole({ entry, offersUndo }) {
  const { id, content, excerpt, supersededBy } = entry;
  const [isErasing, setErasing] = useState(false);
  // A box that a draft brings back by itself must not take the cursor.
  const [wasOpened, setOpened] = useState(false);
  const edit = edits.value[id];
  const openBox = () => {
    setEdit(id, edit ?? content);
    setOpened(true);
  };
  return html`
    <li class="memory ${supersededBy ? "superseded" : ""}">
      <${Words} text=${content} excerpt=${excerpt} />
      <${Relations} entry=${entry} offersUndo=${offersUndo} />
      <${Details} entry=${entry}>
        <${Action} onClick=${openBox}>Supersede<//>
        <${Action} onClick=${() => setErasing(true)}>Erase<//>
        <a href="#verify/${id}">Verify</a>
      <//>
      ${edit !== undefined && html`<${Superseding} entry=${entry} text=${edit} takesFocus=${wasOpened} />`}
      ${isErasing && html`<${Erasing} entry=${entry} close=${() => setErasing(false)} />`}
      <${WritesAbout} id=${id} />
    </li>`;
}

function Erased({ entry }) {
  useLayoutEffect(() => setEdit(entry.id, null), [entry.id]); // it began as a copy of the words
  return html`
    <li class="memory erased">
      <p class="text">Erased</p>
      <${Details} entry=${entry}><a href="#verify/${entry.erasedBy}">Verify the erasure</a><//>
      <${WritesAbout} id=${entry.id} />
    </li>`;
}

export const describeErasure = ({ ids, before }) =>
  `Erasure record for ${before === null ? memories(ids.size) : `all before #${before}`}`;

const ErasureRecord = ({ entry, erasure }) => html`
  <li class="memory record">
    <p class="text">${describeErasure(erasure)}</p>
    <${Details} entry=${entry}><a href="#verify/${entry.id}">Verify</a><//>
  </li>`;

const Damaged = ({ leafIndex }) => html`
  <li class="memory damaged">
    <p class="text">Damaged: what is stored here was changed or deleted.</p>
    <div class="details"><span>#${leafIndex}</span><span>The operator can restore it.</span></div>
  </li>`;

function Details({ entry: { leafIndex, createdAt, score, metadata }, children }) {
  const state = leafIndex < anchoredCount.value ? "anchored" : "pending";
  const { space } = placeOf(metadata ?? {});
  return html`
    <div class="details">
      <span>#${leafIndex}</span>
      <${Time} of=${createdAt} />
      ${space && html`<span>in ${space}</span>`}
      ${score !== undefined && html`<span>score ${score.toFixed(2)}</span>`}
      <span class="badge" data-state=${state}>${state}</span>
      <span class="actions">${children}</span>
    </div>`;
}

/** The Supersede boxes whose memories are not among these entries, so that no draft is out of sight. */
export const OtherDrafts = ({ entries }) =>
  Object.keys(edits.value)
    .filter((id) => !entries.some((entry) => entry.id === id))
    .map((id) => html`<${OtherDraft} key=${id} id=${id} />`);

function OtherDraft({ id }) {
  const entry = useMemory(id);
  useLayoutEffect(() => void (entry === null && setEdit(id, null)), [entry]); // it was erased
  return entry && html`<${Superseding} entry=${{ id, ...entry }} text=${edits.value[id]} />`;
}

/** Each memory has a box of its own, so opening one overwrites no other draft. */
function Superseding({ entry, text, takesFocus }) {
  const submit = submitting(() => {
    if (!text.trim()) return;
    supersede(entry, text.toWellFormed());
    setEdit(entry.id, null);
  });
  const warning =
    "This memory is already replaced. If you supersede it again, both replacements may be recalled.";
  return html`
    <form class="inset" onSubmit=${submit}>
      <label>
        Supersede #${entry.leafIndex} with
        <textarea ref=${takesFocus ? focusing : null} rows="2" dir="auto" required value=${text}
          onInput=${({ target }) => setEdit(entry.id, target.value)}></textarea>
      </label>
      <${Alert} problem=${entry.supersededBy && { text: warning, tone: "warning" }} />
      <div class="row end">
        <button type="button" onClick=${() => setEdit(entry.id, null)}>Cancel</button>
        <button class="primary">${entry.supersededBy ? "Supersede anyway" : "Save"}</button>
      </div>
    </form>`;
}

function Erasing({ entry, close }) {
  const confirm = () => {
    erase(entry);
    close();
  };
  return html`
    <div class="inset" role="alertdialog" aria-label="Erase #${entry.leafIndex}">
      <p>
        <strong>Erase #${entry.leafIndex} for good?</strong> Its words are destroyed, with any copy that
        was put back, and that can't be undone. The log keeps its hash and a record of the erasure.
      </p>
      <div class="row end">
        <button ref=${focusing} onClick=${close}>Keep it</button>
        <button class="danger" onClick=${confirm}>Erase for good</button>
      </div>
    </div>`;
}
