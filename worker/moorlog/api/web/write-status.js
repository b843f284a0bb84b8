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

const statusOf = (job) => html`<${WriteStatus} key=${job.key} job=${job} />`;

export const WritesAbout = ({ id }) =>
  writes.jobs.filter(({ about }) => about?.id === id).map(statusOf);

/** Those that have no card to be shown with, among these entries. */
export function OtherWrites({ entries }) {
  const hasCard = ({ about }) => about && entries.some(({ id }) => id === about.id);
  return writes.jobs.filter((job) => !hasCard(job)).map(statusOf);
}

function WriteStatus({ job }) {
  const { key, kind, state, content, about, problem } = job;
  if (state === "done") return html`<${Done} job=${job} />`;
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

function Done({ job: { key, kind, about, receipt } }) {
  const { id, leafIndex } = receipt;
  const saved = html`<a href="#verify/${id}">#${leafIndex}</a>`;
  if (kind !== "erase") {
    const what = kind === "reinstate" ? `#${about.leafIndex} is back` : "Saved";
    return html`<p class="write note" role="status">${what} as ${saved}.</p>`;
  }
  const save = () => download(`erasure-${leafIndex}.json`, JSON.stringify(receipt, null, 2));
  return html`
    <div class="write inset receipt" role="status">
      <p><strong>#${about.leafIndex} is erased.</strong> Your receipt is record ${saved}, <${Hash} of=${id} />.</p>
      <span class="actions">
        <${Action} onClick=${save}>Save receipt<//>
        <${Action} onClick=${() => writes.remove(key)}>Dismiss<//>
      </span>
    </div>`;
}
