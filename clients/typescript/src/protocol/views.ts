// The API's answers: their types for callers, and the shapes that the SDK holds the server to.

import * as v from "valibot";
import type { Metadata, Shape } from "../json.ts";
import { count, hash, hashes, matching, metadata, nullable, salt } from "../json.ts";
import type { TipProof } from "../proof/ledger.ts";

export interface Receipt {
  /** The memory's hash, which is also its leaf. */
  id: string;
  leafHash: string;
  leafIndex: number;
  salt: string;
  /** As it is stored, so with Moorlog's own member. */
  metadata: Metadata;
}

/** The receipt of a memory that the server worded: an ingested fact, or an erasure record. */
export interface Fact extends Receipt {
  content: string;
}

interface Standing {
  batchId: string | null;
  anchored: boolean;
  /** In RFC 3339, by the server's clock. */
  createdAt: string;
  /** The first memory that replaced this one, by its id or by its key. */
  supersededBy: string | null;
}

/** A memory that has not been erased. */
export interface MemoryView extends Fact, Standing {
  erasedBy: null;
}

/** What is left of an erased memory: its leaf, and the id of the erasure record. */
export interface ErasedMemory extends Standing {
  id: string;
  leafHash: string;
  leafIndex: number;
  content: null;
  metadata: null;
  salt: null;
  erasedBy: string;
}

/** A place in a log. `erasedBy` tells the two kinds apart. */
export type Entry = MemoryView | ErasedMemory;

export interface Hit extends MemoryView {
  score: number;
  /** The part that matched, in a ranked hit of over 1,000 characters. */
  excerpt: string | null;
}

/** One of a tenant's users. */
export interface UserView {
  name: string;
  owner: string;
  memoryCount: number;
}

export interface UserToken {
  token: string;
  owner: string;
  expiresAt: string;
}

const next = v.nullable(v.string());
const hex = v.nullable(matching(/^(?:[0-9a-f]{2}){0,1024}$/));
const leaf = { id: hash, leafHash: hash, leafIndex: count };
const whole = { ...leaf, content: v.string(), metadata, salt };
const standing = {
  batchId: v.nullable(v.string()),
  anchored: v.boolean(),
  createdAt: v.pipe(
    v.string(),
    v.check((text) => !Number.isNaN(Date.parse(text))),
  ),
  supersededBy: nullable(hash),
};
const view = { ...whole, ...standing, erasedBy: nullable(v.null()) };

export const receipt: Shape<Receipt> = v.object({ ...leaf, salt, metadata });
export const receipts = v.object({ receipts: v.array(receipt) });
export const fact: Shape<Fact> = v.object(whole);
export const facts = v.object({ receipts: v.array(fact) });
export const memoryView: Shape<MemoryView> = v.object(view);

/** An entry before it is known to be either whole or erased. */
export const listed = v.object({
  ...leaf,
  content: v.nullable(v.string()),
  metadata: v.nullable(metadata),
  salt: v.nullable(salt),
  ...standing,
  erasedBy: nullable(hash),
});
export type Listed = v.InferOutput<typeof listed>;
export const memoryPage = v.object({ memories: v.array(listed), next });

export const hitPage = v.object({
  hits: v.array(v.object({ ...view, score: v.number(), excerpt: nullable(v.string()) })),
  next,
  // How many memories ranked recall could match only by their words, until they are embedded.
  unembedded: v.optional(count, 0),
});

export const userPage = v.object({
  users: v.array(v.object({ name: v.string(), owner: v.string(), memoryCount: count })),
  next,
});
export const userToken: Shape<UserToken> = v.object({
  token: v.string(),
  owner: v.string(),
  expiresAt: v.string(),
});

export const challenge = v.object({ message: v.string() });
export const stallReport = v.object({ stall: nullable(v.string()) });
export const consistency = v.object({ proof: hashes });
export const tipProof: Shape<TipProof> = v.object({
  ledgerSize: count,
  ledgerRoot: hash,
  head: hex,
  headSiblings: hashes,
  mapSiblings: hashes,
  endsIn: hex,
});
