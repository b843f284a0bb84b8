// Choosing what to verify, and what to check it against.

import { Alert, submitting } from "./parts.js";
import { batch, html, signal, useLayoutEffect, useState } from "./preact.js";
import { chosen, flawIn, settingOf } from "./trust.js";
import { Result } from "./verify-result.js";

const FIELDS = [
  ["rpcUrl", "RPC node", "https://…"],
  ["programId", "Program"],
  ["registry", "Registry"],
  ["owner", "Owner", "Yours, or the file's"],
];

const files = signal([]);
const expectedOwner = signal("");

function check(chosenFiles) {
  if (!chosenFiles.length) return;
  files.value = [...chosenFiles];
  location.hash = "verify";
}

const holdsFiles = ({ dataTransfer }) => dataTransfer.types.includes("Files");
addEventListener("dragover", (event) => holdsFiles(event) && event.preventDefault());
addEventListener("drop", (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  check(event.dataTransfer.files);
});

export function Verify({ site, id }) {
  // What is being typed into a field. No verdict is shown meanwhile, and no half address is called.
  const [typing, setTyping] = useState({});
  const [round, setRound] = useState(0);
  const subjects = id ? [{ id }] : files.value.map((file) => ({ file }));
  useLayoutEffect(() => scrollTo(0, 0), [files.value]);

  const apply = (name) => {
    const text = typing[name]?.trim();
    if (text === undefined || flawIn(name, text)) return;
    (chosen[name] ?? expectedOwner).value = text === site[name] ? "" : text;
    setTyping(({ [name]: _, ...others }) => others);
  };
  const checkAgain = submitting(() => {
    batch(() => Object.keys(typing).forEach(apply));
    setRound(round + 1);
    scrollTo(0, 0);
  });
  const field = ([name, label, placeholder]) => {
    const settled = name === "owner" ? expectedOwner.value : settingOf(site, name);
    const onInput = ({ target }) => setTyping({ ...typing, [name]: target.value });
    return html`
      <${Field} name=${name} label=${label} placeholder=${placeholder} value=${typing[name] ?? settled}
        onInput=${onInput} onDone=${() => apply(name)} />`;
  };
  const result = (subject) => html`
    <${Result} ...${subject} site=${site} expectedOwner=${expectedOwner} round=${round}
      isOnHold=${Object.keys(typing).length > 0} />`;
  return html`
    <section id="verify" tabindex="-1" aria-label="Verify">
      <div class="heading"><h1>Verify</h1></div>
      <div class="columns">
        <div class="stack">${subjects.map(result)}<${FilePicker} /></div>
        <aside class="stack">
          <form id="trust" class="card" onSubmit=${checkAgain}>
            <h2>Checked against</h2>
            ${FIELDS.map(field)}
            <button>${subjects.length ? "Check again" : "Use these"}</button>
          </form>
          <p class="note caveat">
            Your browser does the checking, but this page and these defaults come from the operator, so it
            is only as honest as the operator. For a check that needs no such trust, save the bundle and
            run <code>moorlog verify</code> against your own node.
          </p>
        </aside>
      </div>
    </section>`;
}

/** It complains only once the reader has finished typing. */
function Field({ name, label, onInput, onDone, ...input }) {
  const [flaw, setFlaw] = useState(null);
  const onChange = ({ target }) => {
    setFlaw(flawIn(name, target.value.trim()));
    onDone();
  };
  return html`
    <label>
      ${label}
      <input ...${input} spellcheck=${false} autocapitalize="off" aria-invalid=${Boolean(flaw)}
        onInput=${onInput} onChange=${onChange} onBlur=${onChange} />
    </label>
    <${Alert} problem=${flaw && { text: flaw, tone: "warning" }} />`;
}

function FilePicker() {
  const onChange = ({ target }) => {
    check(target.files);
    target.value = ""; // so that the same file can be chosen again
  };
  return html`
    <label id="drop">
      <input id="bundle-file" type="file" accept=".json,application/json" multiple onChange=${onChange} />
      <span><strong>Drop a proof bundle here</strong>, or choose a file. It stays in this browser.</span>
    </label>`;
}
