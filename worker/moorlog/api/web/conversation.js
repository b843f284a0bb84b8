// The chat's state. Replying and remembering are separate jobs: the server stores nothing until
// the page asks it to, and once it has asked, nothing that the reader does next loses the facts.

import { call, events } from "./api.js";
import { Queue } from "./jobs.js";
import { keptInBrowser, keptInTab } from "./kept.js";
import { writing } from "./moorlog.js";
import { batch, effect, untracked } from "./preact.js";
import { refresh } from "./progress.js";
import { failedReply, Problem } from "./words.js";

const INGEST_MS = 180_000;

export const isMemoryOn = keptInBrowser("memory", true);
/** The text in the message box. */
export const message = keptInTab("message", "");

/** A lesson stores the facts in one turn's words. It has that turn's `key`. */
export const lessons = new Queue("lessons", async ({ key, content, occurredAt }, signal) => {
  lessons.update(key, { wasSent: true });
  const options = { idempotencyKey: key, occurredAt };
  const ingest = (http) => writing.ingest(http, [{ role: "user", content }], options);
  const facts = await call(ingest, signal, INGEST_MS);
  refresh();
  const replaced = facts.flatMap(({ metadata }) => metadata.supersedes ?? []);
  return { content: null, saved: facts.map(pointerTo), replacedCount: new Set(replaced).size };
});

export const turns = new Queue("turns", async ({ key }, signal) => {
  turns.update(key, { text: "", recalled: [] });
  if (turns.get(key).usesMemory) await lessons.settled(signal); // to recall what was just said
  signal.throwIfAborted();
  const { usesMemory: memory, occurredAt } = turns.get(key);
  const body = { messages: messagesUpTo(key), memory, ingest: false, occurredAt };
  for await (const { recalled, text, done, error, code } of events("/v1/chat", signal, body)) {
    signal.throwIfAborted();
    if (error) throw failedReply(code);
    if (recalled) turns.update(key, { recalled: recalled.map(pointerTo) });
    if (text) turns.update(key, { text: turns.get(key).text + text });
    if (done) return learnFrom(turns.get(key));
  }
  throw new Problem("The reply broke off.");
});

// Turning Memory off reaches back to every turn whose words have not yet gone to be stored.
effect(() => {
  if (isMemoryOn.value) return;
  untracked(() => {
    for (const { key } of turns.unfinished) turns.update(key, { usesMemory: false });
    for (const { key } of lessons.jobs.filter(({ wasSent }) => !wasSent)) {
      turns.update(key, { usesMemory: false });
      lessons.remove(key);
    }
  });
});

export function send(content) {
  turns.add({ content, usesMemory: isMemoryOn.value, occurredAt: localNow() });
}

export function stop() {
  const waiting = turns.jobs.filter(({ state }) => state === "waiting");
  for (const { key } of waiting) turns.stop(key, { text: "You stopped the reply.", tone: "plain" });
}

/** A turn that is still being answered needs no reply any more, but its facts are kept. */
export function startAfresh() {
  batch(() => {
    for (const { key, state } of lessons.jobs) if (state === "done") lessons.remove(key);
    for (const turn of turns.jobs) {
      if (turn.state === "waiting") learnFrom(turn);
      turns.remove(turn.key);
    }
  });
}

function learnFrom({ key, content, occurredAt, usesMemory }) {
  if (usesMemory && !lessons.get(key)) lessons.add({ key, content, occurredAt });
}

/** Only whole replies count as said. */
function messagesUpTo(key) {
  const at = turns.jobs.findIndex((turn) => turn.key === key);
  const whole = turns.jobs.slice(0, at).filter(({ state }) => state === "done");
  const said = whole.flatMap(({ content, text }) => [
    { role: "user", content },
    { role: "assistant", content: text },
  ]);
  return [...said, { role: "user", content: turns.get(key).content }];
}

/** A turn keeps no memory's words, so that an erased one leaves no copy in the tab. */
function pointerTo({ id, leafIndex, score }) {
  return { id, leafIndex, score };
}

/** In RFC 3339 with the reader's own offset, so that "tomorrow" means their tomorrow. */
function localNow() {
  const minutes = -new Date().getTimezoneOffset();
  const clock = (ms) => new Date(ms).toISOString().slice(0, 19);
  const offset = clock(Math.abs(minutes) * 60_000).slice(11, 16);
  return `${clock(Date.now() + minutes * 60_000)}${minutes < 0 ? "-" : "+"}${offset}`;
}
