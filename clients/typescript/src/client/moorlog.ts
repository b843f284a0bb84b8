// The client.

import { parseKey } from "../bytes.ts";
import type { Program } from "../chain/program.ts";
import { Rpc } from "../chain/rpc.ts";
import { InputError } from "../errors.ts";
import { checkNumber, checkOptions, parseUrl } from "../options.ts";
import { type Bundle, parseBundle } from "../proof/bundle.ts";
import type { NewMemory } from "../protocol/fields.ts";
import { ownerOfName, parseNamespace } from "../protocol/owners.ts";
import { asListing, type Message } from "../protocol/prompts.ts";
import type {
  Entry,
  Fact,
  Hit,
  MemoryView,
  Receipt,
  UserToken,
  UserView,
} from "../protocol/views.ts";
import { Http, Server } from "./http.ts";
import { LastTips, StateFile } from "./last-tips.ts";
import * as proving from "./proving.ts";
import * as reading from "./reading.ts";
import * as signingIn from "./signing-in.ts";
import * as tenants from "./tenants.ts";
import { programOf, type Verified, verifyInSteps } from "./verifier.ts";
import * as writing from "./writing.ts";

export interface MoorlogOptions {
  /** The API's address. */
  url: string;
  /** An API key or a token; with `namespace`, a tenant's service key. Not needed to `signIn`. */
  apiKey?: string | undefined;
  /** A tenant's namespace, in hex. */
  namespace?: string | undefined;
  /** A Solana node that you trust. Only verifying needs it, and the four options below. */
  rpcUrl?: string | undefined;
  /** By default MOORLOG_PROGRAM_ID, or else the id of the program that ships with Moorlog. */
  programId?: string | undefined;
  /** The operator's account in the program. By default MOORLOG_REGISTRY. */
  registry?: string | undefined;
  /** Whose log this should be. A tenant's users need none. */
  owner?: string | undefined;
  /** A log must extend the one last verified. With a file, that holds from one run to the next. */
  stateFile?: string | undefined;
  /** How long to wait for each try of a request. By default, 30 s. */
  timeoutMs?: number | undefined;
  /** How many more times to try after no answer, or 408, 429, 502, 503 or 504. By default, 5. */
  retries?: number | undefined;
}

export interface PromptOptions {
  /** The most memories to give. By default, 10. */
  limit?: number | undefined;
}

interface State {
  http: Http;
  /** Only on a tenant's client, which has no log of its own. */
  namespace: Uint8Array | undefined;
  owner: string | undefined;
  chain: { rpcUrl: string; program: Program; lastTips: LastTips } | undefined;
}

/** One owner's log, or with a `namespace`, a tenant's users. */
export class Moorlog {
  #state: State;

  constructor(options: MoorlogOptions) {
    this.#state = stateOf(options);
  }

  /** The log of one of the tenant's users. This makes no request. */
  user(name: string): Moorlog {
    const owner = ownerOfName(this.#namespace, name);
    const { server, signal } = this.#http;
    return this.#with({ owner, namespace: undefined, http: new Http(server, name, signal) });
  }

  /** The same client, but its calls end when the signal is aborted. A write may still be stored. */
  withSignal(signal: AbortSignal): Moorlog {
    return this.#with({ http: new Http(this.#http.server, this.#http.user, signal) });
  }

  /** Whose log this is: the `owner` that was given, or the one derived by `user`. */
  get owner(): string {
    const { owner, namespace } = this.#state;
    if (owner !== undefined) return owner;
    throw new InputError(
      namespace ? "a tenant has no log of its own: call user(name) first" : "no owner was given",
    );
  }

  /** Gets a token with a wallet's key, in place of an API key. Call again once it expires. */
  signIn(wallet: signingIn.Wallet): Promise<void> {
    return signingIn.signIn(this.#http, wallet);
  }

  /** Ends the sign-in, so that its token works nowhere. */
  signOut(): Promise<void> {
    return signingIn.signOut(this.#http);
  }

  /** Appends a memory. However often the request is retried, it is stored once. */
  remember(content: string, options: writing.RememberOptions = {}): Promise<Receipt> {
    return writing.remember(this.#http, content, options);
  }

  /** Appends up to 1,000 memories: all of them, in order, or none. */
  rememberMany(
    memories: readonly (string | NewMemory)[],
    options: writing.WriteOptions = {},
  ): Promise<Receipt[]> {
    return writing.rememberMany(this.#http, memories, options);
  }

  /** Has the server's model remember up to three new facts from one turn's user messages. */
  ingest<M extends Message>(messages: readonly M[], options: writing.IngestOptions = {}) {
    return writing.ingest(this.#http, messages, options);
  }

  /** Puts a superseded memory back, as a copy. Returns the live memory that now holds its text. */
  reinstate(id: string): Promise<Fact> {
    return writing.reinstate(this.#http, id);
  }

  /** Destroys one memory or several, for good. Returns the erasure record's receipt. */
  erase(ids: string | readonly string[], options: writing.EraseOptions = {}): Promise<Fact> {
    return writing.erase(this.#http, ids, options);
  }

  /** Destroys every memory written so far, and a named user's name. */
  eraseAll(options: writing.WriteOptions = {}): Promise<Fact> {
    return writing.eraseAll(this.#http, options);
  }

  get(id: string): Promise<MemoryView> {
    return reading.get(this.#http, id);
  }

  /** The live memory with this key, if there is one. */
  getByKey(key: string, options: { space?: string | undefined } = {}): Promise<MemoryView | null> {
    return reading.getByKey(this.#http, key, options);
  }

  /** The log in order. Unless filtered, it has every space, and what is superseded or erased. */
  memories(options: reading.ListOptions = {}): AsyncGenerator<Entry, void> {
    return reading.list(this.#http, options);
  }

  /** The live memories of one space that fit the query best. `""` gives them all. */
  recall(query: string, options: reading.RecallOptions = {}): Promise<Hit[]> {
    return reading.recall(this.#http, query, options);
  }

  /** The hits as a list under a heading, or the empty string if there are none. */
  async recallForPrompt(query: string, options: PromptOptions = {}): Promise<string> {
    const hits = await this.recall(query, { limit: limitOf(options) });
    return asListing(hits, new Date());
  }

  /** The messages, with what bears on the user's last at the start of that message. */
  async withMemories<M extends Message>(
    messages: readonly M[],
    options: PromptOptions = {},
  ): Promise<M[]> {
    return reading.withMemories(this.#http, messages, limitOf(options));
  }

  getProof(id: string): Promise<Bundle> {
    return proving.getProof(this.#http, id);
  }

  /** Checks a memory by its id, or a saved bundle without the server. Resolves only if verified. */
  async verify(memory: string | Bundle): Promise<Verified> {
    if (typeof memory === "string") return proving.verify(this.#checker, memory);
    return verifyInSteps(parseBundle(memory), this.#checker.trust, {});
  }

  /** Checks the whole log against the chain, which shows up a memory that is withheld. */
  async verifyLog(): Promise<proving.VerifiedLog> {
    return proving.verifyLog(this.#checker);
  }

  /** With an `rpcUrl` it waits until the memory verifies; without, for the server's word. */
  async waitUntilAnchored(
    id: string,
    options: { timeoutMs?: number | undefined } = {},
  ): Promise<MemoryView> {
    checkOptions(options, ["timeoutMs"]);
    const timeoutMs = checkNumber("timeoutMs", options.timeoutMs ?? 300_000);
    return proving.waitUntilAnchored(
      this.#http,
      this.#state.chain ? this.#checker : null,
      id,
      timeoutMs,
    );
  }

  /** Those of the tenant's users who have written. */
  async *users(): AsyncGenerator<UserView, void> {
    yield* tenants.listUsers(this.#http, this.#namespace);
  }

  /** On a client from `user`: a short-lived token that opens this user's log alone. */
  async createToken(): Promise<UserToken> {
    if (!this.#http.user) throw new InputError("a token is for a user: call user(name) first");
    return tenants.createToken(this.#http, this.owner);
  }

  get #http(): Http {
    return this.#state.http;
  }

  get #namespace(): Uint8Array {
    if (this.#state.namespace) return this.#state.namespace;
    throw new InputError("this needs the client that was given the tenant's namespace");
  }

  get #checker(): proving.Checker {
    const { http, chain } = this.#state;
    if (!chain)
      throw new InputError("to verify, give the client your own rpcUrl, registry and owner");
    const { rpcUrl, program, lastTips } = chain;
    const trust = { rpc: new Rpc(rpcUrl, http.signal), program, owner: this.owner };
    return { http, trust, lastTips };
  }

  #with(changes: Partial<State>): Moorlog {
    const other = new Moorlog({ url: this.#http.server.url });
    other.#state = { ...this.#state, ...changes };
    return other;
  }
}

function stateOf(options: MoorlogOptions): State {
  const verifying = ["rpcUrl", "programId", "registry", "owner", "stateFile"] as const;
  checkOptions(options, ["url", "apiKey", "namespace", ...verifying, "timeoutMs", "retries"]);
  const { url, apiKey, rpcUrl, owner, stateFile, timeoutMs = 30_000, retries = 5 } = options;
  const http = new Http(new Server(url, apiKey, timeoutMs, retries));
  const namespace = options.namespace === undefined ? undefined : parseNamespace(options.namespace);
  if (namespace && owner !== undefined) {
    throw new InputError("give a namespace or an owner: a user's owner is derived");
  }
  if (owner !== undefined || (rpcUrl !== undefined && !namespace)) parseKey(owner, "owner");
  if (rpcUrl === undefined) {
    if (stateFile === undefined) return { http, namespace, owner, chain: undefined };
    throw new InputError("stateFile keeps what was verified, so it needs rpcUrl");
  }
  parseUrl("rpcUrl", rpcUrl);
  const lastTips = new LastTips(stateFile === undefined ? undefined : new StateFile(stateFile));
  return { http, namespace, owner, chain: { rpcUrl, program: programOf(options), lastTips } };
}

function limitOf(options: PromptOptions): number {
  checkOptions(options, ["limit"]);
  return options.limit ?? 10;
}
