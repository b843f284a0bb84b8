// The proof bundle, and the two steps of verifying it that need no chain.

import * as v from "valibot";
import { FalseProofError, InputError, PendingError } from "../errors.ts";
import * as json from "../json.ts";
import { count, hash, hashes, nullable } from "../json.ts";
import { hashLeaf, type Memory } from "./leaf.ts";
import { encodeCheckpoint, hashEntry } from "./ledger.ts";
import { type Climb, checkInclusion, directions, orFalse, type Tip } from "./tree.ts";

export const MAX_BUNDLE_BYTES = 16 * 1024 * 1024;

/** One memory, and the hashes that tie it to the chain. `JSON.stringify` saves it. */
export interface Bundle {
  /** 2 in a shared registry. */
  version: 1 | 2;
  genesisHash: string | null;
  programId: string;
  registry: string;
  owner: string;
  memory: Memory;
  proof: { leaf: string; leafIndex: number; siblings: string[]; directions: boolean[] };
  /** Null while the memory is pending. */
  batchRoot: string | null;
  batchCount: number | null;
  /** Only in version 2, where the four members below speak of the ledger's account. */
  ledger?: { index: number; size: number; root: string; siblings: string[] } | null | undefined;
  txSignature: string | null;
  onchainRoot: string | null;
  onchainCount: number | null;
  consistency: string[] | null;
}

const base58 = json.matching(/^[1-9A-HJ-NP-Za-km-z]{32,88}$/);
const shape: json.Shape<Bundle> = v.object({
  version: v.picklist([1, 2]),
  genesisHash: v.nullable(base58),
  programId: base58,
  registry: base58,
  owner: base58,
  // A further member would be shown with the memory, but not be covered by its leaf.
  memory: v.strictObject({ content: v.string(), metadata: json.metadata, salt: json.salt }),
  proof: v.object({
    leaf: hash,
    leafIndex: count,
    siblings: hashes,
    directions: v.array(v.boolean()),
  }),
  batchRoot: nullable(hash),
  batchCount: nullable(count),
  ledger: v.nullish(v.object({ index: count, size: count, root: hash, siblings: hashes })),
  txSignature: nullable(base58),
  onchainRoot: nullable(hash),
  onchainCount: nullable(count),
  consistency: nullable(hashes),
});

/** Takes a bundle's text, or the value that it parses to. Only in text can a repeated key show. */
export function parseBundle(given: unknown): Bundle {
  try {
    if (ArrayBuffer.isView(given)) throw new InputError("these are bytes: read the file as UTF-8");
    const isText = typeof given === "string";
    if (isText && given.length > MAX_BUNDLE_BYTES) throw new InputError("it is over 16 MiB");
    if (isText && !given.trim()) throw new InputError("it is empty");
    if (isText && !/^\s*\{/.test(given))
      throw new InputError("it must start with {, and no other text");
    const bundle = json.conform(
      shape,
      isText ? json.parseJson(given.replace(/^\ufeff/, "")) : given,
    );
    if ((bundle.version === 1) === (bundle.ledger === undefined)) return bundle;
    throw new InputError("version 2 has the member `ledger`, and version 1 does not");
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(`not a proof bundle: ${error.message}`);
  }
}

/** The leaf of a memory from someone else. One that has none is false. */
export function leafOf(memory: Memory): string {
  try {
    return hashLeaf(memory);
  } catch (error) {
    throw error instanceof InputError ? new FalseProofError(1, error.message) : error;
  }
}

/** Step 1: the memory hashes to the leaf, which is the id that was asked about. */
export function checkLeaf({ memory, proof }: Bundle, memoryId?: string): void {
  const leaf = leafOf(memory);
  if (leaf !== proof.leaf) {
    throw new FalseProofError(1, `the memory hashes to ${leaf}, not to ${proof.leaf}`);
  }
  if (memoryId !== undefined && memoryId !== leaf) {
    throw new FalseProofError(1, `the bundle is for memory ${leaf}, not for ${memoryId}`);
  }
}

/** Step 2: the path leads from the leaf to the batch's root. */
export function checkPath(bundle: Bundle): { batch: Tip; path: Climb[] } {
  const { proof, batchRoot: root, batchCount: size } = bundle;
  if (root === null || size === null) throw new PendingError(2, "the memory is not anchored yet");
  const [{ leaf, leafIndex, siblings }, batch] = [proof, { size, root }];
  return orFalse(2, () => {
    if (`${proof.directions}` === `${directions(leafIndex, size)}`) {
      return { batch, path: checkInclusion(leaf, leafIndex, siblings, batch) };
    }
    throw new FalseProofError(2, `the directions are not those of leaf ${leafIndex} among ${size}`);
  });
}

/** The leaf of a batch's checkpoint, and its path to a tip of the ledger. */
export interface InLedger {
  checkpoint: string;
  path: Climb[];
  tip: Tip;
}

/** Step 2 goes on in version 2: the batch is in the ledger. */
export function checkCheckpoint({ ledger }: Bundle, tag: string, batch: Tip): InLedger {
  if (!ledger) throw new FalseProofError(2, "the bundle has no path from its batch to the ledger");
  const { index, siblings, ...tip } = ledger;
  const checkpoint = hashEntry(encodeCheckpoint(tag, batch));
  const climb = () => checkInclusion(checkpoint, index, siblings, tip);
  return { checkpoint, path: orFalse(2, climb, "in the ledger, "), tip };
}
