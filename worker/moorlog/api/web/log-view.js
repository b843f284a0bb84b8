// The log: adding, searching and superseding. It holds only the newest memories, until asked.

import { ask, readLog } from "./api.js";
import { $, el, guarded, memories, short, span, time } from "./dom.js";
import { blankErased, memoryCard } from "./memory-card.js";
import { hashLeaf, randomHex } from "./moorlog.js";
import { progress, refresh, watch } from "./progress.js";

const PAGE = 25;

// The list shows `[start, end)`, up to the log's end. So it holds whatever supersedes one of them.
let [start, end] = [0, 0];
const cards = new Map();
const superseded = new Set();
// The newest memory in the list with each space and key.
const newestByKey = new Map();
let replacing = null;
// One for each draft, so that sending it again after a lost answer stores it once.
let draftKey = randomHex();
let drawnBatches;

export function startLog() {
  watch(showNewer);
  watch(drawTimeline);
  $("add").onsubmit = guarded($("log-problem"), add);
  $("content").oninput = () => (draftKey = randomHex());
  $("keep").onclick = () => replace(null);
  $("older").onclick = guarded($("log-problem"), showOlder);
  $("search").onsubmit = guarded($("log-problem"), search);
  $("query").oninput = () => $("query").value || showHits(null);
}

async function add() {
  const metadata = replacing ? { supersedes: [replacing.id] } : {};
  const place = replacing ? placeOf(replacing) : {};
  const body = { content: $("content").value, metadata, ...place };
  const { id, salt } = await ask("v1/memories", { body, headers: { "Idempotency-Key": draftKey } });
  const stored = Object.keys(place).length ? { ...metadata, moorlog: place } : metadata;
  if (id !== hashLeaf({ content: body.content, metadata: stored, salt })) {
    throw new Error("the server's receipt is not for the memory that was sent");
  }
  $("query").value = "";
  replace(null);
  showHits(null);
  await refresh();
}

/** Whichever of a space and a key the memory has. What supersedes it gets the same. */
function placeOf(view) {
  const { space, key } = view.metadata?.moorlog ?? {};
  const given = Object.entries({ space, key });
  return Object.fromEntries(given.filter(([, name]) => name && typeof name === "string"));
}

function replace(view) {
  replacing = view;
  draftKey = randomHex();
  $("content").value = view?.content ?? "";
  $("add-label").textContent = view ? `Supersede memory #${view.leafIndex}` : "Add a memory";
  $("keep").hidden = !view;
  $("content").focus();
}

const cardOf = (view) =>
  memoryCard(view, el("button.link", { onclick: () => replace(view) }, "Supersede"));

async function showNewer() {
  if (progress.count - end > PAGE || progress.count < end) {
    start = end = Math.max(progress.count - PAGE, 0);
    cards.clear();
    $("log-list").replaceChildren();
  }
  const views = await read(end, progress.count);
  end += views.length;
  $("log-list").prepend(...list(views));
  views.forEach(blankErased);
  $("older").hidden = start === 0;
}

async function showOlder() {
  const from = Math.max(start - PAGE, 0);
  $("log-list").append(...list(await read(from, start)));
  start = from;
  $("older").hidden = start === 0;
}

async function read(from, to) {
  const views = [];
  for await (const view of readLog(from, to)) views.push(view);
  return views;
}

/** Cards for these memories, newest first. Also strikes out whatever is now superseded. */
function list(views) {
  for (const view of views) {
    cards.set(view.id, cardOf(view));
    for (const id of view.metadata?.supersedes ?? []) superseded.add(id);
    if (view.supersededBy) superseded.add(view.id);
    noteKey(view);
  }
  for (const id of superseded) {
    cards.get(id)?.classList.add("superseded");
    cards.get(id)?.querySelector("button")?.replaceWith(el("span", "superseded"));
  }
  return views.map(({ id }) => cards.get(id)).reverse();
}

/** A memory that was live when it was listed is superseded by a newer one with its key. */
function noteKey(view) {
  const { space, key } = placeOf(view);
  if (!key) return;
  const place = JSON.stringify([space, key]);
  const newest = newestByKey.get(place);
  if (newest?.leafIndex >= view.leafIndex) return;
  if (newest) superseded.add(newest.id);
  newestByKey.set(place, view);
}

async function search() {
  const query = $("query").value.trim();
  showHits(query ? (await ask("v1/recall", { body: { query, limit: PAGE } })).hits : null);
}

function showHits(hits) {
  $("whole-log").hidden = Boolean(hits);
  $("hits").replaceChildren(...(hits ?? []).map(cardOf));
  $("hit-count").textContent = hits ? `${memories(hits.length)} found` : "";
}

function drawTimeline() {
  if (drawnBatches === (drawnBatches = JSON.stringify(progress.batches))) return;
  const entries = progress.batches.map((batch) =>
    el(
      `li.${batch.state === "finalized" ? "passed" : "waiting"}`,
      el("p", el("strong", span(batch.fromCount, batch.toCount)), ` ${batch.state}`),
      el("p.details", time(batch.sealedAt)),
      el(
        "p.details",
        el("span", "root ", short(batch.merkleRoot)),
        batch.txSignature && el("span", "tx ", short(batch.txSignature)),
      ),
    ),
  );
  $("timeline").replaceChildren(...entries);
}
