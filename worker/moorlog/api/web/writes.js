// Changing the log: adding, superseding, putting back and erasing. The package checks each receipt.

import { ask, call } from "./api.js";
import { Queue } from "./jobs.js";
import { keptInTab } from "./kept.js";
import { placeOf, writing } from "./moorlog.js";
import { refresh } from "./progress.js";
import { joined, Problem } from "./words.js";

/** The text in the box that adds a memory. */
export const draft = keptInTab("draft", "");
/** The text in each open Supersede box, by the memory's id. */
export const edits = keptInTab("edits", {});

export function setEdit(id, text) {
  const { [id]: _, ...others } = edits.value;
  edits.value = text === null ? others : { ...others, [id]: text };
}

/** Each job has a `kind`. All but `add` are `about` one memory, and are shown with it. */
export const writes = new Queue("writes", async (job, signal) => {
  const receipt = await call((http) => RUN[job.kind](http, job), signal);
  refresh();
  // An erasure's receipt is the reader's to keep. The others hold words that may yet be erased.
  const { id, leafIndex } = receipt;
  return { content: null, receipt: job.kind === "erase" ? receipt : { id, leafIndex } };
});

const RUN = {
  add: (http, { key, content }) => writing.remember(http, content, { idempotencyKey: key }),

  /** The new memory gets the old one's space and key. */
  async supersede(http, { key, content, about, isSure }) {
    const old = await ask(`/v1/memories/${about.id}`, http.signal);
    if (old.supersededBy && !isSure) {
      const warning =
        "Meanwhile, something else replaced this memory. If you go on, both may be recalled.";
      throw new Problem(warning, {
        retry: { label: "Supersede anyway", fields: { isSure: true } },
      });
    }
    writes.update(key, { isSure: true }); // or a repeat would take its own first try for another's
    const place = Object.fromEntries(Object.entries(placeOf(old.metadata)).filter(([, it]) => it));
    const metadata = { supersedes: [about.id] };
    return writing.remember(http, content, { metadata, ...place, idempotencyKey: key });
  },

  reinstate: (http, { about }) => writing.reinstate(http, about.id),
  erase: (http, { about }) => writing.erase(http, about.id),
};

function start(kind, entry, fields) {
  const about = entry && { id: entry.id, leafIndex: entry.leafIndex };
  // The notes of earlier changes go. An erasure's receipt stays until it is dismissed.
  for (const job of writes.jobs) {
    if (job.state === "done" && job.kind !== "erase") writes.remove(job.key);
  }
  writes.add({ kind, about, ...fields });
}

export const add = (content) => start("add", null, { content });
export const reinstate = (entry) => start("reinstate", entry);
export const erase = (entry) => start("erase", entry);
/** The reader has been warned of any `supersededBy`. */
export const supersede = (entry, content) =>
  start("supersede", entry, { content, isSure: Boolean(entry.supersededBy) });

/** Puts the words of a job that failed back into the box that they came from. */
export function takeBack({ key, about, content }) {
  if (about) setEdit(about.id, joined(edits.value[about.id], content));
  else draft.value = joined(draft.value, content);
  writes.remove(key);
}
