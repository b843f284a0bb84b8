// Leaves, trees and the ledger's map, against worked examples and a literal reading of RFC 9162.

import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { fromHex } from "../src/bytes.ts";
import { BareLeaves } from "../src/proof/erasure.ts";
import { canonical, hashLeaf } from "../src/proof/leaf.ts";
import { checkMapPath, hashEntry, tagOf } from "../src/proof/ledger.ts";
import { checkConsistency, checkInclusion, Frontier, ProofError } from "../src/proof/tree.ts";
import { ownerOfName } from "../src/protocol/owners.ts";
import { ROOT, readJson } from "./support.ts";

const FAKE = "ab".repeat(32);
// Public data that is not ours to ship, in a folder beside the checkout.
const PUBLISHED = new URL("../shared/vectors/", ROOT);

function isRefused(check: () => unknown): boolean {
  try {
    check();
    return false;
  } catch (error) {
    if (error instanceof ProofError) return true;
    throw error;
  }
}

function frontierOf(leaves: string[]) {
  const frontier = new Frontier();
  for (const leaf of leaves) frontier.append(leaf);
  return { size: frontier.size, root: frontier.root };
}

test("the worked leaves", () => {
  const frontier = new Frontier();
  for (const example of readJson("tests/proof/leaf.json")) {
    frontier.append(hashLeaf(example));
    expect([hashLeaf(example), frontier.root]).toEqual([example.leaf, example.rootSoFar]);
  }
  expect(frontier.size).toBeGreaterThan(0);
});

test("the worked ledger", () => {
  const { namespace, registry, users, commits, pathsInLastMap } =
    readJson("tests/proof/ledger.json");
  const tips = new Map();
  for (const { name, owner, tag, leaves } of users) {
    expect([ownerOfName(fromHex(namespace), name), tagOf(registry, owner)]).toEqual([owner, tag]);
    tips.set(name, frontierOf(leaves));
  }
  const entries: string[] = [];
  for (const { entries: added, size, root } of commits) {
    for (const { entry } of added) entries.push(entry);
    expect(frontierOf(entries.map(hashEntry))).toEqual({ size, root });
  }
  const mapRoot = entries.at(-1)?.slice(2) ?? "";
  for (const { name, hasLog, endsIn, siblingsFromRoot: siblings } of pathsInLastMap) {
    const tag = tagOf(registry, ownerOfName(fromHex(namespace), name));
    const wanted = hasLog ? tips.get(name) : frontierOf([]);
    expect(checkMapPath(tag, siblings, endsIn, mapRoot)).toEqual(wanted);
    for (const spoiled of spoilings(siblings)) {
      expect(() => checkMapPath(tag, spoiled, endsIn, mapRoot)).toThrow(ProofError);
    }
  }
});

/** The proof with each hash changed in turn, and with one more. */
const spoilings = (proof: string[]) =>
  [...proof, FAKE].map((_, at) => proof.toSpliced(at, 1, FAKE));

describe("in every log of up to 17 leaves", () => {
  const sha256 = (hex: string) => createHash("sha256").update(hex, "hex").digest("hex");
  const split = (n: number) => 2 ** Math.ceil(Math.log2(n) - 1);
  const halves = (d: string[]) => [d.slice(0, split(d.length)), d.slice(split(d.length))] as const;
  const mth = (d: string[]): string =>
    d.length === 1 ? d.join() : sha256(`01${halves(d).map(mth).join("")}`);

  function path(m: number, d: string[]): string[] {
    if (d.length === 1) return [];
    const [left, right] = halves(d);
    if (m < left.length) return [...path(m, left), mth(right)];
    return [...path(m - left.length, right), mth(left)];
  }

  function subproof(m: number, d: string[], isWhole: boolean): string[] {
    if (m === d.length) return isWhole ? [] : [mth(d)];
    const [left, right] = halves(d);
    if (m <= left.length) return [...subproof(m, left, isWhole), mth(right)];
    return [...subproof(m - left.length, right, false), mth(left)];
  }

  test("every proof passes, and no spoiled one", () => {
    const log: string[] = [];
    for (let size = 1; size <= 17; size++) {
      log.push(sha256(size.toString(16).padStart(2, "0")));
      const tip = { size, root: mth(log) };
      expect(frontierOf(log)).toEqual(tip);
      for (const [at, leaf] of log.entries()) {
        const old = frontierOf(log.slice(0, at + 1));
        for (const [proof, check] of [
          [path(at, log), (it: string[]) => checkInclusion(leaf, at, it, tip)],
          [subproof(at + 1, log, true), (it: string[]) => checkConsistency(old, tip, it)],
        ] as const) {
          const passing = [proof, ...spoilings(proof)].filter((it) => !isRefused(() => check(it)));
          expect(passing).toEqual([proof]);
        }
      }
    }
  });
});

test("more blank memories than a record can list are held to its index", () => {
  const ids = Array.from({ length: 1_500 }, (_, index) => `${index}`);
  const erase = (moorlog: object) => {
    const bare = new BareLeaves();
    for (const [index, id] of ids.entries()) bare.addBare(id, index, "record");
    bare.addWhole("record", { moorlog });
    bare.finish();
    return bare.count;
  };
  expect(erase({ erasesBefore: 1_500 })).toBe(1_500);
  expect(() => erase({ erasesBefore: 1_499 })).toThrow("memory 1499 is blank");
  expect(() => erase({ erases: ids.toSpliced(1_200, 1) })).toThrow("is blank");
});

describe.skipIf(!existsSync(PUBLISHED))("the published vectors", () => {
  const files = (folder: string) =>
    readdirSync(new URL(folder, PUBLISHED), { recursive: true, encoding: "utf8" })
      .filter((name) => name.endsWith(".json"))
      .map((name) => new URL(folder + name.replace(/[^/]+/g, encodeURIComponent), PUBLISHED));
  const hex = (base64: string) => Buffer.from(base64, "base64").toString("hex");

  test("of RFC 8785", () => {
    const inputs = files("rfc8785/input/");
    const outputs = files("rfc8785/output/").map((url) => readFileSync(url, "utf8"));
    expect(inputs.map((url) => canonical(readJson(url)))).toEqual(outputs);
    expect(inputs.length).toBeGreaterThan(3);
  });

  test.each(["inclusion", "consistency"])("of RFC 6962: %s", (kind) => {
    const cases = files(`rfc6962/${kind}/`).map(readJson);
    expect(cases.length).toBeGreaterThan(50);
    for (const it of cases) {
      const proof = (it.proof ?? []).map(hex);
      const tip = (size: number, root: string) => ({ size, root: hex(root) });
      const check = () =>
        kind === "inclusion"
          ? checkInclusion(hex(it.leafHash), it.leafIdx, proof, tip(it.treeSize, it.root))
          : checkConsistency(tip(it.size1, it.root1), tip(it.size2, it.root2), proof);
      expect(isRefused(check), JSON.stringify(it)).toBe(it.wantErr);
    }
  });
});
