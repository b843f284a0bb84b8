// Steps 3 and 4 of verifying: whether the chain holds, or once held, a tip that a bundle claims.

import { fromBase58 } from "../bytes.ts";
import { type Program, tipOf, type UserCommit } from "../chain/program.ts";
import type { Landed, Rpc } from "../chain/rpc.ts";
import { ChainError, FalseProofError, UnknownError } from "../errors.ts";
import { isExtension, isSameTip, type Tip } from "../proof/tree.ts";
import { counted } from "../wording.ts";

export const NO_LOG = "the RPC node knows no log of this owner; it may lag";
const NEEDS_NO_HISTORY = {
  accounts:
    "A fresh bundle needs no history: ask the operator for one, and check it before the log grows",
  shared: "No history is needed with the ledger's address: that of any witness, or of the API",
};

/** A registry anchors each log in an account of its own, or all of them in one shared ledger. */
export type Kind = "accounts" | "shared";
/** How a batch is tied to the account on the chain. */
export type Link = "tip" | "consistency" | "transaction";

/** What the reader trusts. None of it comes from the server or from a bundle. */
export interface Trust {
  rpc: Rpc;
  program: Program;
  owner: string;
}

/** The finalized account that anchors a log: the ledger's if there is one, else the owner's. */
export interface Anchor {
  /** Null if the node knows no such registry. */
  kind: Kind | null;
  address: string;
  account: UserCommit | null;
  tip: Tip;
  /** Whether something that is not the program's account stands at the address. */
  isForeign: boolean;
}

/** That a commit once left the account at `tip`, and what is offered to show it. */
export interface Claim {
  kind: Kind;
  genesisHash: string | null;
  tip: Tip;
  txSignature: string | null;
  /** The account's tip when the claim was made, and the proof that it extends `tip`. */
  later: Tip | null;
  consistency: string[];
}

/** What the chain says of a claim in which nothing was found false. */
export interface Standing {
  claim: Claim;
  anchor: Anchor;
  /** Null if nothing links the claim to the account. */
  link: Link | null;
  existedBy: string;
  /** The fields that the node could neither confirm nor refute. */
  unchecked: string[];
  whyNoTransaction: string;
}

/** A node that can't be read leaves step 3 unknown. */
export const orUnknown = <T>(reading: Promise<T>): Promise<T> =>
  reading.catch((error) => {
    throw error instanceof ChainError ? new UnknownError(3, error.message) : error;
  });

export async function readAnchor({ rpc, program, owner }: Trust): Promise<Anchor> {
  const addresses = [program.registry, program.addressOf(owner), program.ledger] as const;
  const [registry, own, ledger] = await rpc.accounts(addresses);
  const isShared = program.asUserCommit(ledger) !== null;
  const [address, found] = isShared ? [addresses[2], ledger] : [addresses[1], own];
  const account = program.asUserCommit(found);
  const kind = isShared ? "shared" : program.isRegistry(registry) ? "accounts" : null;
  return { kind, address, account, tip: tipOf(account), isForeign: Boolean(found && !account) };
}

/** Step 3: the registry is of the claim's kind, and its account for this log agrees with it. */
export async function checkAccount(claim: Claim, trust: Trust): Promise<Anchor> {
  const cluster = await orUnknown(trust.rpc.genesisHash());
  if (cluster !== claim.genesisHash) {
    const [named, trusted] = [claim.genesisHash, cluster];
    const reason = `the proof is for cluster ${named}, not ${trusted}`;
    throw new FalseProofError(3, reason, { what: "cluster", named, trusted });
  }
  const anchor = await orUnknown(readAnchor(trust));
  if (!anchor.kind) throw new UnknownError(3, "the RPC node knows no such registry; it may lag");
  if (anchor.kind !== claim.kind) {
    const reason = {
      accounts: "the registry has an account for each owner, so no ledger's proof counts",
      shared: "the registry is a shared one, where only a proof through its ledger counts",
    };
    throw new FalseProofError(3, reason[anchor.kind]);
  }
  if (anchor.isForeign) {
    throw new FalseProofError(3, "the owner's account does not belong to the program");
  }
  if (!anchor.account) throw new UnknownError(3, NO_LOG);
  if (claim.later) checkSameRoot(3, anchor.tip, claim.later);
  return anchor;
}

/** Step 4. It throws if any link that is offered is false, even one that is not needed. */
export async function checkLinks(claim: Claim, anchor: Anchor, trust: Trust): Promise<Standing> {
  const [{ tip }, { later, consistency }] = [anchor, claim];
  checkSameRoot(4, tip, claim.tip);
  if (later) checkSameRoot(4, later, claim.tip);
  if (later && consistency.length && !isExtension(claim.tip, later, consistency)) {
    throw new FalseProofError(4, "`consistency` does not lead from the batch to `onchainRoot`");
  }
  const { commit, why = "" } = await checkTransaction(claim, anchor.address, trust);
  const blockTime = commit?.blockTime ?? null;

  const isExtended = isExtension(claim.tip, tip, consistency);
  let link: Link | null = null;
  if (isSameTip(claim.tip, tip)) link = "tip";
  else if (isExtended) link = "consistency";
  // An account that is behind the transaction can't lend it its time.
  else if (commit && (blockTime !== null || tip.size > claim.tip.size)) link = "transaction";

  const hasMoved = later !== null && !isSameTip(later, claim.tip);
  const unchecked = claim.txSignature && !commit ? ["txSignature"] : [];
  if (hasMoved && !isSameTip(later, tip)) unchecked.push("onchainRoot", "onchainCount");
  if (!isExtended && (consistency.length || hasMoved)) unchecked.push("consistency");
  const existedBy = asTime(blockTime ?? anchor.account?.unixTime);
  return { claim, anchor, link, existedBy, unchecked, whyNoTransaction: why };
}

/** Whether a consistency proof, from the claim's tip to the account's, is all that it lacks. */
export const needsProof = ({ link, claim, anchor }: Standing): boolean =>
  link === null && claim.tip.size < anchor.tip.size;

/** A proof that fails shows nothing, since whoever gave it may be the liar. */
export function withProof(standing: Standing, proof: string[]): Standing {
  const { claim, anchor, whyNoTransaction: why } = standing;
  if (isExtension(claim.tip, anchor.tip, proof)) return { ...standing, link: "consistency" };
  const whyNoTransaction = `the consistency proof that was fetched is no link, and ${why}`;
  return { ...standing, whyNoTransaction };
}

export function requireLink(standing: Standing): Link {
  const { link, claim, anchor, whyNoTransaction } = standing;
  if (link) return link;
  const reason = needsProof(standing)
    ? `${whyNoTransaction}. ${NEEDS_NO_HISTORY[claim.kind]}`
    : `the RPC node may lag: it counts only ${anchor.tip.size}`;
  throw new UnknownError(4, reason);
}

/** Two tips of one size must have one root. */
export function checkSameRoot(step: number, onchain: Tip, claimed: Tip): void {
  const { size, root } = onchain;
  if (size === claimed.size && root !== claimed.root) {
    const reason = `at ${counted(size, "leaf")} the chain has root ${root}, not ${claimed.root}`;
    throw new FalseProofError(step, reason);
  }
}

/** In RFC 3339, to the second. */
export function asTime(unixTime = Number.NaN): string {
  const text: string | null = new Date(1000 * unixTime).toJSON();
  if (text?.length !== 24) throw new UnknownError(3, "the RPC node garbled a time");
  return `${text.slice(0, 19)}Z`;
}

/** The transaction that committed the claim's tip; or if the node does not show it, why. */
async function checkTransaction(
  { txSignature, tip }: Claim,
  address: string,
  { rpc, program }: Trust,
): Promise<{ commit?: Landed; why?: string }> {
  if (txSignature === null) {
    return { why: "the proof names no transaction, and does not reach today's tip" };
  }
  if (!fromBase58(txSignature, 64)) throw new FalseProofError(4, "txSignature is not a signature");
  let landed: Landed | null;
  try {
    landed = await rpc.transaction(txSignature);
  } catch (error) {
    if (error instanceof ChainError) return { why: error.message };
    throw error;
  }
  if (!landed) {
    return { why: `the RPC node lags, or lacks the history: it has no transaction ${txSignature}` };
  }
  if (program.tipsCommitted(landed, address).some((each) => isSameTip(each, tip))) {
    return { commit: landed };
  }
  const outcome = landed.succeeded ? "did not commit this batch to this log" : "failed";
  throw new FalseProofError(4, `transaction ${txSignature} ${outcome}`);
}
