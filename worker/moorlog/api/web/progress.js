// How far the log has come, by the server's word, and the beat on which the views look again.

import { Question } from "./answers.js";
import { ask } from "./api.js";
import { computed, effect, signal } from "./preact.js";
import { token } from "./session.js";

const [PENDING_MS, BEAT_MS] = [1_500, 10_000];
const BATCHES_SHOWN = 12;

const question = new Question();
const known = (name) => computed(() => question.answer.value.lastValue?.[name]);

/** The time of the latest beat. There is none while the tab is hidden, and one when it returns. */
export const beat = signal(Date.now());
export const count = known("memoryCount");
export const anchoredCount = known("anchoredCount");
export const batches = known("batches");
export const stall = known("stall");
/** Why the latest poll failed, if it did. */
export const outage = computed(() => question.answer.value.error);

export function refresh() {
  if (!token.value || document.hidden) return;
  void question.ask(async () => ({
    ...(await ask(`/v1/batches?limit=${BATCHES_SHOWN}`)),
    ...(await ask("/v1/me")),
  }));
}

export function lookAgain() {
  if (document.hidden) return;
  beat.value = Date.now();
  refresh();
}

effect(() => void (token.value && queueMicrotask(refresh)));
setInterval(() => anchoredCount.value < count.value && !stall.value && refresh(), PENDING_MS);
setInterval(lookAgain, BEAT_MS);
document.addEventListener("visibilitychange", lookAgain);
