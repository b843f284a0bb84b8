// `verifyBundle`, `readUserCommit` and the command, on the honest worlds of the replayed cases.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { main } from "../src/command.ts";
import * as moorlog from "../src/index.ts";
import { type Bundle, readUserCommit, verifyBundle } from "../src/index.ts";
import { bundlesOf, FILES, play, URL_OF_API, URL_OF_NODE } from "./replay.ts";
import { failure, serve } from "./support.ts";

const { accounts, shared } = { accounts: FILES.accounts.world, shared: FILES.shared.world };
const options = { rpcUrl: URL_OF_NODE, ...accounts.trusted };
const sharedOptions = { rpcUrl: URL_OF_NODE, ...shared.trusted };
const [early] = bundlesOf(accounts) as [Bundle];
const text = JSON.stringify(early);

test("what is not a bundle is refused before any request", async () => {
  serve(() => expect.unreachable());
  const changed = (changes: object) => JSON.stringify({ ...early, ...changes });
  for (const given of [
    ...["", "[]", "null", text.slice(0, -1), " ".repeat(2 ** 24) + text],
    text.replace('"content"', '"c\\u006fntent": "a lie", "content"'),
    ...[{ version: 2 }, { version: 3 }, { ledger: null }, { batchCount: 2 ** 53 }].map(changed),
    ...[{ note: "unhashed" }, { metadata: [] }].map((it) =>
      changed({ memory: { ...early.memory, ...it } }),
    ),
    changed({ proof: { ...early.proof, directions: early.proof.directions.map(Number) } }),
  ]) {
    await expect(verifyBundle(given, options)).rejects.toThrow(/^not a proof bundle: /);
  }
  await expect(verifyBundle(Buffer.from(text) as never, options)).rejects.toThrow("are bytes");
  const deep = `${"[".repeat(100_000)}${"]".repeat(100_000)}`;
  for (const unhashable of ['"\\ud800"', "1e999", deep]) {
    const given = text.replace('"metadata":{', `"metadata":{"x":${unhashable},`);
    await expect(verifyBundle(given, options)).rejects.toThrow(/^false at step 1/);
  }
  const ownerless = { ...options, owner: undefined as never };
  await expect(verifyBundle(early, ownerless)).rejects.toThrow("the owner must be");
  await expect(verifyBundle(early, { ...options, memoryId: "" })).rejects.toThrow("is for memory");
});

test("a node that fails leaves the answer unknown, and its address unsaid", async () => {
  const rpcUrl = "http://us%40er:secret%@127.0.0.1/rpc?key=secret";
  for (const answer of [
    () => Promise.reject(new TypeError(rpcUrl)),
    () => new Response("secret", { status: 401 }),
    () => new Response("<html>secret"),
    () => Response.json({ error: { code: -32005, message: "secret" } }),
    () => Response.json({ result: { value: [] } }),
  ]) {
    serve(answer);
    const error = await failure(() => verifyBundle(early, { ...options, rpcUrl }));
    expect(`${error}`).toMatch(/^UnknownError: unknown at step 3: the RPC node (?!.*secret)/);
  }
  await expect(readUserCommit(options)).rejects.toThrow(moorlog.ChainError);

  const [honest, faults] = [play(accounts), [429, 503]];
  serve((request) => {
    expect(request.headers.get("Authorization")).toBe(`Basic ${btoa("us@er:secret%")}`);
    const status = faults.pop();
    return status ? new Response("", { status }) : honest(request);
  });
  expect(await verifyBundle(text, { ...options, rpcUrl })).toMatchObject({ link: "consistency" });
});

test("readUserCommit reads the account of either kind of registry", async () => {
  play(accounts);
  const { owner, registry } = options;
  const own = { kind: "accounts", owner, registry, memoryCount: 6, merkleRoot: early.onchainRoot };
  expect(await readUserCommit(options)).toMatchObject(own);
  expect(await readUserCommit({ ...options, owner: registry })).toBeNull();
  play(shared);
  const ledger = { kind: "shared", ledgerSize: 5, ledgerRoot: bundlesOf(shared)[0]?.onchainRoot };
  expect(await readUserCommit(sharedOptions)).toMatchObject(ledger);
});

test("a ledger's address stands in for the node's history", async () => {
  const old = { ...bundlesOf(shared)[0], consistency: null, txSignature: null } as Bundle;
  const linked = { ...sharedOptions, ledgerUrl: URL_OF_API };
  play(shared);
  await expect(verifyBundle(old, sharedOptions)).rejects.toThrow(/^unknown at step 4.*ledger's/);
  expect(await verifyBundle(old, linked)).toMatchObject({ link: "consistency" });
  for (const status of [200, 400, 404]) {
    play(shared, {
      api: { "GET /v1/ledger/consistency?from=3&to=5": { status, body: { proof: [] } } },
    });
    await expect(verifyBundle(old, linked)).rejects.toThrow(moorlog.UnknownError);
  }
  play(accounts);
  const misplaced = verifyBundle(early, { ...options, ledgerUrl: URL_OF_API });
  await expect(misplaced).rejects.toThrow("not a shared one");
});

test("the command", async () => {
  const folder = mkdtempSync(join(tmpdir(), "moorlog-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "bundle.json");
  async function run(content: string | Buffer, ...args: string[]) {
    let said = "";
    for (const stream of ["log", "error"] as const) {
      vi.spyOn(console, stream).mockImplementation((line) => {
        said += line;
      });
    }
    writeFileSync(file, content);
    return `${await main([file, ...args])} ${said}`;
  }
  play(accounts);
  vi.stubEnv("MOORLOG_RPC_URL", "");
  expect(await run(text)).toBe("2 Error: give --rpc, or set MOORLOG_RPC_URL");
  vi.stubEnv("MOORLOG_RPC_URL", `${URL_OF_API}/no-node, ${URL_OF_NODE}`);
  vi.stubEnv("MOORLOG_PROGRAM_ID", options.programId);
  vi.stubEnv("MOORLOG_REGISTRY", options.registry);

  expect(await run(`\ufeff${text}\r\n`)).toMatch(
    /^0 verified: memory 0 .*\nIt existed by 2027-01-15T08:00:00Z.*\n.*still current/,
  );
  expect(await run(text, "--json")).toMatch(/^0 {"verdict":"verified".*"existedBy"/);
  expect(await run(text.replace("memory 0", "memory 9"))).toMatch(/^1 false at step 1/);
  expect(await run(text, "--json", "--owner", options.registry)).toMatch(/^1 .*"false","step":3/);
  play(accounts, { transactions: { [`${early.txSignature}`]: null } });
  expect(await run(text)).toMatch(/^0 .*not relied on: txSignature\./s);

  expect(await run(Buffer.from(`\ufeff${text}`, "utf16le"))).toMatch(/^2 .*save it as UTF-8/);
  expect(await run('{"proofs": "log"}\n{}')).toMatch(/^2 .*`moorlog verify` checks/);
  expect(await run(text, "--onwer", "x")).toMatch(/^2 .*--onwer/);
  expect(await run(text, "other.json")).toMatch(/^2 .*name one file/);
});
