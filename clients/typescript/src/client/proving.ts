// The calls that fetch from the server, and then check its answer against the chain.

import * as errors from "../errors.ts";
import { ApiError, FalseProofError, InputError, PendingError, UnknownError } from "../errors.ts";
import { printable } from "../json.ts";
import { type Bundle, checkLeaf, parseBundle } from "../proof/bundle.ts";
import { BareLeaves } from "../proof/erasure.ts";
import { checkTipProof, tagOf } from "../proof/ledger.ts";
import { EMPTY_TIP, Frontier, isExtension, orFalse, type Tip } from "../proof/tree.ts";
import * as views from "../protocol/views.ts";
import { pause } from "../waiting.ts";
import { counted } from "../wording.ts";
import type { Anchor, Trust } from "./anchors.ts";
import { asTime, checkSameRoot, NO_LOG, orUnknown, readAnchor } from "./anchors.ts";
import type { Http } from "./http.ts";
import type { LastTip, LastTips } from "./last-tips.ts";
import { get, list, pathOf } from "./reading.ts";
import { askConsistency, conclude, examine, linkThrough, type Verified } from "./verifier.ts";

// Before each further read of the ledger's account, while the server has no map of that size.
const TIP_PAUSES_MS = [0, 250, 1_000];
const [FIRST_POLL_MS, LONGEST_POLL_MS] = [100, 2_000];
const LAST = "the log that this client last verified";

/** What it takes to check one owner's log. */
export interface Checker {
  http: Http;
  trust: Trust;
  lastTips: LastTips;
}

export interface VerifiedLog {
  /** The first `anchoredCount` memories are exactly those on the chain. The rest are unchecked. */
  anchoredCount: number;
  pendingCount: number;
  root: string;
  /** The chain's word for when those existed, at the latest, in RFC 3339. */
  existedBy: string;
  /** Each is named by a later record. */
  erasedCount: number;
  /** Of those, how many by a record that is still pending, and so is only the server's word. */
  pendingErasedCount: number;
}

export async function getProof(http: Http, id: string): Promise<Bundle> {
  const text = await http.askText(`${pathOf(id)}/proof`);
  try {
    const bundle = parseBundle(text);
    checkLeaf(bundle, id);
    return bundle;
  } catch (error) {
    throw error instanceof InputError ? new FalseProofError(1, error.message) : error;
  }
}

export async function verify(checker: Checker, id: string): Promise<Verified> {
  const { http, trust, lastTips } = checker;
  // Read before the chain is, so that a concurrent call's newer tip is not taken for a lag.
  const last = lastTips.get(trust);
  const unlinked = await examine(await getProof(http, id), trust, id).catch(async (error) => {
    if (error instanceof PendingError) await refuseIfStalled(http, id);
    throw error;
  });
  const examined = await linkThrough(http, unlinked).catch((error) => {
    if (isRefusal(error)) return unlinked;
    throw error;
  });
  const [verified, { batch, standing }] = [conclude(examined), examined];
  // The log may have diverged, and then the server can't speak for its tip.
  if (standing.anchor.kind === "accounts" && verified.link === "transaction") return verified;

  const { anchor, tip } = await readTip(checker, standing.anchor, standing.claim.tip.size);
  if (anchor.kind === "shared") await checkExtends(http, tip, batch, "the memory's batch");
  if (last) {
    checkNotBehind(anchor, last);
    await checkExtends(http, tip, tipOf(last), LAST);
  }
  lastTips.keep(trust, anchor, tip);
  return verified;
}

export async function verifyLog(checker: Checker): Promise<VerifiedLog> {
  // The tip comes first: the log only grows, so whatever is read later must cover it.
  const { anchor, tip, last } = await readCurrentTip(checker);
  const [frontier, bare] = [new Frontier(), new BareLeaves()];
  let [count, isSaidAnchored, rootAtLast] = [0, false, EMPTY_TIP.root];
  const blankedBy = new Map<string, number>();
  for await (const entry of list(checker.http, {})) {
    if (entry.erasedBy === null) bare.addWhole(entry.id, entry.metadata);
    else {
      bare.addBare(entry.id, entry.leafIndex, entry.erasedBy);
      blankedBy.set(entry.erasedBy, (blankedBy.get(entry.erasedBy) ?? 0) + 1);
    }
    if (count < tip.size) blankedBy.delete(entry.id); // which leaves the records that are pending
    if (++count <= tip.size) frontier.append(entry.id);
    if (count === last.size) rootAtLast = frontier.root;
    isSaidAnchored ||= entry.anchored;
  }
  bare.finish();
  if (!tip.size) {
    if (isSaidAnchored) throw new UnknownError(3, NO_LOG);
    throw new PendingError(3, "nothing in this owner's log is anchored yet");
  }
  if (count < tip.size) {
    const reason = `the chain counts ${counted(tip.size)}, but the server gave only ${count}`;
    throw new FalseProofError(4, reason);
  }
  checkSameRoot(4, tip, frontier);
  if (rootAtLast !== last.root) throw notExtended(last, LAST);
  checker.lastTips.keep(checker.trust, anchor, tip);
  return {
    anchoredCount: tip.size,
    pendingCount: count - tip.size,
    root: tip.root,
    existedBy: asTime(anchor.account?.unixTime),
    erasedCount: bare.count,
    pendingErasedCount: [...blankedBy.values()].reduce((sum, each) => sum + each, 0),
  };
}

/** The owner's tip on the chain, which is no shorter than `last`, the one last verified. */
export async function readCurrentTip(checker: Checker) {
  const last = checker.lastTips.get(checker.trust);
  const { anchor, tip } = await readTip(checker, await orUnknown(readAnchor(checker.trust)));
  if (last) {
    checkNotBehind(anchor, last);
    checkNotShorter(tip, tipOf(last), LAST);
  }
  return { anchor, tip, last: last ? tipOf(last) : EMPTY_TIP };
}

export async function waitUntilAnchored(
  http: Http,
  checker: Checker | null,
  id: string,
  timeoutMs: number,
): Promise<views.MemoryView> {
  const deadline = performance.now() + timeoutMs;
  for (let ms = FIRST_POLL_MS; ; ms = Math.min(1.5 * ms, LONGEST_POLL_MS)) {
    try {
      const view = await get(http, id);
      if (!view.anchored) {
        await refuseIfStalled(http, id);
        throw new PendingError(2, `the memory is not anchored after ${timeoutMs / 1000} s`);
      }
      if (checker) await verify(checker, id);
      return view;
    } catch (error) {
      const mayPass = error instanceof PendingError || error instanceof UnknownError;
      const left = deadline - performance.now();
      if (!mayPass || error instanceof errors.StalledError || left <= 0) throw error;
      await pause(Math.min(ms, left), http.signal);
    }
  }
}

/**
 * The owner's tip, and the account that shows it, whose count is `leastSize` or more.
 *
 * In a shared registry the server is asked for the map as of the account that the reader's node
 * holds. So it does not matter how often the ledger moves meanwhile.
 */
async function readTip({ http, trust }: Checker, anchor: Anchor, leastSize = 0) {
  if (anchor.kind !== "shared") return { anchor, tip: anchor.tip };
  const tag = tagOf(trust.program.registry, trust.owner);
  for (const ms of [...TIP_PAUSES_MS, null]) {
    const ledger = anchor.tip;
    if (!ledger.size && !leastSize) return { anchor, tip: EMPTY_TIP };
    try {
      if (ledger.size >= leastSize) {
        const proof = await http.ask(views.tipProof, `/v1/tip?size=${ledger.size}`);
        const context = "the server's proof of the owner's tip: ";
        return { anchor, tip: orFalse(3, () => checkTipProof(proof, tag, ledger), context) };
      }
    } catch (error) {
      if (!(error instanceof errors.NotFoundError)) throw error;
    }
    if (ms === null) break;
    await pause(ms, http.signal);
    anchor = await orUnknown(readAnchor(trust));
  }
  throw new UnknownError(
    3,
    `the server shows no map for the ledger of ${counted(anchor.tip.size, "entry")} that the RPC node ` +
      "holds: the node lags, or the server withholds it",
  );
}

async function checkExtends(http: Http, tip: Tip, old: Tip, what: string): Promise<void> {
  checkNotShorter(tip, old, what);
  let proof: string[] = [];
  try {
    if (tip.size > old.size) proof = await askConsistency(http, "/v1/consistency", old, tip);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    const reason = `the server does not show that the log extends ${what}: ${error.message}`;
    throw new UnknownError(4, reason);
  }
  if (!isExtension(old, tip, proof)) throw notExtended(old, what);
}

function checkNotShorter(tip: Tip, old: Tip, what: string): void {
  if (tip.size < old.size) {
    const reason = `the chain shows a log of ${counted(tip.size)}, though ${what} had ${old.size}`;
    throw new FalseProofError(4, reason);
  }
}

function checkNotBehind(anchor: Anchor, last: LastTip): void {
  if (anchor.tip.size < last.onchainCount) {
    throw new UnknownError(3, `the RPC node lags: it is behind ${LAST}`);
  }
}

/** The log's summary is asked first, since a proof costs the server a read of the chain. */
async function refuseIfStalled(http: Http, id: string): Promise<void> {
  if (!(await http.ask(views.stallReport, "/v1/me")).stall) return;
  const { stall } = await http.ask(views.stallReport, `${pathOf(id)}/proof`);
  if (!stall) return;
  throw new errors.StalledError(
    2,
    `the log is stalled as '${printable(stall.slice(0, 40))}', so the memory won't be anchored ` +
      "until the operator mends it",
  );
}

const tipOf = ({ count, root }: LastTip): Tip => ({ size: count, root });

/** A 400 from the server is an `InputError`. */
const isRefusal = (error: unknown) => error instanceof ApiError || error instanceof InputError;

const notExtended = ({ size, root }: Tip, what: string) =>
  new FalseProofError(
    4,
    `the log does not extend ${what}, which had ${counted(size)} and root ${root}`,
  );
