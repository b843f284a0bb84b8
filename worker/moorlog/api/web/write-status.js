// What became of each change that the reader asked for.

import { Action, Alert, Busy, download, Hash, Words } from "./parts.js";
import { html } from "./preact.js";
import { takeBack, writes } from "./writes.js";

// What is said while a change runs, and what it does to the memory.
const WORDS = {
  add: () => ["Saving…", "saved"],
  supersede: (which) => [`Superseding ${which}…`, "superseded"],
  reinstate: (which) => [`Putting ${which} back…`, "put back"],
  erase: (which) => [`Erasing ${which}…`, "erased"],
};

export const WritesAbout = ({ id }) =>
  writes.jobs
    .filter(({ about }) => about?.id === id)
    .map((job) => html`<${WriteStatus} key=${job.key} job=${job} />`);

/** Those that have no card to be shown with, among these entries. */
export function OtherWrites({ entries }) {
  const hasCard = ({ about }) => about && entries.some(({ id }) => id === about.id);
  const strays = writes.jobs.filter((job) => !hasCard(job));
  return strays.map((job) => html`<${WriteStatus} key=${job.key} job=${job} isStray />`);
}

function WriteStatus({ job, isStray }) {
  const { key, kind, state, content, about, problem } = job;
  if (state === "done") return html`<${Done} job=${job} isStray=${isStray} />`;
  const which = about ? `#${about.leafIndex}` : "This";
  const [doing, done] = WORDS[kind](which);
  const undone = `${which} ${problem?.isOutage ? "may not have been" : "was not"} ${done}.`;
  const { label = "Try again", fields } = problem?.retry ?? {};
  return html`
    <div class="write inset">
      ${content && html`<${Words} text=${content} />`}
      ${state === "waiting" && html`<${Busy}>${doing}<//>`}
      <${Alert} problem=${problem && { ...problem, text: `${undone} ${problem.text}` }}>
        <${Action} onClick=${() => writes.retry(key, fields)}>${label}<//>
        ${content && html`<${Action} onClick=${() => takeBack(job)}>Edit<//>`}
        <${Action} onClick=${() => writes.remove(key)}>Discard<//>
      <//>
    </div>`;
}

// A memory that is erased drops out of a search's hits, which may be far below its receipt.
const revealing = (node) => node && queueMicrotask(() => node.scrollIntoView({ block: "nearest" }));

function Done({ job: { key, kind, about, receipt }, isStray }) {
  const { id, leafIndex } = receipt;
  const saved = html`<a href="#verify/${id}">#${leafIndex}</a>`;
  if (kind !== "erase") {
    const what = kind === "reinstate" ? `#${about.leafIndex} is back` : "Saved";
    return html`<p class="write note" role="status">${what} as ${saved}.</p>`;
  }
  const save = () => download(`erasure-${leafIndex}.json`, JSON.stringify(receipt, null, 2));
  return html`
    <div class="write inset receipt" role="status" ref=${isStray ? revealing : null}>
      <p><strong>#${about.leafIndex} is erased.</strong> Your receipt is record ${saved}, <${Hash} of=${id} />.</p>
      <span class="actions">
        <${Action} onClick=${save}>Save receipt<//>
        <${Action} onClick=${() => writes.remove(key)}>Dismiss<//>
      </span>
    </div>`;
}
