// Checking one bundle with the package's verifier, and wording its verdict.

import { call } from "./api.js";
import { FalseProofError, MAX_BUNDLE_BYTES, parseBundle, verifyInSteps } from "./moorlog.js";
import { API_URL, owner } from "./session.js";
import { trustOf } from "./trust.js";
import { explain, Problem, STALLED, shorten } from "./words.js";

const WHY_FALSE = [
  "This is not the memory that the proof was made for: its words or details were changed.",
  "The proof's hashes do not lead to the root that it claims.",
  "The proof does not fit the account on the chain.",
  "The chain does not vouch for this proof's root.",
];

/** For one of the reader's memories by its `id`, or a `file`. It throws only if there is no bundle. */
export async function examine({ id, file }, site, expectedOwner, signal) {
  const text = await (id ? fetchBundle(id, signal) : readFile(file));
  const bundle = parse(text);
  const trust = trustOf(site, expectedOwner || (id ? owner.value : bundle.owner), signal);
  const options = { memoryId: id, ledgerUrl: bundle.ledger ? API_URL : undefined, signal };
  const found = { text, bundle, passed: [] };
  try {
    found.verified = await verifyInSteps(bundle, trust, options, (step) => found.passed.push(step));
  } catch (error) {
    found.failure = error;
  }
  return found;
}

const fetchBundle = (id, signal) =>
  call((http) => http.askText(`/v1/memories/${id}/proof`), signal);

function readFile(file) {
  if (file.size > MAX_BUNDLE_BYTES) throw new Problem("This is too large to be a proof bundle.");
  return file
    .text()
    .catch(() => Promise.reject(new Problem("The file can't be read. Choose it again.")));
}

function parse(text) {
  try {
    return parseBundle(text);
  } catch (error) {
    const isTwice = error.message.includes("twice");
    const why = isTwice
      ? "It gives one field twice."
      : "A bundle is the file that Save bundle gives.";
    throw new Problem(`This is not a proof bundle for one memory. ${why}`);
  }
}

/**
 * `{state, title, reason}`, and `step` and `detail` if one of the four steps decided it.
 * With `mayPass`, the cause is a server or a node that may come round.
 */
export function verdictOf({ value, error }, { id }, expectedOwner) {
  if (error) {
    const { text: reason, tone, isOutage } = explain(error);
    if (tone === "damage") return { state: "false", title: "Damaged", reason };
    const title = error.status === 410 ? "Erased" : "Not checked";
    return { state: "unknown", title, reason, mayPass: isOutage || error.status === 429 };
  }
  if (!value) return { state: "busy", title: "Checking…" };
  const { failure } = value;
  if (!failure) return { state: "verified", title: "Verified" };
  const { step, mismatch, verdict: state = "unknown" } = failure;
  // Nothing that the reader chose is at fault if their own server names another owner.
  if (mismatch && (mismatch.what !== "owner" || expectedOwner)) return mismatched(mismatch);
  const detail = explain(failure).text;
  if (failure instanceof FalseProofError) {
    return { state, title: "False", reason: WHY_FALSE[step - 1], step, detail };
  }
  if (state !== "pending") return { state, title: "Unknown", reason: detail, step, mayPass: true };
  if (id && JSON.parse(value.text).stall) return { state, title: "Stalled", reason: STALLED, step };
  const reason = id
    ? "This memory is not anchored yet. It will be checked here as soon as it is."
    : "This file was saved before its memory was anchored, so it proves nothing. Ask for a new one.";
  return { state, title: "Pending", reason, step };
}

/** A proof for another place is not verified, but it may be true there. */
function mismatched({ what, named, trusted }) {
  const [theirs, yours] = [shorten(named ?? "none given"), shorten(trusted)];
  const field = what[0].toUpperCase() + what.slice(1);
  const reason =
    what === "cluster"
      ? "The RPC node is on another Solana cluster than this proof is for. Choose a node on the proof's cluster."
      : `This proof is for the ${what} ${theirs}, but the ${field} field says ${yours}.`;
  return { state: "unknown", title: `Not verified: another ${what}`, reason, mismatch: what };
}
