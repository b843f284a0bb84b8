// Verifying one of the reader's memories, or a bundle file, and showing each step.

import { API_URL, request } from "./api.js";
import { $, counted, el, memories, sentence, short, time } from "./dom.js";
import { MAX_BUNDLE_BYTES, VerificationError, parseBundle, verifyInSteps } from "./moorlog.js";
import { drawPath } from "./path-drawing.js";
import { progress } from "./progress.js";
import { readersTrust } from "./trust.js";

const STEPS = [
  "The memory hashes to its leaf",
  "The path leads to the batch's root",
  "The program owns the account",
  "The chain vouches for that root",
];
const LINKS = {
  tip: "It is the very root that the account holds.",
  consistency: "A consistency proof links it to the account's root.",
  transaction: "A finalized transaction committed it to this account.",
};
const NOT_CURRENT =
  "A bundle can't show that the memory is still current: a later one may have superseded or " +
  "erased it.";

// Gives {text, memoryId?, owner?} for the bundle on show.
let load = null;

export function startVerify() {
  $("trust").onsubmit = (event) => {
    event.preventDefault();
    if (load) verify(load);
  };
  $("bundle-file").onchange = ({ target }) => {
    verifyFile(target.files[0]);
    target.value = ""; // so that the same file can be chosen again
  };
  const holdsFile = ({ dataTransfer }) => dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => holdsFile(event) && event.preventDefault());
  addEventListener("drop", (event) => {
    if (!holdsFile(event)) return;
    event.preventDefault();
    verifyFile(event.dataTransfer.files[0]);
  });
}

export function verifyMemory(memoryId) {
  verify(async () => {
    const text = await (await request(`v1/memories/${memoryId}/proof`)).text();
    return { text, memoryId, owner: progress.owner };
  });
}

function verifyFile(file) {
  if (!file) return;
  location.hash = "verify";
  verify(async () => {
    if (file.size > MAX_BUNDLE_BYTES) throw new Error("not a proof bundle: it is over 16 MiB");
    return { text: await file.text() };
  });
}

/** Each run draws into a card of its own, so a slow one can't write over a later one's answer. */
async function verify(source) {
  load = source;
  const verdict = el("h2.verdict", { role: "status" }, "Checking…");
  const card = el("article.card.result", verdict);
  $("result").replaceChildren(card);
  $("again").disabled = false;
  const conclude = (state, text) => {
    verdict.dataset.state = state;
    verdict.textContent = text;
  };
  try {
    await check(await source(), card);
    conclude("verified", "Verified");
  } catch (error) {
    const { verdict: state = "unknown", reason = error.message } = error;
    const isVerdict = error instanceof VerificationError;
    conclude(state, isVerdict ? sentence(state).slice(0, -1) : "Not checked");
    verdict.after(el("p.reason", sentence(reason)));
    card.querySelectorAll(".steps > li")[error.step - 1]?.classList.add(state);
  }
}

async function check({ text, memoryId, owner: known }, card) {
  const bundle = parseBundle(text);
  const { memory, proof } = bundle;
  const owner = $("owner").value.trim() || known || bundle.owner;
  const steps = STEPS.map((title) => el("li", el("p", title)));
  const columns = el("div.evidence", el("ol.steps", ...steps));
  const labels = JSON.stringify(memory.metadata);
  card.append(
    el("blockquote.text", { dir: "auto" }, memory.content),
    el(
      "p.details",
      el("span", `#${proof.leafIndex} in the log of `, el("code", owner)),
      labels !== "{}" && el("code", labels),
      el("span.actions", el("button.link", { onclick: () => save(text, proof) }, "Save bundle")),
    ),
    columns,
  );
  const onPassed = (found) => {
    steps[found.step - 1].classList.add("passed");
    steps[found.step - 1].append(el("p.note", ...describe(found, bundle)));
    if (found.path) columns.append(drawPath(proof, found.batch, found.path));
  };
  const options = { memoryId, ledgerUrl: bundle.ledger ? API_URL : undefined };
  const verified = await verifyInSteps(bundle, readersTrust(owner), options, onPassed);
  const { link, existedBy, unchecked, upgradeAuthority } = verified;
  onPassed({ step: 4, link });
  const when = time(existedBy, "long");
  columns.before(el("p.existed", "It existed by ", when, ", on the chain's word."));
  const note = (...parts) => card.append(el("p.note", ...parts));
  note(NOT_CURRENT);
  if (unchecked.length) note(`Could not be checked, and not relied on: ${unchecked.join(", ")}.`);
  if (upgradeAuthority) note(short(upgradeAuthority), " can still upgrade the program.");
}

function describe({ step, batch, path, anchor, link }, { proof, ledger }) {
  if (step === 1) return ["SHA-256 gives ", short(proof.leaf), "."];
  if (step === 2) {
    const toBatch = [counted(path.length, "hash", "hashes"), " to ", short(batch.root)];
    if (!ledger) return [...toBatch, "."];
    return [...toBatch, `, and ${ledger.siblings.length} more to the ledger's root.`];
  }
  if (step === 4) return [LINKS[link]];
  const [address, { size }] = [short(anchor.address), anchor.tip];
  if (!ledger) return [address, ` counts ${memories(size)}.`];
  return ["The shared ledger ", address, ` counts ${counted(size, "entry", "entries")}.`];
}

function save(text, { leafIndex }) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  el("a", { href, download: `memory-${leafIndex}.json` }).click();
  URL.revokeObjectURL(href);
}
