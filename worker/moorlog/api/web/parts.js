// The small parts that every view uses. Preact makes a string a text node, never markup.

import { html, useState } from "./preact.js";
import { counted, explain, shorten } from "./words.js";

const [FOLDED_LINES, FOLDED_CHARACTERS] = [8, 600];
const FIRST_PART = new RegExp(`^(?:[^\\n]*\\n?){0,${FOLDED_LINES}}`);

export const Hash = ({ of }) => html`<code title=${of}>${shorten(of)}</code>`;

/** With `isClock`, it is a time of today, to the second. */
export function Time({ of, isClock, timeStyle = "short" }) {
  const date = new Date(of);
  const style = isClock ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle };
  return html`<time datetime=${date.toISOString()}>${date.toLocaleString([], style)}</time>`;
}

export const Busy = ({ children }) => html`<p class="busy" role="status">${children}</p>`;

export const Action = ({ children, ...rest }) =>
  html`<button type="button" class="link" ...${rest}>${children}</button>`;

/** An `error`, or a `problem` that `explain` has worded. The children are what can be done. */
export function Alert({ error, problem = error && explain(error), children }) {
  if (!problem) return null;
  return html`
    <div class="alert ${problem.tone}" role="alert">
      <p>${problem.text}</p>
      ${children && html`<span class="actions">${children}</span>`}
    </div>`;
}

/** A memory's words. A long one shows its start, or the `excerpt` that matched, until opened. */
export function Words({ text, excerpt }) {
  const [isOpen, setOpen] = useState(false);
  const start = excerpt ? text.indexOf(excerpt) : 0;
  const part = excerpt ?? FIRST_PART.exec(text.slice(0, FOLDED_CHARACTERS))[0].trimEnd();
  const isCut = start + part.length < text.trimEnd().length;
  const folded = `${start > 0 ? "… " : ""}${part.toWellFormed()}${isCut ? " …" : ""}`;
  const isLong = start > 0 || isCut;
  return html`
    <p class="text" dir="auto">${isLong && !isOpen ? folded : text}</p>
    ${
      isLong &&
      html`
      <${Action} aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>
        ${isOpen ? "Show less" : `Show all ${counted(text.length, "character", "characters")}`}
      <//>`
    }`;
}

/** A form's handler. */
export const submitting = (act) => (event) => {
  event.preventDefault();
  act(event);
};

/** The attributes that tie a field to a signal. */
export const boundTo = (text) => ({
  value: text.value,
  onInput: ({ target }) => (text.value = target.value),
});

/** A `ref` that puts the cursor in a field when it appears. */
export const focusing = (node) => node && queueMicrotask(() => node.focus());

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
