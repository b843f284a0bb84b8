// Verifying a bundle against the reader's own RPC node. Nothing here trusts Moorlog's server.

import { parseKey } from "../bytes.ts";
import { PROGRAM_ID, Program, type UserCommit } from "../chain/program.ts";
import { Rpc } from "../chain/rpc.ts";
import { ApiError, FalseProofError, InputError, UnknownError } from "../errors.ts";
import { checkOptions, parseUrl, setting } from "../options.ts";
import {
  type Bundle,
  checkCheckpoint,
  checkLeaf,
  checkPath,
  type InLedger,
  parseBundle,
} from "../proof/bundle.ts";
import { tagOf } from "../proof/ledger.ts";
import type { Climb, Tip } from "../proof/tree.ts";
import * as views from "../protocol/views.ts";
import type { Anchor, Claim, Link, Standing, Trust } from "./anchors.ts";
import * as anchors from "./anchors.ts";
import { Http, Server } from "./http.ts";

export interface ChainOptions {
  /** A Solana node that you trust. */
  rpcUrl: string;
  /** By default MOORLOG_PROGRAM_ID, or else the id of the program that ships with Moorlog. */
  programId?: string | undefined;
  /** The operator's account in the program. By default MOORLOG_REGISTRY. */
  registry?: string | undefined;
  /** Whose log it must be. */
  owner: string;
  signal?: AbortSignal | undefined;
}

export interface VerifyOptions extends ChainOptions {
  /** The memory that the bundle must be for. */
  memoryId?: string | undefined;
  /** In a shared registry: a witness or the operator's API, to stand in for a node's history. */
  ledgerUrl?: string | undefined;
}

export interface Verified {
  memoryId: string;
  owner: string;
  leafIndex: number;
  batchCount: number;
  /** The count in the owner's account, or in a shared registry, in the ledger's. */
  onchainCount: number;
  link: Link;
  /** The key that could still change the program's rules; null once it is frozen. */
  upgradeAuthority: string | null;
  /** The chain's word for when the memory existed, at the latest, in RFC 3339. */
  existedBy: string;
  /** The bundle's fields that the node could neither confirm nor refute. None was needed. */
  unchecked: string[];
}

/** The one account of a shared registry. It counts the ledger's entries, not anyone's memories. */
export interface LedgerCommit {
  registry: string;
  ledgerRoot: string;
  ledgerSize: number;
  slot: number;
  unixTime: number;
}

/** A bundle in which nothing is false. It is verified once it is linked to the account. */
export interface Examined {
  bundle: Bundle;
  batch: Tip;
  standing: Standing;
  upgradeAuthority: string | null;
}

/** Each of the first three steps as it passes, with what it found, for a page that shows them. */
export type Passed =
  | { step: 1 }
  | { step: 2; batch: Tip; path: Climb[]; ledger: InLedger | null }
  | { step: 3; anchor: Anchor };

const CHAIN_OPTIONS = ["rpcUrl", "programId", "registry", "owner", "signal"] as const;

export const programOf = ({ programId, registry }: Pick<ChainOptions, "programId" | "registry">) =>
  new Program(
    programId ?? setting("MOORLOG_PROGRAM_ID") ?? PROGRAM_ID,
    registry ?? setting("MOORLOG_REGISTRY") ?? "",
  );

function trustOf({ rpcUrl, owner, signal, ...keys }: ChainOptions): Trust {
  parseKey(owner, "owner");
  return { rpc: new Rpc(rpcUrl, signal), program: programOf(keys), owner };
}

/**
 * Resolves only if the memory is anchored in the owner's log, and needs only an RPC node.
 * It can't show that the memory is still current: a later one may have superseded or erased it.
 */
export async function verifyBundle(
  bundle: Bundle | string,
  options: VerifyOptions,
): Promise<Verified> {
  checkOptions(options, [...CHAIN_OPTIONS, "memoryId", "ledgerUrl"]);
  return verifyInSteps(parseBundle(bundle), trustOf(options), options);
}

export async function verifyInSteps(
  bundle: Bundle,
  trust: Trust,
  { memoryId, ledgerUrl, signal }: Pick<VerifyOptions, "memoryId" | "ledgerUrl" | "signal">,
  onPassed?: (passed: Passed) => void,
): Promise<Verified> {
  if (ledgerUrl !== undefined) parseUrl("ledgerUrl", ledgerUrl);
  const examined = await examine(bundle, trust, memoryId, onPassed);
  if (ledgerUrl === undefined) return conclude(examined);
  if (examined.standing.anchor.kind !== "shared") {
    throw new InputError("a ledger's address was given, but this registry is not a shared one");
  }
  const source = new Http(new Server(ledgerUrl, undefined, 30_000, 3), undefined, signal);
  const linked = await linkThrough(source, examined).catch((error) => {
    if (!(error instanceof ApiError || error instanceof InputError)) throw error;
    throw new UnknownError(4, `the ledger's address gave no consistency proof: ${error.message}`);
  });
  return conclude(linked);
}

/**
 * The finalized account that anchors the owner's log, or null if there is none yet. In a shared
 * registry that is the ledger's, and only `verifyLog` can show the owner's own tip.
 */
export async function readUserCommit(
  options: ChainOptions,
): Promise<({ kind: "accounts" } & UserCommit) | ({ kind: "shared" } & LedgerCommit) | null> {
  checkOptions(options, CHAIN_OPTIONS);
  const { kind, account, tip } = await anchors.readAnchor(trustOf(options));
  if (!account) return null;
  if (kind !== "shared") return { kind: "accounts", ...account };
  const { registry, slot, unixTime } = account;
  return { kind, registry, ledgerRoot: tip.root, ledgerSize: tip.size, slot, unixTime };
}

/**
 * Throws unless all of these hold, as far as the node can tell:
 *
 * 1. The memory hashes to the leaf, which is the id that was asked about.
 * 2. The path, in the directions that index and count imply, leads to the batch's root. In
 *    version 2, a second path leads from the batch's checkpoint to a root of the ledger.
 * 3. The registry is of the bundle's kind. Its account for this log belongs to the program, and
 *    agrees with the tip that the bundle claims.
 * 4. No link that the bundle offers, from the last root of step 2 to that account, is false.
 *    `conclude` then requires one that is true.
 */
export async function examine(
  bundle: Bundle,
  trust: Trust,
  memoryId?: string,
  onPassed?: (passed: Passed) => void,
): Promise<Examined> {
  const { rpc, program, owner } = trust;
  checkNames(bundle, trust);

  checkLeaf(bundle, memoryId);
  onPassed?.({ step: 1 });

  const { batch, path } = checkPath(bundle);
  const isShared = bundle.version === 2;
  const ledger = isShared ? checkCheckpoint(bundle, tagOf(program.registry, owner), batch) : null;
  onPassed?.({ step: 2, batch, path, ledger });

  const claim = claimOf(bundle, ledger?.tip ?? batch);
  const anchor = await anchors.checkAccount(claim, trust);
  onPassed?.({ step: 3, anchor });

  const standing = await anchors.checkLinks(claim, anchor, trust);
  const upgradeAuthority = await anchors.orUnknown(program.readUpgradeAuthority(rpc));
  return { bundle, batch, standing, upgradeAuthority };
}

/** For a node that keeps no history, and whose tip is not the one that the bundle reaches. */
export async function linkThrough(http: Http, examined: Examined): Promise<Examined> {
  const { standing } = examined;
  if (!anchors.needsProof(standing)) return examined;
  const path = standing.anchor.kind === "shared" ? "/v1/ledger/consistency" : "/v1/consistency";
  const proof = await askConsistency(http, path, standing.claim.tip, standing.anchor.tip);
  return { ...examined, standing: anchors.withProof(standing, proof) };
}

export const askConsistency = async (http: Http, path: string, old: Tip, grown: Tip) =>
  (await http.ask(views.consistency, `${path}?from=${old.size}&to=${grown.size}`)).proof;

export const conclude = ({ bundle, batch, standing, upgradeAuthority }: Examined): Verified => ({
  memoryId: bundle.proof.leaf,
  owner: bundle.owner,
  leafIndex: bundle.proof.leafIndex,
  batchCount: batch.size,
  onchainCount: standing.anchor.tip.size,
  link: anchors.requireLink(standing),
  upgradeAuthority,
  existedBy: standing.existedBy,
  unchecked: standing.unchecked,
});

/** Part of step 3, taken first: a bundle for another account is false even while pending. */
function checkNames(bundle: Bundle, { program, owner }: Trust): void {
  for (const [what, named, trusted] of [
    ["program", bundle.programId, program.id],
    ["registry", bundle.registry, program.registry],
    ["owner", bundle.owner, owner],
  ] as const) {
    if (named !== trusted) {
      const reason = `the proof names the ${what} ${named}, not ${trusted}`;
      throw new FalseProofError(3, reason, { what, named, trusted });
    }
  }
}

function claimOf(bundle: Bundle, tip: Tip): Claim {
  const { version, genesisHash, txSignature, onchainCount: size, onchainRoot: root } = bundle;
  if ((size === null) !== (root === null)) {
    throw new FalseProofError(3, "only one of onchainRoot and onchainCount is null");
  }
  return {
    kind: version === 2 ? "shared" : "accounts",
    genesisHash,
    tip,
    txSignature,
    later: size === null || root === null ? null : { size, root },
    consistency: bundle.consistency ?? [],
  };
}
