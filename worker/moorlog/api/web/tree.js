// The Merkle tree of RFC 9162, section 2.1. A tip is {size, root}; a span is {start, end}.

import { fromHex, sha256 } from "./bytes.js";

export class ProofError extends Error {}

const hashNode = (left, right) => sha256([1], fromHex(left), fromHex(right));

/** The complete subtrees of a log: its root in O(log n) space, however long it grows. */
export class Frontier {
  size = 0;
  #hashes = [];

  async append(leaf) {
    let node = leaf;
    for (let rest = this.size; rest % 2; rest = (rest - 1) / 2) {
      node = await hashNode(this.#hashes.pop(), node);
    }
    this.#hashes.push(node);
    this.size += 1;
  }

  async root() {
    let [node, ...lefts] = this.#hashes.toReversed();
    for (const left of lefts) node = await hashNode(left, node);
    return node ?? sha256();
  }
}

/** Walks from the root towards a leaf, or to the first node on the way that ends at `stopAt`. */
function descend(index, size, stopAt) {
  if (!(0 <= index && index < size && Number.isSafeInteger(size))) {
    throw new ProofError(`a log of ${size} leaves has no leaf ${index}`);
  }
  let [start, end] = [0, size];
  const siblings = [];
  while (end - start > 1 && end !== stopAt) {
    let width = 1;
    while (2 * width < end - start) width *= 2;
    const middle = start + width;
    siblings.unshift(index < middle ? { start: middle, end } : { start, end: middle });
    [start, end] = index < middle ? [start, middle] : [middle, end];
  }
  return { reached: { start, end }, siblings };
}

/** For each sibling in an inclusion proof, whether it stands on the left. */
export const directions = (index, size) =>
  descend(index, size).siblings.map(({ start }) => start < index);

/** Returns the climb: each sibling with its span and side, and the node that it makes. */
export async function checkInclusion(leaf, index, siblings, tip) {
  const spans = descend(index, tip.size).siblings;
  checkShape([leaf, ...siblings], spans.length + 1);
  const path = [];
  let node = leaf;
  for (const [at, span] of spans.entries()) {
    const [sibling, isLeft] = [siblings[at], span.start < index];
    node = await (isLeft ? hashNode(sibling, node) : hashNode(node, sibling));
    path.push({ sibling, span, isLeft, node });
  }
  checkRoot("the path", node, tip.root);
  return path;
}

export async function checkConsistency(old, grown, proof) {
  const { reached, siblings } = descend(old.size - 1, grown.size, old.size);
  // A node that starts at 0 is the old root, which the verifier has already.
  const hashes = reached.start ? proof : [old.root, ...proof];
  checkShape(proof, siblings.length + (reached.start ? 1 : 0));
  let [oldNode, newNode] = [hashes[0], hashes[0]];
  for (const [at, span] of siblings.entries()) {
    const sibling = hashes[at + 1];
    if (span.start < old.size) {
      [oldNode, newNode] = [await hashNode(sibling, oldNode), await hashNode(sibling, newNode)];
    } else {
      newNode = await hashNode(newNode, sibling);
    }
  }
  checkRoot(`at ${old.size} leaves the proof`, oldNode, old.root);
  checkRoot(`at ${grown.size} leaves the proof`, newNode, grown.root);
}

function checkShape(hashes, wanted) {
  if (hashes.length !== wanted) {
    throw new ProofError(`the proof has ${hashes.length} hashes, wanted ${wanted}`);
  }
  if (hashes.some((hash) => hash.length !== 64)) {
    throw new ProofError("the proof holds a hash that is not 32 bytes long");
  }
}

function checkRoot(what, got, wanted) {
  if (got !== wanted) throw new ProofError(`${what} leads to root ${got}, wanted ${wanted}`);
}
