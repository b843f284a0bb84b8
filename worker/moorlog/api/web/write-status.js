// What became of each change that the reader asked for.

import { Action, Alert, Busy, download, Hash, Words } from "./parts.js";
import { html } from "./preact.js";
import { writes } from "./writes.js";

// While it runs, and if it fails.
const WORDS = {
  add: () => ["Saving…", "Not saved."],
  supersede: (which) => [`Superseding ${which}…`, `${which} was not superseded.`],
  reinstate: (which) => [`Putting ${which} back…`, `${which} was not put back.`],
  erase: (which) => [`Erasing ${which}…`, `${which} was not erased.`],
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
  const [doing, undone] = WORDS[kind](`#${about?.leafIndex}`);
  const { label = "Try again", fields } = problem?.retry ?? {};
  return html`
    <div class="write inset">
      ${content && html`<${Words} text=${content} />`}
      ${state === "waiting" && html`<${Busy}>${doing}<//>`}
      <${Alert} problem=${problem && { ...problem, text: `${undone} ${problem.text}` }}>
        <${Action} onClick=${() => writes.retry(key, fields)}>${label}<//>
        <${Action} onClick=${() => writes.remove(key)}>Discard<//>
      <//>
    </div>`;
}

function Done({ job: { key, kind, about, receipt } }) {
  const { id, leafIndex } = receipt;
  const saved = html`<a href="#verify/${id}">#${leafIndex}</a>`;
  if (kind !== "erase") {
    const what = { add: "Saved", supersede: "Saved", reinstate: `#${about?.leafIndex} is back` }[
      kind
    ];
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
