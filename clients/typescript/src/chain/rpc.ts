// Every question that the verifier asks the reader's own RPC node.
// Errors never name the node's address, which often holds an API key.

import * as v from "valibot";
import { fromBase64 } from "../bytes.ts";
import { ChainError } from "../errors.ts";
import { conform, matching, nullable, type Shape } from "../json.ts";
import { parseUrl } from "../options.ts";
import { fetchWithin, pause } from "../waiting.ts";
import { type Call, callsIn } from "./transaction.ts";

const TIMEOUT_MS = 10_000;
const PAUSES_MS = [100, 400];
// A browser does not tell a page why it blocked a request.
const NO_ANSWER = `did not answer${"document" in globalThis ? "; it must use HTTPS and allow browsers" : ""}`;

export interface Account {
  owner: string;
  data: Uint8Array;
}

/** A transaction that ran. */
export interface Landed {
  succeeded: boolean;
  /** In seconds since 1970, if the node knows it. */
  blockTime: number | null;
  calls: Call[];
}

const base58 = matching(/^[1-9A-HJ-NP-Za-km-z]{32,44}$/);
const encoded = v.pipe(
  v.tuple([v.string()]),
  v.transform(([text]) => fromBase64(text)),
);
const accounts = v.object({
  value: v.array(v.nullable(v.object({ owner: v.string(), data: encoded }))),
});
const landed = v.pipe(
  v.object({
    blockTime: nullable(v.number()),
    transaction: encoded,
    meta: v.object({
      err: v.unknown(),
      loadedAddresses: v.nullish(
        v.object({ writable: v.array(v.string()), readonly: v.array(v.string()) }),
        { writable: [], readonly: [] },
      ),
    }),
  }),
  v.transform(({ blockTime, transaction, meta: { err, loadedAddresses: loaded } }) => ({
    succeeded: err === null,
    blockTime,
    calls: callsIn(transaction, [...loaded.writable, ...loaded.readonly]),
  })),
);

export class Rpc {
  readonly #url: string;
  readonly #headers: Record<string, string> = { "Content-Type": "application/json" };
  readonly #signal: AbortSignal | undefined;

  constructor(rpcUrl: string, signal?: AbortSignal) {
    const url = parseUrl("rpcUrl", rpcUrl);
    // Some providers put a password in the address, which `fetch` takes only as a header.
    if (url.username || url.password) {
      // Not `decodeURIComponent`, which throws at a `%` that escapes nothing.
      this.#headers.Authorization = `Basic ${btoa(unescapeBytes(`${url.username}:${url.password}`))}`;
      url.username = url.password = "";
    }
    this.#url = url.href;
    this.#signal = signal;
  }

  genesisHash(): Promise<string> {
    return this.#call("getGenesisHash", [], base58);
  }

  /** Null for an address that is unused, or that someone has only sent lamports to. */
  async accounts(addresses: readonly string[], options: object = {}): Promise<(Account | null)[]> {
    const params = [addresses, { commitment: "finalized", encoding: "base64", ...options }];
    const shape = v.pipe(
      accounts,
      v.check(({ value }) => value.length === addresses.length),
    );
    const { value } = await this.#call("getMultipleAccounts", params, shape);
    return value.map((account) => (account?.data.length ? account : null));
  }

  /** Null if the node has no such finalized transaction. */
  transaction(signature: string): Promise<Landed | null> {
    const options = {
      commitment: "finalized",
      encoding: "base64",
      maxSupportedTransactionVersion: 1,
    };
    return this.#call("getTransaction", [signature, options], v.nullable(landed));
  }

  async #call<T>(method: string, params: unknown[], shape: Shape<T>): Promise<T> {
    const text = await this.#post(JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }));
    let code: number;
    try {
      const { result, error } = JSON.parse(text);
      if (!error) return conform(shape, result);
      code = Number(error.code);
    } catch {
      throw new ChainError(`the RPC node garbled its ${method} answer`);
    }
    throw new ChainError(`the RPC node refused ${method} (${code})`);
  }

  async #post(body: string): Promise<string> {
    const request = { method: "POST", headers: this.#headers, body, signal: this.#signal };
    for (let tried = 0; ; tried++) {
      const answer = await fetchWithin(TIMEOUT_MS, this.#url, request);
      if (answer?.response.ok) return answer.text;
      const [status, ms] = [answer?.response.status, PAUSES_MS[tried]];
      if (ms === undefined || (status !== undefined && status !== 429 && status < 500)) {
        throw new ChainError(`the RPC node ${status ? `answered HTTP ${status}` : NO_ANSWER}`);
      }
      await pause(ms, this.#signal);
    }
  }
}

const unescapeBytes = (text: string) =>
  text.replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
