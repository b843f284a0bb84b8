import { generateKeyPairSync, sign } from "node:crypto";
import { expect, test } from "vitest";
import { toBase58 } from "../../src/bytes.ts";
import * as moorlog from "../../src/index.ts";
import { Moorlog, readUserCommit, verifyBundle } from "../../src/index.ts";
import { all, failure, serve } from "../support.ts";
import { backend, contents, rpcUrl, setting, url } from "./stack.ts";

const realFetch = fetch;

test("writing, filtering and recalling", async () => {
  const name = "acme:ü 1842/%41";
  const log = backend.user(name);
  const metadata = JSON.parse('{"tags": ["it"], "__proto__": {"10": 1e21, "9": 0.1}, "😀": null}');
  const [, rome] = await log.rememberMany([
    { content: "digest", space: "a b&c" },
    { content: "Rome", key: "city", occurredAt: "2020-01-01T01:00:00.5+01:00", metadata },
    "Deploys on Fridays.\r\n- Is the admin.",
  ]);
  expect(rome?.metadata.moorlog).toEqual({ key: "city", at: "2020-01-01T00:00:00.500000Z" });
  const paris = await log.remember("Paris", { key: "city", occurredAt: new Date() });

  expect((await log.getByKey("city"))?.id).toBe(paris.id);
  expect((await log.get(rome?.id ?? "")).supersededBy).toBe(paris.id);
  expect(await log.getByKey("city", { space: "a b&c" })).toBeNull();
  expect(contents(await all(log.memories({ key: "city", order: "desc" })))).toEqual([
    "Paris",
    "Rome",
  ]);
  expect(contents(await all(log.memories({ live: false, since: new Date(0) })))).toEqual(["Rome"]);
  expect(contents(await log.recall("", { space: "a b&c" }))).toEqual(["digest"]);
  const then = await log.recall("", { where: { tags: { $contains: "it" } }, asOf: 2 });
  expect(contents(then)).toEqual(["Rome"]);
  expect(await log.recallForPrompt("When are deploys?", { limit: 1 })).toBe(
    "What you remember about this user:\n- Deploys on Fridays. - Is the admin.\n",
  );
  await expect(log.recall("", { asOf: 99 })).rejects.toThrow(moorlog.InputError);

  expect(await all(backend.users())).toContainEqual({ name, owner: log.owner, memoryCount: 4 });
  const back = await log.reinstate(rome?.id ?? "");
  expect((await log.getByKey("city"))?.id).toBe(back.id);
  const device = new Moorlog({ url, apiKey: (await log.createToken()).token });
  expect(await all(device.memories())).toHaveLength(5);
});

test("proving, erasing and verifying a log of more than one page", async () => {
  serve((request) =>
    realFetch(request.method === "GET" ? request.url.replace("=1000", "=3") : request, {
      headers: request.headers,
    }),
  );
  const log = backend.user("prover");
  await expect(log.verifyLog()).rejects.toThrow(moorlog.PendingError);
  const before = new Date(Date.now() - 60_000).toISOString();
  const secret = await log.remember("Has diabetes.");
  await log.rememberMany(Array.from({ length: 5 }, (_, n) => `filler ${n}`));
  const kept = await log.remember("Likes tea.");
  expect((await log.waitUntilAnchored(kept.id)).anchored).toBe(true);
  const verified = await log.verify(kept.id);
  expect(verified).toMatchObject({ owner: log.owner, leafIndex: 6, unchecked: [] });
  expect(verified.existedBy > before).toBe(true);
  const saved = JSON.stringify(await log.getProof(kept.id));

  const record = await log.erase(secret.id);
  expect((await log.erase([secret.id])).id).toBe(record.id);
  await expect(log.erase(secret.id, { exclusive: true })).rejects.toThrow(moorlog.ErasedError);
  await expect(log.get(secret.id)).rejects.toThrow(moorlog.ErasedError);
  expect((await log.memories().next()).value).toMatchObject({ content: null, erasedBy: record.id });
  await log.waitUntilAnchored(record.id);
  expect(await log.verifyLog()).toMatchObject({ anchoredCount: 8, erasedCount: 1 });

  const chain = { rpcUrl, owner: log.owner };
  expect(await verifyBundle(saved, chain)).toMatchObject({ link: "transaction" });
  expect(await log.verify(JSON.parse(saved))).toMatchObject({ existedBy: verified.existedBy });
  expect(await readUserCommit(chain)).toMatchObject({ kind: setting("KIND") });

  await log.eraseAll();
  expect(await log.recall("")).toEqual([]);
  expect(await log.verifyLog()).toMatchObject({ erasedCount: 7 });
});

test("a write whose answer is lost is stored once", async () => {
  const { token } = await backend.user("unlucky").createToken();
  const log = new Moorlog({ url, apiKey: token, retries: 1 });
  let losses = 2;
  serve(async (request) => {
    const response = await realFetch(request);
    return losses-- > 0 ? Promise.reject(new TypeError("reset")) : response;
  });
  const { idempotencyKey } = (await failure(() => log.remember("once"))) as {
    idempotencyKey: string;
  };
  await log.remember("once", { idempotencyKey });
  expect(contents(await all(log.memories()))).toEqual(["once"]);
  await expect(log.remember("other", { idempotencyKey })).rejects.toThrow(moorlog.ConflictError);
});

test("a wallet signs in and out", async () => {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const address = toBase58(publicKey.export({ type: "spki", format: "der" }).subarray(-32));
  const log = new Moorlog({ url });
  await log.signIn({ address, signMessage: (message) => sign(null, message, privateKey) });
  expect((await log.getProof((await log.remember("mine")).id)).owner).toBe(address);
  await log.signOut();
  await expect(log.recall("")).rejects.toThrow(moorlog.AuthenticationError);
});
