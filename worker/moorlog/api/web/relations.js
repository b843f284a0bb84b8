// Which memory replaced which, and the way to put one back.

import { useAnswer } from "./answers.js";
import { erasureOf, placeOf } from "./moorlog.js";
import { Action, Alert, Hash } from "./parts.js";
import { html } from "./preact.js";
import { count } from "./progress.js";
import { readById, replacedBy } from "./reading.js";
import { number } from "./words.js";
import { WritesAbout } from "./write-status.js";
import { reinstate } from "./writes.js";

const [QUOTED_CHARACTERS, MOST_SHOWN] = [80, 5];

export function Relations({ entry, offersUndo }) {
  const { metadata, supersededBy } = entry;
  return html`
    ${
      (metadata.supersedes || placeOf(metadata).key) &&
      html`<${Replaces} entry=${entry} offersUndo=${offersUndo} />`
    }
    ${supersededBy && html`<${ReplacedBy} entry=${entry} />`}`;
}

function Replaces({ entry, offersUndo }) {
  const { value: ids = [], error } = useAnswer((signal) => replacedBy(entry, signal), [entry.id]);
  const line = (id) =>
    html`<${Replaced} key=${id} id=${id} by=${entry} offersUndo=${offersUndo} />`;
  return html`
    ${ids.slice(0, MOST_SHOWN).map(line)}
    ${ids.length > MOST_SHOWN && html`<p class="relation">And ${number(ids.length - MOST_SHOWN)} more</p>`}
    <${Alert} error=${error} />`;
}

function Replaced({ id, by, offersUndo }) {
  const old = useMemory(id);
  const isCopy = old?.content === by.content;
  const canUndo = offersUndo && old?.content && !isCopy;
  return html`
    <p class="relation">
      <span>${isCopy ? "Puts back" : "Replaces"} <${Reference} id=${id} entry=${old} isBare=${isCopy} /></span>
      ${canUndo && html`<${Action} onClick=${() => reinstate(old)}>Put back<//>`}
    </p>
    ${canUndo && html`<${WritesAbout} id=${id} />`}`;
}

function ReplacedBy({ entry }) {
  const newer = useMemory(entry.supersededBy);
  return html`
    <p class="relation">
      <span>Replaced by <${Reference} id=${entry.supersededBy} entry=${newer} /></span>
      <${Action} onClick=${() => reinstate(entry)}>Put back<//>
    </p>`;
}

/** Null if it was erased, and undefined while it is not known. */
export const useMemory = (id) =>
  useAnswer((signal) => readById(id, signal), [id], [count.value]).value;

function Reference({ id, entry, isBare }) {
  if (entry === undefined) return html`<a href="#verify/${id}"><${Hash} of=${id} /></a>`;
  // An erasure record goes on superseding what the erased memory did.
  if (entry === null || erasureOf(entry.metadata)) return "a memory that was since erased";
  if (entry.isDamaged) return `#${entry.leafIndex}, which is damaged`;
  const start = entry.content.slice(0, QUOTED_CHARACTERS).toWellFormed();
  const quote = start.length < entry.content.length ? `${start}…` : start;
  return html`<a href="#verify/${id}">#${entry.leafIndex}</a>${!isBare && html` <q dir="auto">${quote}</q>`}`;
}
