// How far the log has come, by the server's word. Polled quickly only while something is pending.

import { ask } from "./api.js";
import { $, el, sentence } from "./dom.js";

const [PENDING_MS, IDLE_MS] = [1_500, 15_000];
const BATCHES_SHOWN = 12;

export const progress = { owner: null, count: 0, anchoredCount: 0, batches: [] };
const watchers = [];
let queue = Promise.resolve();
let timer;

export const watch = (watcher) => watchers.push(watcher);

/** Refreshes take turns, so an older answer never lands on a newer one. */
export const refresh = () => (queue = queue.then(poll));

async function poll() {
  clearTimeout(timer);
  try {
    const { batches, anchoredCount } = await ask(`v1/batches?limit=${BATCHES_SHOWN}`);
    const { owner, memoryCount: count } = await ask("v1/me");
    Object.assign(progress, { owner, count, anchoredCount, batches });
    document.querySelectorAll(".anchor").forEach(paint);
    for (const watcher of watchers) await watcher();
    $("outage").textContent = "";
  } catch (error) {
    $("outage").textContent = sentence(error.message);
  }
  const isPending = progress.anchoredCount < progress.count && !document.hidden;
  timer = setTimeout(refresh, isPending ? PENDING_MS : IDLE_MS);
}

/** A badge that keeps itself up to date. */
export const anchorBadge = (leafIndex) => paint(el("span.badge.anchor", { leafIndex }));

function paint(badge) {
  const state = badge.leafIndex < progress.anchoredCount ? "anchored" : "pending";
  if (badge.dataset.state !== state) badge.textContent = badge.dataset.state = state;
  return badge;
}
