// The Merkle tree of RFC 9162, section 2.1.

import { fromHex, sha256 } from "../bytes.ts";
import { FalseProofError } from "../errors.ts";
import { counted } from "../wording.ts";

/** A log's length, and its root at that length. */
export interface Tip {
  size: number;
  root: string;
}

/** The leaves `[start, end)`. */
export interface Span {
  start: number;
  end: number;
}

/** One step up from a leaf: the sibling, where it stands, and the node that the two make. */
export interface Climb {
  sibling: string;
  span: Span;
  isLeft: boolean;
  node: string;
}

export class ProofError extends Error {}

export const EMPTY_TIP: Tip = { size: 0, root: sha256() };

export const isSameTip = (one: Tip, other: Tip) =>
  one.size === other.size && one.root === other.root;

const hashNode = (left: string, right: string) => sha256(fromHex(`01${left}${right}`));

/** Runs a check, and gives its `ProofError` as the verdict "false". */
export function orFalse<T>(step: number, check: () => T, context = ""): T {
  try {
    return check();
  } catch (error) {
    throw error instanceof ProofError ? new FalseProofError(step, context + error.message) : error;
  }
}

/** The complete subtrees of a log: its root in O(log n) space, however long it grows. */
export class Frontier {
  size = 0;
  #hashes: string[] = [];

  append(leaf: string): void {
    let merged = 0;
    for (let rest = this.size; rest % 2; rest = (rest - 1) / 2) merged += 1;
    const lefts = this.#hashes.splice(this.#hashes.length - merged);
    this.#hashes.push(lefts.reduceRight((right, left) => hashNode(left, right), leaf));
    this.size += 1;
  }

  get root(): string {
    if (!this.size) return EMPTY_TIP.root;
    return this.#hashes.reduceRight((right, left) => hashNode(left, right));
  }
}

/** Walks from the root towards a leaf, or to the first node on the way that ends at `stopAt`. */
function descend(index: number, size: number, stopAt?: number) {
  if (!(0 <= index && index < size && Number.isSafeInteger(size))) {
    throw new ProofError(`a log of ${counted(size, "leaf")} has no leaf ${index}`);
  }
  let [start, end] = [0, size];
  const spans: Span[] = [];
  while (end - start > 1 && end !== stopAt) {
    let width = 1;
    while (2 * width < end - start) width *= 2;
    const middle = start + width;
    spans.unshift(index < middle ? { start: middle, end } : { start, end: middle });
    [start, end] = index < middle ? [start, middle] : [middle, end];
  }
  return { reached: { start, end }, spans };
}

/** For each sibling in an inclusion proof, whether it stands on the left. */
export const directions = (index: number, size: number): boolean[] =>
  descend(index, size).spans.map(({ start }) => start < index);

export function checkInclusion(leaf: string, index: number, siblings: string[], tip: Tip): Climb[] {
  let node = checkHash(leaf);
  const path = pair(siblings, descend(index, tip.size).spans).map(({ sibling, span }) => {
    const isLeft = span.start < index;
    node = isLeft ? hashNode(sibling, node) : hashNode(node, sibling);
    return { sibling, span, isLeft, node };
  });
  checkRoot("the path", node, tip.root);
  return path;
}

export function checkConsistency(old: Tip, grown: Tip, proof: string[]): void {
  const { reached, spans } = descend(old.size - 1, grown.size, old.size);
  // A node that starts at 0 is the old root, which the verifier has already.
  const [first, ...siblings] = reached.start ? proof : [old.root, ...proof];
  if (first === undefined) throw new ProofError("the proof is empty");
  let [oldNode, newNode] = [reached.start ? checkHash(first) : first, first];
  for (const { sibling, span } of pair(siblings, spans)) {
    if (span.start < old.size) {
      [oldNode, newNode] = [hashNode(sibling, oldNode), hashNode(sibling, newNode)];
    } else {
      newNode = hashNode(newNode, sibling);
    }
  }
  checkRoot(`at ${counted(old.size, "leaf")} the proof`, oldNode, old.root);
  checkRoot(`at ${counted(grown.size, "leaf")} the proof`, newNode, grown.root);
}

export function isExtension(old: Tip, grown: Tip, proof: string[]): boolean {
  try {
    checkConsistency(old, grown, proof);
    return true;
  } catch (error) {
    if (error instanceof ProofError) return false;
    throw error;
  }
}

/** Each hash of a proof, with the span that it stands for. */
function pair(siblings: string[], spans: Span[]) {
  if (siblings.length !== spans.length) {
    throw new ProofError(
      `the proof has ${counted(siblings.length, "sibling")}, wanted ${spans.length}`,
    );
  }
  return spans.map((span, at) => ({ span, sibling: checkHash(siblings[at]) }));
}

function checkHash(hash: string | undefined): string {
  if (hash?.length === 64) return hash;
  throw new ProofError("the proof holds a hash that is not 32 bytes long");
}

export function checkRoot(what: string, got: string, wanted: string): void {
  if (got !== wanted) throw new ProofError(`${what} leads to root ${got}, wanted ${wanted}`);
}
