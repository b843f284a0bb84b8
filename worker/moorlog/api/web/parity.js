// Postgres beside the chain. Equal counts prove nothing, so the browser rebuilds the root itself.
// The verdict is never stored: each render derives it from the comparison and all that is known now.

import { useAnswer } from "./answers.js";
import { call, damaged } from "./api.js";
import { BareLeaves, Frontier, LastTips, readCurrentTip } from "./moorlog.js";
import { Time } from "./parts.js";
import { html, useState } from "./preact.js";
import { anchoredCount, beat, count, lookAgain, outage, stall } from "./progress.js";
import { readRange } from "./reading.js";
import { owner } from "./session.js";
import { choices, trustOf } from "./trust.js";
import { explain, memories, number, Problem, STALLED } from "./words.js";

// More memories than this are downloaded only when the reader asks.
const UNASKED = 2_000;
const [REPEAT_MS, GOOD_FOR_MS] = [60_000, 120_000];

const lastTips = new LastTips();

/** `entries` are those on the screen, and `readError` is why they could not be read again. */
export function Parity({ site, entries, readError }) {
  const [request, setRequest] = useState(null);
  const chain = useAnswer(
    (signal) => readChain(site, signal),
    [choices.value, request],
    [beat.value, anchoredCount.value],
  );
  const { tip } = chain.value ?? {};
  const isSmall = tip?.size <= UNASKED;
  const isRequested = request !== null && request.count === count.value;
  const isWanted =
    tip?.size > 0 && count.value !== undefined && !outage.value && (isSmall || isRequested);
  const comparison = useAnswer(
    async (signal) => (isWanted ? compare(chain.value, signal) : null),
    [isWanted, tip?.root, count.value, damaged.value.length > 0, request],
    [isSmall && Math.floor(beat.value / REPEAT_MS)],
  );
  const { state, title, reason, at } = verdictOf(chain, comparison, entries, readError);
  const compareAgain = () => {
    damaged.value = [];
    setRequest({ count: count.value });
    lookAgain();
  };
  const figure = (value) => html`<b>${value === undefined ? "?" : number(value)}</b>`;
  return html`
    <div id="parity" class="card">
      <p class="counts">
        <span>${figure(outage.value ? undefined : count.value)} Postgres</span>
        <span aria-hidden="true">↔</span>
        <span>${figure(tip?.size)} chain</span>
      </p>
      <p><span id="parity-verdict" class="badge" role="status" data-state=${state}>${title}</span></p>
      <p id="parity-reason" class="note">
        ${reason} ${at && html`Compared at <${Time} of=${at} isClock />.`}
      </p>
      <p class="actions">
        <button class="link" onClick=${compareAgain}>Compare now</button>
        <a href="#verify">Choose the node</a>
      </p>
    </div>`;
}

const verdict = (state, title, reason, at) => ({ state, title, reason, at });
const COMPARING = verdict("busy", "Comparing…", "This browser is hashing the log.");

/** The first sign against parity decides. */
function verdictOf(chain, comparison, entries, readError) {
  const [firstDamaged] = damaged.value;
  if (firstDamaged !== undefined) {
    return verdict(
      "false",
      "Damaged",
      `Memory #${firstDamaged} was changed or deleted in the database.`,
    );
  }
  const errors = [outage.value, chain.error, comparison.error, readError];
  const problems = errors.filter(Boolean).map(explain);
  const damage = problems.find(({ tone }) => tone === "damage");
  if (damage) return verdict("false", "Not in parity", damage.text);
  if (stall.value) return verdict("false", "Stalled", STALLED);
  if (problems.length) return verdict("unknown", "Not compared", problems[0].text);
  if (!chain.value) return COMPARING;
  const { size } = chain.value.tip;
  if (!size)
    return verdict("pending", "Nothing on chain yet", "The node knows no root of this log.");
  if (comparison.value === null) {
    return verdict("unknown", "Not compared", `That takes downloading ${memories(size)}.`);
  }
  return comparison.value ? standingOf(comparison, size, entries) : COMPARING;
}

/** Whether a comparison that came out well still holds. */
function standingOf({ value: { hashed, erasedCount }, at }, size, entries) {
  const covered = entries.filter(({ leafIndex }) => leafIndex < size);
  const changed = covered.find(({ leafIndex, id }) => id !== hashed[leafIndex].id);
  if (changed) {
    return verdict(
      "false",
      "Not in parity",
      `Memory #${changed.leafIndex} is not the one on the chain.`,
      at,
    );
  }
  if (covered.some(({ leafIndex, erasedBy }) => erasedBy && !hashed[leafIndex].erasedBy)) {
    return verdict("unknown", "Out of date", "A memory has been blanked since.", at);
  }
  if (beat.value - at > GOOD_FOR_MS)
    return verdict("unknown", "Out of date", "The log may have changed since.", at);
  const pending = count.value - size;
  if (pending < 0)
    return verdict("unknown", "Not compared", "The server counts fewer memories than it gave.");
  const erased = erasedCount ? " Each erased one is named by a later record." : "";
  return pending
    ? verdict(
        "pending",
        `${number(pending)} pending`,
        `All the others hash to the root on chain.${erased}`,
        at,
      )
    : verdict(
        "verified",
        "In parity",
        `This browser hashed every memory, and got the root on chain.${erased}`,
        at,
      );
}

/** In a shared registry, the tip comes by the owner's path in the ledger's map. */
async function readChain(site, signal) {
  const trust = trustOf(site, owner.value, signal);
  const { anchor, tip } = await call((http) => readCurrentTip({ http, trust, lastTips }), signal);
  if (!anchor.kind)
    throw new Problem("The node does not know this registry. It may be on another cluster.");
  return { trust, anchor, tip };
}

/** Reads the whole log afresh each time, since any row may have changed. Throws unless it matches. */
async function compare({ trust, anchor, tip }, signal) {
  const [frontier, bare, hashed] = [new Frontier(), new BareLeaves(), []];
  const mismatch = (text) => new Problem(text, { tone: "damage" });
  const follow = ({ id, leafIndex, erasedBy, metadata, isDamaged }) => {
    if (isDamaged) throw mismatch(`Memory #${leafIndex} was changed or deleted in the database.`);
    if (erasedBy) bare.addBare(id, leafIndex, erasedBy);
    else bare.addWhole(id, metadata);
  };
  for await (const entry of readRange(0, tip.size, signal)) {
    follow(entry);
    frontier.append(entry.id);
    hashed.push({ id: entry.id, erasedBy: entry.erasedBy });
  }
  if (frontier.size < tip.size) throw mismatch(`The server gave only ${memories(frontier.size)}.`);
  if (frontier.root !== tip.root)
    throw mismatch("The server's memories do not hash to the root on chain.");
  // A blank memory needs its erasure record, which may be among those that are still pending.
  for await (const entry of bare.isWaiting ? readRange(tip.size, Infinity, signal) : []) {
    if (!entry.erasedBy) follow(entry);
    if (!bare.isWaiting) break;
  }
  bare.finish();
  lastTips.keep(trust, anchor, tip);
  return { hashed, erasedCount: bare.count };
}
