// Putting numbers and failures into a reader's words. The server's own are for programmers.

import { ApiError, ChainError, InputError, VerificationError } from "./moorlog.js";

export const number = (count) => count.toLocaleString("en");
export const counted = (count, one, many) => `${number(count)} ${count === 1 ? one : many}`;
export const memories = (count) => counted(count, "memory", "memories");
export const span = (start, end) => (end - start > 1 ? `#${start}–${end - 1}` : `#${start}`);
export const shorten = (hash) => `${hash.slice(0, 6)}…${hash.slice(-4)}`;
/** Words that come back into a box go below any that are there. */
export const joined = (typed, returned) => (typed ? `${typed}\n${returned}` : returned);

/** A failure that is in a reader's words already. */
export class Problem extends Error {
  constructor(text, details) {
    super(text);
    this.details = details;
  }
}

export const STALLED = "Anchoring has stopped for this log, until the operator mends it.";

const BY_MODEL = {
  refusal: "The model declined to answer.",
  length: "The model ran out of room. A shorter message or a new conversation may help.",
  content_filter: "The model's content filter stopped it.",
  timeout: "The model took too long.",
  model_error: "The model failed, or is unavailable.",
};
const BY_CODE = {
  ...BY_MODEL,
  cannot_erase: "This API key may not erase. Sign in with a wallet, or with a key that may.",
  needs_reencryption: "This memory can't be erased until the operator upgrades how it is stored.",
  over_quota: "The log is full. Erase something, or ask the operator for more room.",
  suspended: "The operator has suspended this account.",
};
const BY_STATUS = {
  401: "The server does not accept that: it is wrong, expired or revoked.",
  403: "The server does not allow that. The operator can say why.",
  404: "There is no such memory in your log.",
  410: "That memory was erased.",
  413: "That is too long for the server. A shorter message or a new conversation may help.",
  424: "The model gave no usable answer.",
  429: "That was too many requests. Wait a moment, and try again.",
  503: "The server can't do that just now. Try again in a moment.",
};
// How the verifier and the server name things, and how a reader would.
const TERMS = [
  [/ \(HTTP \d+\)$/, ""],
  [/`/g, ""],
  [/\b[0-9a-f]{64}\b|\b[1-9A-HJ-NP-Za-km-z]{64,}\b/g, shorten],
  [/\btxSignature\b/g, "the transaction's signature"],
  [/\bonchainRoot\b/g, "the later root"],
  [/\bonchainCount\b/g, "the later count"],
  [/\bconsistency\b(?! proof)/g, "the consistency proof"],
  [/\brpcUrl\b/g, "the RPC node"],
  [/\bget[A-Z]\w+ answer/g, "answer"],
  [/\bget[A-Z]\w+( \(\S+\))?/g, "a request"],
  [/^content must be .*/, "a memory can hold up to 1 MiB of text"],
];

export const plainly = (text) => TERMS.reduce((it, [term, words]) => it.replace(term, words), text);
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

/** For the code in a reply's last event. */
export const failedReply = (code) =>
  code === "damaged"
    ? new Problem(damage(null), { tone: "damage" })
    : new Problem(BY_MODEL[code] ?? "The server could not finish the reply.");

const damage = (index) =>
  `${index === null ? "Something stored" : `Memory #${index}`} is damaged in the database. Tell the operator.`;

/**
 * `{text, tone, isOutage}`. The tone is `damage` only if something stored is not what was written.
 * An outage may pass by itself, and leaves it open whether the request was carried out.
 */
export function explain(error) {
  if (error instanceof Problem) return { text: error.message, tone: "warning", ...error.details };
  if (error.code === "damaged") return { text: damage(error.leafIndex), tone: "damage" };
  const tone = error.verdict === "false" ? "damage" : "warning";
  return { text: textOf(error), tone, isOutage: error.status === null || error.status >= 500 };
}

function textOf(error) {
  if (error instanceof ApiError) {
    if (error.status === null) return "The server did not answer.";
    if (error.status === 400) return sentence(plainly(error.message));
    return BY_CODE[error.code] ?? BY_STATUS[error.status] ?? "The server failed.";
  }
  if (error instanceof VerificationError) return sentence(plainly(error.reason));
  if (error instanceof InputError || error instanceof ChainError) {
    return sentence(plainly(error.message));
  }
  return "That did not work.";
}
