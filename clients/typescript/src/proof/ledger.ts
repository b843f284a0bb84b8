// The shared ledger's entries, and the map from each owner's tag to its newest checkpoint.
// Entries are in hex, as the API serves them.

import { fromHex, parseKey, sha256, utf8 } from "../bytes.ts";
import { counted } from "../wording.ts";
import { checkInclusion, checkRoot, EMPTY_TIP, isSameTip, ProofError, type Tip } from "./tree.ts";

const TAG_BITS = 256;
const EMPTY_HASH = "00".repeat(32);

/** `GET /v1/tip`: an owner's path in the map, as the ledger stood at one size. */
export interface TipProof {
  ledgerSize: number;
  ledgerRoot: string;
  /** The ledger's last entry at that size, and its inclusion proof. */
  head: string | null;
  headSiblings: string[];
  /** The path in the head's map, from the root down, and the checkpoint that it ends in. */
  mapSiblings: string[];
  endsIn: string | null;
}

export const tagOf = (registry: string, owner: string): string =>
  sha256(utf8("moorlog tag"), parseKey(registry, "registry"), parseKey(owner, "owner"));

export const encodeCheckpoint = (tag: string, { size, root }: Tip): string =>
  `01${tag}${size.toString(16).padStart(16, "0")}${root}`;

/** The entry's leaf, in the ledger and in the map. */
export const hashEntry = (entry: string): string => sha256(fromHex(`00${entry}`));

/** A checkpoint of no memories is not one: a log enters the ledger by growing. */
function decodeCheckpoint(entry: string): { tag: string; tip: Tip } {
  const size = Number.parseInt(entry.slice(66, 82), 16);
  if (entry.length !== 146 || !entry.startsWith("01") || !size) {
    throw new ProofError("the entry is not a checkpoint");
  }
  return { tag: entry.slice(2, 66), tip: { size, root: entry.slice(82) } };
}

const bitsOf = (tag: string) => BigInt(`0x${tag}`).toString(2).padStart(TAG_BITS, "0");

/** The tag's tip in the map with this root. It is `EMPTY_TIP` if the tag has no log. */
export function checkMapPath(
  tag: string,
  siblings: string[],
  endsIn: string | null,
  mapRoot: string,
): Tip {
  if (siblings.length > TAG_BITS) {
    throw new ProofError(`a path in the map is at most ${TAG_BITS} hashes`);
  }
  const way = bitsOf(tag).slice(0, siblings.length);
  const found = endsIn === null ? null : decodeCheckpoint(endsIn);
  if (found && !bitsOf(found.tag).startsWith(way)) {
    throw new ProofError("the path in the map ends in a checkpoint that belongs elsewhere");
  }
  const root = siblings.reduceRight(
    (node, sibling, depth) =>
      sha256(fromHex(way[depth] === "1" ? `02${sibling}${node}` : `02${node}${sibling}`)),
    endsIn === null ? EMPTY_HASH : hashEntry(endsIn),
  );
  checkRoot("the path in the map", root, mapRoot);
  return found?.tag === tag ? found.tip : EMPTY_TIP;
}

/** The tag's tip in a ledger that is not empty. It is `EMPTY_TIP` if the tag has no log. */
export function checkTipProof(proof: TipProof, tag: string, ledger: Tip): Tip {
  const { ledgerSize: size, ledgerRoot: root, head } = proof;
  if (!isSameTip({ size, root }, ledger)) {
    throw new ProofError(
      `the answer is for a ledger of ${counted(size, "entry")} with root ${root}, ` +
        `wanted ${ledger.size} with root ${ledger.root}`,
    );
  }
  if (head?.length !== 66 || !head.startsWith("02")) {
    throw new ProofError("the entry is not a head");
  }
  checkInclusion(hashEntry(head), ledger.size - 1, proof.headSiblings, ledger);
  return checkMapPath(tag, proof.mapSiblings, proof.endsIn, head.slice(2));
}
