// Agreement with the Python code, whose answers tests/typescript/test_package.py writes down.

import { describe, expect, test } from "vitest";
import { fromBase64, parseKey, toHex } from "../src/bytes.ts";
import { isOnCurve } from "../src/chain/address.ts";
import { PROGRAM_ID, Program } from "../src/chain/program.ts";
import { callsIn } from "../src/chain/transaction.ts";
import { InputError } from "../src/errors.ts";
import { hashLeaf } from "../src/proof/leaf.ts";
import { writeTime } from "../src/protocol/fields.ts";
import { asListing, usersWords, withHits } from "../src/protocol/prompts.ts";
import { readJson } from "./support.ts";

const FILE = process.env.PYTHON_ANSWERS;

const FUNCTIONS: Record<string, (...given: never[]) => unknown> = {
  programId: () => PROGRAM_ID,
  leaf: hashLeaf,
  time: (text) => writeTime("at", text),
  prompts: ({ hits, content, now }) => [
    JSON.parse(
      JSON.stringify(withHits([{ role: "user", name: "a", content }], hits, new Date(now))).replace(
        /-[0-9a-f]{32}>/g,
        ">",
      ),
    ),
    asListing(hits, new Date(now)),
  ],
  words: (content) => usersWords([{ role: "user", content }]),
  address: (key) => {
    const program = new Program(PROGRAM_ID, key);
    return [isOnCurve(parseKey(key, "key")), program.addressOf(key), program.ledger];
  },
  calls: (bytes, loaded) =>
    callsIn(fromBase64(bytes), loaded).map((it) => [it.programId, it.accounts, toHex(it.data)]),
};

describe.skipIf(!FILE)("Python gives the same", () => {
  test.each(Object.entries(FUNCTIONS))("%s", (name, answer) => {
    expect.hasAssertions();
    for (const [given, wanted] of readJson(FILE ?? "")[name] as [never[], unknown][]) {
      if (wanted === null) expect(() => answer(...given), `${given}`).toThrow(InputError);
      else expect(answer(...given)).toEqual(wanted);
    }
  });
});
