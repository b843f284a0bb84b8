// The client on a bad network, with bad input, and under lies that the replayed cases lack.

import { expect, onTestFinished, test, vi } from "vitest";
import * as moorlog from "../src/index.ts";
import { FalseProofError, InputError, type Metadata, Moorlog } from "../src/index.ts";
import { hashLeaf } from "../src/proof/leaf.ts";
import { bundlesOf, connect, FILES, play, URL_OF_API as url } from "./replay.ts";
import { all, failure, serve } from "./support.ts";

const { world } = FILES.accounts;
const ID = "ab".repeat(32);
const log = new Moorlog({ url, apiKey: "key", retries: 0 });

function stored(content: string, metadata: Metadata = {}, leafIndex = 0) {
  const memory = { content, metadata, salt: "07".repeat(16) };
  const standing = { batchId: null, anchored: false, createdAt: "2026-01-01T00:00:00Z", score: 1 };
  return { ...memory, ...standing, id: hashLeaf(memory), leafHash: hashLeaf(memory), leafIndex };
}

const refusal = (status: number, body: object = {}, retryAfter = "0") =>
  Response.json(body, { status, headers: { "Retry-After": retryAfter } });

test("a write is retried under one idempotency key, after the pause that is asked for", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const tries: [number, string | null][] = [];
  const answers = [new Response("<html>", { status: 504 }), refusal(429, {}, "7")];
  serve(({ headers }) => {
    tries.push([Date.now(), headers.get("Idempotency-Key")]);
    if (tries.length === 1) throw new TypeError("the connection was reset");
    return answers.shift() ?? Response.json(stored("once"));
  });
  const receipt = new Moorlog({ url }).remember("once");
  while (tries.length < 4) await vi.advanceTimersByTimeAsync(100);
  expect((await receipt).id).toBe(stored("once").id);
  expect(new Set(tries.map(([, key]) => key))).toEqual(new Set([expect.any(String)]));
  const pauses = tries.slice(1).map(([time], at) => time - (tries[at]?.[0] ?? 0));
  expect(pauses.map((ms) => ms >= 7_000)).toEqual([false, false, true]);
});

test("each refusal has its own error, and a very long pause is left to the caller", async () => {
  for (const [status, code, kind] of [
    [400, null, InputError],
    [401, null, moorlog.AuthenticationError],
    [403, "suspended", moorlog.SuspendedError],
    [403, "over_quota", moorlog.QuotaExceededError],
    [403, "cannot_erase", moorlog.CannotEraseError],
    [404, null, moorlog.NotFoundError],
    [409, null, moorlog.ConflictError],
    [410, null, moorlog.ErasedError],
    [429, null, moorlog.RateLimitedError],
    [302, null, moorlog.ApiError],
  ] as const) {
    serve(() => refusal(status, { error: "no\x1b[2J", code }, "600"));
    const error = await failure(() => new Moorlog({ url }).remember("a", { idempotencyKey: "k" }));
    expect(`${error}`).toBe(`${kind.name}: no[2J (HTTP ${status})`);
    if (status > 400) expect(error).toMatchObject({ status, retryAfter: 600, idempotencyKey: "k" });
  }
});

test("a time limit and a signal each end a call that hangs", async () => {
  vi.stubGlobal(
    "fetch",
    (_: string, { signal }: { signal: AbortSignal }) =>
      new Promise((_, reject) => signal.addEventListener("abort", reject)),
  );
  const hasty = new Moorlog({ url, timeoutMs: 1, retries: 0 });
  await expect(hasty.recall("")).rejects.toThrow("the server did not answer");
  for (const client of [connect(world), connect(world, { timeoutMs: 1, retries: 99 })]) {
    for (const call of ["recall", "verifyLog"] as const) {
      const aborted = client.withSignal(AbortSignal.timeout(10))[call]("");
      await expect(aborted).rejects.toMatchObject({ name: "TimeoutError" });
    }
  }
});

test("bad input is refused by name, before any request", async () => {
  serve(() => expect.unreachable());
  const tenant = new Moorlog({ url, namespace: ID });
  const looped: Metadata = {};
  looped.self = [looped, looped];
  const values = [
    Number.NaN,
    2 ** 53,
    1n,
    undefined,
    new Date(),
    new Map(),
    "\0",
    "\ud800",
    looped,
  ];
  const remember = (options: object) => () => log.remember("a", options);
  for (const [named, ...calls] of [
    ["content", ...["", "\ud800", "é".repeat(2 ** 19 + 1)].map((it) => () => log.remember(it))],
    ["metadata", ...[...values, "x".repeat(2 ** 16)].map((x) => remember({ metadata: { x } }))],
    ["reserved", remember({ metadata: { moorlog: {} } })],
    ["supersedes", remember({ metadata: { supersedes: ID } })],
    ["any of: metadata, space, key", remember({ kind: "preference" })],
    ["any of: limit", () => log.recall("a", 10 as never)],
    ["occurredAt", remember({ occurredAt: "2026-01-01" }), remember({ occurredAt: new Date("") })],
    ["key", remember({ key: "" }), () => log.getByKey(undefined as never)],
    ["idempotencyKey", remember({ idempotencyKey: "a b" })],
    ["memories[1]: content", () => log.rememberMany(["a", ""])],
    ["1 to 1,000", () => log.rememberMany("text" as never), () => log.erase([])],
    ["where", () => log.recall("", { where: { user: undefined } })],
    ["limit", () => log.recall("", { limit: Number.NaN })],
    ["id", () => log.get("../keys"), () => log.erase([ID, "x"])],
    ["occurredAt", () => log.ingest([], { occurredAt: "2026-01-01" })],
    ["role", () => log.ingest([{}] as never)],
    ["rpcUrl", () => log.verify(ID), () => new Moorlog({ url, stateFile: "state.json" })],
    ["apiKey", () => new Moorlog({ url, apiKey: "a\nb" })],
    ["url", () => new Moorlog({ url: "localhost:8000" })],
    ["owner", () => connect(world, { owner: undefined }), () => connect(world, { namespace: ID })],
    ["namespace", () => log.user("a"), () => new Moorlog({ url, namespace: "" })],
    ["name", () => tenant.user(""), () => tenant.user("é".repeat(129))],
    ["user(name)", () => tenant.createToken(), () => tenant.owner],
  ] as [string, ...(() => unknown)[]][]) {
    for (const call of calls) {
      const error = await failure(call);
      expect(error).toBeInstanceOf(InputError);
      expect(`${error}`).toContain(named);
    }
  }
});

test("a text that is no bundle is refused with the cause", () => {
  expect(() => moorlog.parseBundle(" \n")).toThrow("it is empty");
  expect(() => moorlog.parseBundle("```json\n{}\n```")).toThrow("must start with {");
  expect(() => moorlog.parseBundle('{"version": 1,}')).toThrow("not valid JSON at position 14");
});

test("what is put back must be a copy", async () => {
  const original = stored("a", { kind: "k" });
  const others = [
    stored("b", { kind: "k" }),
    stored("a"),
    stored("a", { kind: "k", moorlog: { key: "x" } }),
  ];
  for (const other of others) {
    serve(({ method }) => Response.json(method === "GET" ? original : other));
    await expect(log.reinstate(original.id)).rejects.toThrow("not for a copy");
  }
});

test("a server that adds to a memory, or swaps one, is caught", async () => {
  const [first, second] = [stored("a"), stored("a", {}, 1)];
  const added = stored("a", { supersedes: [ID] }, 1);
  const record = (moorlog: object) => stored("Erasure record.", { moorlog }, 5);
  const blank = { ...first, content: null, metadata: null, salt: null, erasedBy: ID };
  const tenant = new Moorlog({ url, namespace: ID });
  const stranger = { name: "a", owner: world.trusted.owner, memoryCount: 1 };
  const batch = () => log.rememberMany(["a", "a"]);
  for (const [call, ...answers] of [
    [() => log.remember("a"), added, { ...first, metadata: added.metadata }],
    [() => log.remember("a", { key: "k" }), first],
    [batch, ...[[first], [second, first], [first, added]].map((receipts) => ({ receipts }))],
    [() => log.getByKey("k"), ...[first, blank].map((it) => ({ memories: [it], next: null }))],
    [() => log.recall("", { space: "s" }), { hits: [first], next: null }],
    [() => log.recall("a"), { hits: [{ ...first, excerpt: "planted" }], next: null }],
    [() => log.ingest([]), { receipts: [{ ...first, content: "planted" }] }],
    [() => log.erase(ID), first, record({ erases: [first.id] })],
    [() => log.eraseAll(), record({ erasesBefore: 4 })],
    [() => all(tenant.users()), { users: [stranger], next: null }],
    [() => tenant.user("a").createToken(), { ...stranger, token: "t", expiresAt: "" }],
  ] as [() => Promise<unknown>, ...object[]][]) {
    for (const answer of answers) {
      serve(() => Response.json(answer));
      await expect(call()).rejects.toThrow(FalseProofError);
    }
  }
});

test("recall follows pages up to its limit", async () => {
  const asked: unknown[] = [];
  serve(async (request) => {
    const { limit, cursor = "0" } = await request.json();
    asked.push(limit);
    return Response.json({ hits: [stored("a"), stored("b")], next: `${+cursor + 2}` });
  });
  expect(await log.recall("", { limit: 5 })).toHaveLength(5);
  expect(await log.recall("", { limit: 0 })).toEqual([]);
  expect(asked).toEqual([5, 3, 1]);
});

test("waiting ends at its time limit, or at once if the log is stalled", async () => {
  const { id } = stored("a");
  const ok = (body: object) => ({ status: 200, body });
  const pending = { [`GET /v1/memories/${id}`]: ok(stored("a")) };
  play(world, { api: pending });
  await expect(log.waitUntilAnchored(id, { timeoutMs: 5 })).rejects.toThrow(moorlog.PendingError);
  const stall = ok({ ...bundlesOf(world)[0], stall: "damaged" });
  play(world, {
    api: { ...pending, "GET /v1/me": stall, [`GET /v1/memories/${id}/proof`]: stall },
  });
  await expect(log.waitUntilAnchored(id)).rejects.toThrow(moorlog.StalledError);
});

test("a wallet signs no other site's challenge", async () => {
  const wallet = { address: world.trusted.owner, signMessage: () => expect.unreachable() };
  const message = `bank.example wants you to sign in with your Solana account:\n${wallet.address}\n`;
  serve(() => Response.json({ message }));
  await expect(log.signIn(wallet)).rejects.toThrow("it is unsigned");
});
