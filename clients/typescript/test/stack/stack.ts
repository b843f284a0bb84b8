// The `moorlog dev` that tests/typescript/test_stack.py has started, and a tenant on it.
// Its language model takes each line of the user's words that starts with "I " for a fact.

import { mkdirSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { Moorlog } from "../../src/index.ts";

export function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set: run these tests with scripts/test`);
  return value;
}

export const url = setting("MOORLOG_API_URL");
export const rpcUrl = setting("MOORLOG_RPC_URL");
export const backend = new Moorlog({
  url,
  rpcUrl,
  apiKey: setting("MOORLOG_API_KEY"),
  namespace: setting("MOORLOG_NAMESPACE"),
});

export const contents = (views: { content: string | null }[]) => views.map((it) => it.content);

/** Writes a module where it can import the package's own dependencies. Returns its path. */
export function writeModule(name: string, source: string): string {
  mkdirSync(".scratch", { recursive: true });
  writeFileSync(`.scratch/${name}`, source);
  return resolve(".scratch", name);
}
