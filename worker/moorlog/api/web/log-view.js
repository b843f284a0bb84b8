// The log: adding, browsing and searching. It reads only the newest memories, until asked for more.

import { useAnswer } from "./answers.js";
import { keptInTab } from "./kept.js";
import { MemoryCard, OtherDrafts } from "./memory-card.js";
import { Parity } from "./parity.js";
import { Action, Alert, Busy, boundTo, Hash, submitting, Time } from "./parts.js";
import { html, useRef, useSignal } from "./preact.js";
import { batches, beat, count, stall } from "./progress.js";
import { MOST_HITS, readNewest, search } from "./reading.js";
import { memories, number, STALLED, span } from "./words.js";
import { OtherWrites } from "./write-status.js";
import { add, draft } from "./writes.js";

const PAGE = 25;

const typed = keptInTab("query", "");
/** `{query, isExact, limit}`. Without a query, the list is the log itself. */
const asked = keptInTab("search", { query: "", isExact: false, limit: PAGE });

export function Log({ site, isShown }) {
  const { query, isExact, limit } = asked.value;
  const length = useWhile(isShown, count.value);
  const lastBeat = useWhile(isShown, beat.value);
  const read = async (signal) => {
    if (length === undefined) return undefined;
    if (query) return { limit, ...(await search({ query, isExact }, limit, signal)) };
    return { limit, entries: await readNewest(length, limit, signal), hasMore: limit < length };
  };
  const tries = useSignal(0);
  const readAgain = () => (tries.value += 1);
  // A search costs the server more than a page of the log, so it is not repeated on the beat.
  const list = useAnswer(read, [query, isExact], [length, limit, tries.value, query || lastBeat]);
  const entries = list.lastValue?.entries ?? [];
  // A search can fail for reasons of its own, which say nothing about the log.
  const readError = query && list.error?.code !== "damaged" ? undefined : list.error;
  return html`
    <section id="log" tabindex="-1" aria-label="Log" hidden=${!isShown}>
      <div class="heading"><h1>Log</h1></div>
      <div class="columns">
        <div class="stack">
          <${Adding}>
            <${OtherWrites} entries=${entries} />
            ${list.lastValue && html`<${OtherDrafts} entries=${entries} />`}
          <//>
          <div class="card">
            <${SearchForm} onSearch=${readAgain} />
            <${List} list=${list} retry=${readAgain} />
          </div>
        </div>
        <aside class="stack">
          ${isShown && html`<${Parity} site=${site} entries=${entries} readError=${readError} />`}
          <${Batches} />
        </aside>
      </div>
    </section>`;
}

/** The value as it was when the condition last held. So a hidden view asks for nothing. */
function useWhile(condition, value) {
  const last = useRef();
  if (condition) last.current = value;
  return last.current;
}

function Adding({ children }) {
  const submit = submitting(() => {
    if (!draft.value.trim()) return;
    add(draft.value.toWellFormed());
    draft.value = "";
  });
  return html`
    <div id="add" class="card">
      <label for="content">Add a memory</label>
      <form class="row wrap" onSubmit=${submit}>
        <textarea id="content" rows="1" placeholder="It is kept until it is erased" dir="auto"
          required ...${boundTo(draft)}></textarea>
        <button class="primary">Remember</button>
      </form>
      ${children}
    </div>`;
}

function SearchForm({ onSearch }) {
  const ask = (changes) => {
    asked.value = {
      ...asked.value,
      query: typed.value.trim().toWellFormed(),
      limit: PAGE,
      ...changes,
    };
    onSearch();
  };
  const onInput = ({ target }) => {
    typed.value = target.value;
    if (!target.value) ask();
  };
  return html`
    <form id="search" role="search" onSubmit=${submitting(() => ask())}>
      <div class="row">
        <input type="search" aria-label="Search memories" placeholder="Words, #137 or id"
          dir="auto" value=${typed.value} onInput=${onInput} />
        <button>Search</button>
      </div>
      <label class="check">
        <input type="checkbox" checked=${asked.value.isExact}
          onChange=${({ target }) => ask({ isExact: target.checked })} />
        Exact words
      </label>
    </form>`;
}

function List({ list: { isBusy, error, lastValue: found }, retry }) {
  const { query, limit } = asked.value;
  const isWaiting = isBusy && (found?.limit !== limit || Boolean(query));
  const showMore = () => (asked.value = { ...asked.value, limit: limit + PAGE });
  return html`
    ${isWaiting && (query || !found) && html`<${Busy}>${query ? "Searching…" : "Loading…"}<//>`}
    ${!isWaiting && !error && query && found && html`<p id="hit-count" class="note" role="status">${summaryOf(found)}</p>`}
    <${Alert} error=${error}><${Action} onClick=${retry}>Try again<//><//>
    ${error?.status === 503 && query && html`<p class="note">A search for exact words may still work.</p>`}
    <ul id="list" class="memories ${error ? "stale" : ""}">${found?.entries.map(cardOf)}</ul>
    ${!query && !error && count.value === 0 && html`<p class="lead">No memories yet.</p>`}
    ${
      found?.hasMore &&
      !(query && limit >= MOST_HITS) &&
      html`
      <button onClick=${showMore}>${isWaiting ? "Loading…" : query ? "Show more" : "Show older"}</button>`
    }`;
}

const cardOf = (entry) => html`<${MemoryCard} key=${entry.leafIndex} entry=${entry} />`;

function summaryOf({ entries, total, hasMore, isOpenEnded, isErased, isPartial, isByWords }) {
  const { query, isExact } = asked.value;
  if (isErased) return "That memory was erased.";
  const sentences = [
    `${isOpenEnded ? "At least " : ""}${total ? memories(total) : "Nothing"} found for “${query}”.`,
    hasMore && `Showing the ${isExact ? "newest" : "best"} ${number(entries.length)}.`,
    isPartial && "Some memories are still being indexed.",
    isByWords && !total && "Search leaves out replaced memories, and those in a named space.",
  ];
  return sentences.filter(Boolean).join(" ");
}

function Batches() {
  const item = ({ id, state, fromCount, toCount, sealedAt, merkleRoot, txSignature }) => html`
    <li key=${id} class=${state === "finalized" ? "passed" : "pending"}>
      <p><strong>${span(fromCount, toCount)}</strong> ${state}</p>
      <p class="details"><${Time} of=${sealedAt} /></p>
      <p class="details">
        <span>root <${Hash} of=${merkleRoot} /></span>
        ${txSignature && html`<span>tx <${Hash} of=${txSignature} /></span>`}
      </p>
    </li>`;
  return html`
    <div class="card">
      <h2>Latest batches</h2>
      <${Alert} problem=${stall.value && { text: STALLED, tone: "damage" }} />
      <ol id="timeline" class="steps">${batches.value?.map(item)}</ol>
      ${batches.value?.length === 0 && html`<p class="note">None yet.</p>`}
    </div>`;
}
