// Postgres beside the chain. Equal counts prove nothing, so the browser rebuilds the root itself.

import { http, readLog } from "./api.js";
import { $, memories, number, sentence } from "./dom.js";
import { BareLeaves, FalseProofError, Frontier, LastTips } from "./moorlog.js";
import { hashLeaf, readCurrentTip } from "./moorlog.js";
import { progress, watch } from "./progress.js";
import { readersTrust } from "./trust.js";

// More memories than this are downloaded only when the reader asks.
const UNASKED = 2_000;

const lastTips = new LastTips();
let [folded, bare] = [new Frontier(), new BareLeaves()];
let isComparing = false;

export function startParity() {
  watch(() => void compare(UNASKED)); // not awaited: a slow node must not hold up the page
  $("compare").onclick = () => compare(Infinity);
}

async function compare(most) {
  $("stored-count").textContent = number(progress.count);
  if (isComparing || $("log").hidden) return;
  isComparing = true;
  try {
    say(...(await judge(most)));
  } catch (error) {
    const reason = sentence(error.reason ?? error.message);
    if (error instanceof FalseProofError) say("false", "Not in parity", reason);
    else say("unknown", "Not compared", reason);
  }
  isComparing = false;
}

async function judge(most) {
  const { trust, anchor, tip } = await readChain();
  $("compare").hidden = true;
  if (!tip.size) return ["pending", "Nothing on chain yet", "The node knows no root of this log."];
  if (folded.size > tip.size) [folded, bare] = [new Frontier(), new BareLeaves()];
  if (tip.size - folded.size > most) {
    $("compare").hidden = false;
    return ["unknown", "Not compared", `That takes downloading ${memories(tip.size)}.`];
  }
  for await (const view of readLog(folded.size, tip.size)) {
    if (view.content === null) bare.addBare(view.id, folded.size, view.erasedBy);
    folded.append(leafOf(view));
  }
  if (folded.size < tip.size) {
    return ["false", "Memories are missing", `The server gave only ${memories(folded.size)}.`];
  }
  if (folded.root !== tip.root) {
    return ["false", "Roots differ", "The server's memories do not hash to the root on chain."];
  }
  await findRecords(tip.size);
  lastTips.keep(trust, anchor, tip);
  const waiting = progress.count - tip.size;
  if (waiting < 0) return ["unknown", "Not compared", "The server counts fewer than it gave."];
  const erased = bare.count ? " Each erased one is named by a later record." : "";
  const hashed = "This browser hashed every memory, and got the root on chain.";
  const others = "All the others hash to the root on chain.";
  return waiting
    ? ["pending", `${number(waiting)} pending`, others + erased]
    : ["verified", "In parity", hashed + erased];
}

/** In a shared registry, the tip comes by the owner's path in the ledger's map. */
async function readChain() {
  let count = "?";
  try {
    const trust = readersTrust(progress.owner);
    const { anchor, tip } = await readCurrentTip({ http: http(), trust, lastTips });
    count = number(tip.size);
    return { trust, anchor, tip };
  } finally {
    $("chain-count").textContent = count;
  }
}

/** A memory that is not erased is hashed here, and may be the record that a blank one points to. */
function leafOf(view) {
  if (view.content === null) return view.id;
  const leaf = hashLeaf(view);
  bare.addWhole(leaf, view.metadata);
  return leaf;
}

/** A blank memory needs its erasure record, which may be among those that are still pending. */
async function findRecords(start) {
  if (!bare.isWaiting) return;
  for await (const view of readLog(start, Infinity)) {
    leafOf(view);
    if (!bare.isWaiting) return;
  }
  bare.finish();
}

function say(state, verdict, reason) {
  if ($("parity-verdict").textContent !== verdict) $("parity-verdict").textContent = verdict;
  $("parity-verdict").dataset.state = state;
  $("parity-reason").textContent = reason;
}
