// An API and an RPC node that answer from data. tests/client/cases/README.md has the format.

import { expect } from "vitest";
import { type Bundle, Moorlog, type MoorlogOptions } from "../src/index.ts";
import { readJson, serve } from "./support.ts";

export const URL_OF_API = "http://127.0.0.1";
export const URL_OF_NODE = `${URL_OF_API}/rpc`;
const GONE = { status: 404, body: { error: "not found" } };

interface Answers {
  api: Record<string, { status: number; body: unknown }>;
  accounts: Record<string, unknown>;
  transactions: Record<string, unknown>;
}

export interface World extends Answers {
  trusted: { programId: string; registry: string; owner: string };
  genesisHash: string;
}

export interface Step extends Partial<Answers> {
  call: "verify" | "verifyBundle" | "verifyLog" | "remember" | "get" | "recall" | "memories";
  args: [never];
  expect: { verdict: string; step?: number; result?: object };
}

interface File {
  world: World;
  cases: { name: string; steps: Step[] }[];
}

export const FILES: Record<"accounts" | "shared", File> = {
  accounts: readJson("tests/client/cases/accounts.json"),
  shared: readJson("tests/client/cases/shared.json"),
};

export const connect = (world: World, options: Partial<MoorlogOptions> = {}) =>
  new Moorlog({ url: URL_OF_API, rpcUrl: URL_OF_NODE, retries: 0, ...world.trusted, ...options });

/** The honest bundles of a world, in the log's order. */
export const bundlesOf = ({ api }: World) =>
  Object.entries(api)
    .flatMap(([name, { body }]) => (name.endsWith("/proof") ? [body as Bundle] : []))
    .sort((one, other) => one.proof.leafIndex - other.proof.leafIndex);

export function play(world: World, step: Partial<Answers> = {}) {
  const api = { ...world.api, ...step.api };
  const accounts = structuredClone({ ...world.accounts, ...step.accounts });
  const transactions = { ...world.transactions, ...step.transactions };

  function account(address: string) {
    const states = accounts[address] ?? null;
    if (!Array.isArray(states)) return states;
    return states.length > 1 ? states.shift() : states[0];
  }

  async function node(request: Request) {
    const { method, params } = await request.json();
    if (method === "getGenesisHash") return world.genesisHash;
    const [wanted, config] = params;
    if (!config.dataSlice) expect(config.commitment).toBe("finalized");
    if (method === "getTransaction") return transactions[wanted] ?? null;
    return { context: { slot: 1_000 }, value: wanted.map(account) };
  }

  async function respond(request: Request) {
    const { pathname, search } = new URL(request.url);
    if (pathname === "/rpc") return Response.json({ result: await node(request) });
    const name = /^\?(from|size)=/.test(search) ? pathname + search : pathname;
    const { status, body } = api[`${request.method} ${name}`] ?? GONE;
    return Response.json(body, { status });
  }

  serve(respond);
  return respond;
}
