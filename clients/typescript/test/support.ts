import { readFileSync } from "node:fs";
import { vi } from "vitest";

/** The repository's root. */
export const ROOT = new URL("../../../", import.meta.url);

export const readJson = (path: string | URL) =>
  JSON.parse(readFileSync(new URL(path, ROOT), "utf8"));

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const gathered: T[] = [];
  for await (const item of items) gathered.push(item);
  return gathered;
}

/** What a call throws. */
export async function failure(call: () => unknown) {
  try {
    await call();
  } catch (error) {
    return error;
  }
  throw new Error("the call did not fail");
}

/** For this test, `respond` answers in place of the network. */
export const serve = (respond: (request: Request) => Response | Promise<Response>) =>
  vi.stubGlobal("fetch", async (url: string, init: RequestInit) => respond(new Request(url, init)));
