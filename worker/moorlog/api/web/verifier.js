// Verifying a bundle against the reader's own RPC node, step for step as `moorlog verify` does.

import { fromBase58 } from "./bytes.js";
import { ChainError } from "./chain.js";
import { hashLeaf } from "./leaf.js";
import { ProofError, checkConsistency, checkInclusion, directions } from "./tree.js";

/** `verdict` is "false", "pending" or "unknown". */
export class VerificationError extends Error {
  constructor(verdict, step, reason) {
    super(reason);
    Object.assign(this, { verdict, step });
  }
}

const isFalse = (step, reason) => new VerificationError("false", step, reason);
const isUnknown = (step, reason) => new VerificationError("unknown", step, reason);
const isSameTip = (one, other) => one.size === other.size && one.root === other.root;

/**
 * Returns only if the memory is anchored in this owner's log. `passed(step, found)` follows along.
 *
 * 1. The memory hashes to the leaf, which is the id that was asked about.
 * 2. The path, in the directions that index and count imply, leads to the batch's root.
 * 3. The owner's account belongs to the program, and agrees with the tip that the bundle claims.
 * 4. The batch is that tip, is linked to it, or was committed to that account.
 */
export async function verifyBundle(bundle, chain, owner, memoryId, passed = () => {}) {
  const address = await chain.addressOf(owner);
  checkNames(bundle, chain, owner);
  await checkLeaf(bundle, memoryId);
  passed(1, {});
  const { batch, path } = await checkPath(bundle);
  passed(2, { batch, path });
  let step = 3;
  try {
    const tip = await checkAccount(bundle, chain, address);
    const upgradeAuthority = await chain.upgradeAuthority();
    passed(3, { address, tip });
    step = 4;
    const link =
      (await linkToTip(bundle, batch, tip)) ??
      (await linkByTransaction(bundle, batch, chain, address));
    passed(4, { link });
    return { link, upgradeAuthority };
  } catch (error) {
    throw error instanceof ChainError ? isUnknown(step, error.message) : error;
  }
}

/** Part of step 3, taken first: a bundle for another account is false even while pending. */
function checkNames(bundle, chain, owner) {
  for (const [what, named, wanted] of [
    ["program", bundle.programId, chain.programId],
    ["registry", bundle.registry, chain.registry],
    ["owner", bundle.owner, owner],
  ]) {
    if (named !== wanted) throw isFalse(3, `the bundle names the ${what} ${named}, not ${wanted}`);
  }
}

async function checkLeaf({ memory, proof }, memoryId) {
  const leaf = await hashLeaf(memory).catch((error) => {
    throw isFalse(1, `the memory has no canonical form: ${error.message}`);
  });
  if (leaf !== proof.leaf) throw isFalse(1, `the memory hashes to ${leaf}, not to ${proof.leaf}`);
  if (memoryId && memoryId !== leaf) {
    throw isFalse(1, `the bundle is for memory ${leaf}, not for ${memoryId}`);
  }
}

async function checkPath({ proof, batchRoot: root, batchCount: size }) {
  if (!root || typeof size !== "number") {
    throw new VerificationError("pending", 2, "the memory is not anchored yet");
  }
  const { leaf, leafIndex, siblings } = proof;
  try {
    if (String(proof.directions) !== String(directions(leafIndex, size))) {
      throw new ProofError(`the directions are not those of leaf ${leafIndex} among ${size}`);
    }
    const batch = { size, root };
    return { batch, path: await checkInclusion(leaf, leafIndex, siblings, batch) };
  } catch (error) {
    throw error instanceof ProofError ? isFalse(2, error.message) : error;
  }
}

async function checkAccount({ genesisHash, onchainRoot, onchainCount }, chain, address) {
  const cluster = await chain.genesisHash();
  if (cluster !== genesisHash) {
    throw isFalse(3, `the bundle is for cluster ${genesisHash}, not ${cluster}`);
  }
  const account = await chain.account(address);
  if (!account) throw isUnknown(3, "the RPC node knows no log of this owner; it may lag");
  const tip = await chain.tipIn(account);
  if (!tip) throw isFalse(3, "the owner's account does not belong to the program");
  if (onchainCount === tip.size && onchainRoot !== tip.root) {
    throw isFalse(3, `at ${tip.size} leaves the chain has root ${tip.root}, not ${onchainRoot}`);
  }
  return tip;
}

async function linkToTip({ consistency }, batch, tip) {
  if (isSameTip(batch, tip)) return "tip";
  if (batch.size === tip.size) {
    throw isFalse(4, `at ${tip.size} leaves the chain has root ${tip.root}, not ${batch.root}`);
  }
  try {
    await checkConsistency(batch, tip, consistency ?? []);
    return "consistency";
  } catch (error) {
    if (error instanceof ProofError) return null; // the log may just have grown since
    throw error;
  }
}

async function linkByTransaction({ txSignature }, batch, chain, address) {
  if (!txSignature) {
    throw isUnknown(4, "nothing in the bundle links its batch to the tip; get a fresh one");
  }
  if (!fromBase58(txSignature, 64)) throw isFalse(4, "txSignature is not a signature");
  const landed = await chain.transaction(txSignature);
  if (!landed) {
    const reason = `the RPC node lags, or lacks the history: it has no transaction ${txSignature}`;
    throw isUnknown(4, reason);
  }
  const tips = await chain.tipsCommitted(landed, address);
  if (!tips.some((tip) => isSameTip(tip, batch))) {
    const outcome = landed.succeeded ? "did not commit this batch to this log" : "failed";
    throw isFalse(4, `transaction ${txSignature} ${outcome}`);
  }
  return "transaction";
}
