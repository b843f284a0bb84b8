// The calls that write. Each receipt is checked against what was sent.

import { randomHex } from "../bytes.ts";
import { ApiError, FalseProofError, InputError } from "../errors.ts";
import { isObject, type Shape } from "../json.ts";
import { checkOptions } from "../options.ts";
import { leafOf } from "../proof/bundle.ts";
import { erasureOf, MAX_ERASED_IDS } from "../proof/erasure.ts";
import { canonical } from "../proof/leaf.ts";
import type { Draft, Fields, NewMemory, Time } from "../protocol/fields.ts";
import { draft, FIELDS, ifGiven, placeOf, writeTime } from "../protocol/fields.ts";
import { type Message, usersWords } from "../protocol/prompts.ts";
import type { Fact, Receipt } from "../protocol/views.ts";
import * as views from "../protocol/views.ts";
import type { Http } from "./http.ts";
import { checkId, get, pathOf, rehashed } from "./reading.ts";

const MAX_BATCH = 1_000;

export interface WriteOptions {
  /** A write that is repeated with the same key is stored once. By default, a random one. */
  idempotencyKey?: string | undefined;
}

export interface RememberOptions extends Fields, WriteOptions {}

export interface IngestOptions extends WriteOptions {
  /** When it was said. A string keeps its zone, which decides what day it was; a `Date` is UTC. */
  occurredAt?: Time | undefined;
}

export interface EraseOptions {
  /** Throws an `ErasedError` if another call has erased one of them. */
  exclusive?: boolean | undefined;
}

export async function remember(http: Http, content: string, options: RememberOptions) {
  checkOptions(options, [...FIELDS, "idempotencyKey"]);
  const { idempotencyKey, ...fields } = options;
  const sent = draft({ content, ...fields });
  const receipt = await write(http, views.receipt, "/v1/memories", sent.body, { idempotencyKey });
  return checkReceipt(receipt, sent);
}

export async function rememberMany(
  http: Http,
  memories: readonly (string | NewMemory)[],
  options: WriteOptions,
): Promise<Receipt[]> {
  if (!(Array.isArray(memories) && memories.length > 0 && memories.length <= MAX_BATCH)) {
    throw new InputError("rememberMany takes a list of 1 to 1,000 memories");
  }
  const drafts = Array.from(memories, (memory, place) => {
    try {
      return draft(isObject(memory) ? (memory as unknown as NewMemory) : { content: memory });
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      throw new InputError(`memories[${place}]: ${error.message}`);
    }
  });
  const body = { memories: drafts.map((each) => each.body) };
  const { receipts } = await write(http, views.receipts, "/v1/memories/batch", body, options);
  const first = receipts[0]?.leafIndex ?? 0;
  return drafts.map((sent, place) => {
    const receipt = receipts[place];
    if (receipts.length !== drafts.length || receipt?.leafIndex !== first + place) {
      throw new FalseProofError(1, "the receipts are not one for each memory, in order");
    }
    return checkReceipt(receipt, sent);
  });
}

export async function ingest(http: Http, messages: readonly Message[], options: IngestOptions) {
  checkOptions(options, ["occurredAt", "idempotencyKey"]);
  const { occurredAt, idempotencyKey } = options;
  const inUtc = ifGiven(occurredAt, (it) => writeTime("occurredAt", it));
  const body = {
    // The server uses only the user's words, so it is sent nothing else.
    messages: usersWords(messages).map((content) => ({ role: "user", content })),
    occurredAt: typeof occurredAt === "string" ? occurredAt : inUtc,
  };
  const { receipts } = await write(http, views.facts, "/v1/ingest", body, { idempotencyKey });
  return receipts.map(rehashed);
}

export async function reinstate(http: Http, id: string): Promise<Fact> {
  const original = await get(http, id);
  const copy = rehashed(await http.ask(views.fact, `${pathOf(id)}/reinstate`, {}));
  const gist = ({ content, metadata }: Fact) =>
    canonical([content, { ...metadata, moorlog: placeOf(metadata), supersedes: null }]);
  if (gist(copy) === gist(original)) return copy;
  throw new FalseProofError(1, "the receipt is not for a copy of that memory");
}

export async function erase(
  http: Http,
  given: string | readonly string[],
  options: EraseOptions = {},
): Promise<Fact> {
  checkOptions(options, ["exclusive"]);
  const ids = [...new Set([given].flat().map(checkId))].sort();
  if (!ids.length || ids.length > MAX_ERASED_IDS) {
    throw new InputError("erase takes 1 to 1,000 ids");
  }
  const record = rehashed(await write(http, views.fact, "/v1/erase", { ids, ...options }, {}));
  const erasure = erasureOf(record.metadata);
  // If an earlier `eraseAll` took them, its record lists no ids.
  if (erasure && (erasure.before !== null || ids.every((id) => erasure.ids.has(id)))) return record;
  throw new FalseProofError(1, "the receipt is not for a record that erases these memories");
}

/** The idempotency key keeps a late retry from erasing what was written after the first try. */
export async function eraseAll(http: Http, options: WriteOptions): Promise<Fact> {
  const record = rehashed(await write(http, views.fact, "/v1/erase", { all: true }, options));
  if (erasureOf(record.metadata)?.before === record.leafIndex) return record;
  throw new FalseProofError(1, "the receipt is not for a record that erases all before it");
}

/** Every write has an idempotency key. An error carries it, so that the caller can retry. */
async function write<T>(
  http: Http,
  shape: Shape<T>,
  path: string,
  body: object,
  options: WriteOptions,
): Promise<T> {
  checkOptions(options, ["idempotencyKey"]);
  const key = options.idempotencyKey ?? randomHex();
  try {
    return await http.ask(shape, path, body, key);
  } catch (error) {
    if (error instanceof ApiError) error.idempotencyKey = key;
    throw error;
  }
}

/** The draft was built here, so this also catches a server that adds to the metadata. */
function checkReceipt(receipt: Receipt, { body: { content }, stored }: Draft): Receipt {
  const leaves = [stored, receipt.metadata].map((metadata) =>
    leafOf({ content, metadata, salt: receipt.salt }),
  );
  if ([...leaves, receipt.leafHash].every((leaf) => leaf === receipt.id)) return receipt;
  throw new FalseProofError(1, "the receipt is not for the memory that was sent");
}
