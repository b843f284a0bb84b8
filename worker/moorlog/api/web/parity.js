// Postgres beside the chain. Equal counts prove nothing, so the browser rebuilds the root itself.

import { readLog } from "./api.js";
import { $, memories, number, sentence } from "./dom.js";
import { hashLeaf } from "./leaf.js";
import { progress, watch } from "./progress.js";
import { Frontier } from "./tree.js";
import { readersChain } from "./trust.js";

// More memories than this are downloaded only when the reader asks.
const UNASKED = 2_000;

let folded = new Frontier();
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
    $("chain-count").textContent = "?";
    say("unknown", "Not compared", sentence(error.message));
  }
  isComparing = false;
}

async function judge(most) {
  const chain = readersChain();
  const account = await chain.account(await chain.addressOf(progress.owner));
  const tip = account && (await chain.tipIn(account));
  $("chain-count").textContent = number(tip?.size ?? 0);
  $("compare").hidden = true;
  if (!tip?.size) return ["pending", "Nothing on chain yet", "The node knows no root of this log."];
  if (folded.size > tip.size) folded = new Frontier();
  if (tip.size - folded.size > most) {
    $("compare").hidden = false;
    return ["unknown", "Not compared", `That takes downloading ${memories(tip.size)}.`];
  }
  for await (const view of readLog(folded.size, tip.size)) {
    await folded.append(await hashLeaf(view));
  }
  if (folded.size < tip.size) {
    return ["false", "Memories are missing", `The server gave only ${memories(folded.size)}.`];
  }
  if ((await folded.root()) !== tip.root) {
    return ["false", "Roots differ", "The server's memories do not hash to the root on chain."];
  }
  const waiting = progress.count - tip.size;
  if (waiting < 0) return ["unknown", "Not compared", "The server counts fewer than it gave."];
  return waiting
    ? ["pending", `${number(waiting)} pending`, "All the others hash to the root on chain."]
    : ["verified", "In parity", "This browser hashed every memory, and got the root on chain."];
}

function say(state, verdict, reason) {
  if ($("parity-verdict").textContent !== verdict) $("parity-verdict").textContent = verdict;
  $("parity-verdict").dataset.state = state;
  $("parity-reason").textContent = reason;
}
