// The calls that read. Each memory from the server is hashed again before use.

import { ApiError, FalseProofError, InputError } from "../errors.ts";
import type { Metadata } from "../json.ts";
import { checkOptions } from "../options.ts";
import { leafOf } from "../proof/bundle.ts";
import { checkMetadata, isMemoryId } from "../proof/leaf.ts";
import { checkName, ifGiven, placeOf, type Time, writeTime } from "../protocol/fields.ts";
import { type Message, usersWords, withHits } from "../protocol/prompts.ts";
import type { Entry, Fact, Hit, MemoryView } from "../protocol/views.ts";
import * as views from "../protocol/views.ts";
import type { Http } from "./http.ts";

export const PAGE_SIZE = 1_000;
const QUERY_CHARACTERS = 32_000;

interface Filters {
  /** `""` stands for the unnamed space. */
  space?: string | undefined;
  since?: Time | undefined;
  until?: Time | undefined;
}

/** Which memories to list. By default, the whole log in order. */
export interface ListOptions extends Filters {
  key?: string | undefined;
  live?: boolean | undefined;
  order?: "asc" | "desc" | undefined;
}

export interface RecallOptions extends Filters {
  limit?: number | undefined;
  /** `nearest` is `ranked` with no floor, so it gives even what is unrelated. */
  mode?: "ranked" | "nearest" | "substring" | undefined;
  /** A hit must have each of these members, with an equal value. */
  metadata?: Metadata | undefined;
  /** Conditions on metadata, such as `{ stars: { $gte: 4 } }`. */
  where?: Metadata | undefined;
  /** A length that the log once had. The answer is as the log then stood. */
  asOf?: number | undefined;
}

/** Follows a server's pages, and refuses to go round in a circle. */
export class Cursor {
  /** Null after the last page. */
  at: string | null = "";
  #followed = new Set([""]);

  follow(next: string | null): void {
    if (next !== null && this.#followed.has(next)) throw leadsNowhere();
    if (next !== null) this.#followed.add(next);
    this.at = next;
  }
}

const leadsNowhere = () => new ApiError("the server's pages lead nowhere");

export function checkId(id: string): string {
  if (!isMemoryId(id)) throw new InputError("a memory's id is 64 lower-case hex digits");
  return id;
}

export const pathOf = (id: string) => `/v1/memories/${checkId(id)}`;

export async function get(http: Http, id: string): Promise<MemoryView> {
  const view = rehashed(await http.ask(views.memoryView, pathOf(id)));
  if (view.id !== id) throw new FalseProofError(1, `the server sent memory ${view.id}, not ${id}`);
  return view;
}

/** An owner's log, or the part of it that `options` pick. It fetches a page at a time. */
export async function* list(http: Http, options: ListOptions, limit = PAGE_SIZE) {
  checkOptions(options, ["space", "key", "live", "since", "until", "order"]);
  const key = ifGiven(options.key, (it) => checkName("key", it));
  const order = options.order === "asc" ? undefined : options.order;
  const all = Object.entries({ ...filters(options), key, live: options.live, order });
  const given = Object.fromEntries(
    all.flatMap(([name, it]) => (it == null ? [] : [[name, `${it}`]])),
  );
  const isWholeLog = Object.keys(given).length === 0;
  let count = 0;
  for (const cursor = new Cursor(); cursor.at !== null; ) {
    const query = new URLSearchParams({ ...given, limit: `${limit}`, cursor: cursor.at });
    const page = await http.ask(views.memoryPage, `/v1/memories?${query}`);
    const entries = page.memories.map(checkedEntry);
    for (const entry of entries) {
      if (entry.erasedBy === null) {
        checkPlace(entry, given.space ?? (key && ""), key);
      } else if ((given.space ?? key ?? given.live) !== undefined) {
        throw new FalseProofError(1, `memory ${entry.leafIndex} is blank, and so fits no filter`);
      }
      if (isWholeLog && entry.leafIndex !== count) {
        throw new FalseProofError(2, `memory ${count} is missing from its place in the log`);
      }
      count += 1;
    }
    if (isWholeLog && !entries.length && page.next !== null) throw leadsNowhere();
    cursor.follow(page.next);
    yield* entries;
  }
}

export async function getByKey(http: Http, key: string, options: Pick<Filters, "space">) {
  checkOptions(options, ["space"]);
  const listing = { ...options, key: checkName("key", key), live: true };
  for await (const entry of list(http, listing, 1)) if (entry.erasedBy === null) return entry;
  return null;
}

export async function recall(http: Http, query: string, options: RecallOptions): Promise<Hit[]> {
  checkOptions(options, ["limit", "mode", "metadata", "where", "space", "since", "until", "asOf"]);
  const limit = ifGiven(options.limit, (it) => checkCount("limit", it));
  const question = {
    query,
    mode: options.mode,
    metadata: ifGiven(options.metadata, (it) => checkMetadata("metadata", it)),
    where: ifGiven(options.where, (it) => checkMetadata("where", it)),
    asOf: ifGiven(options.asOf, (it) => checkCount("asOf", it)),
    ...filters(options),
  };
  const hits: Hit[] = [];
  for (const cursor = new Cursor(); cursor.at !== null && hits.length !== limit; ) {
    const wanted = limit && limit - hits.length;
    const body = { ...question, limit: wanted, cursor: cursor.at || undefined };
    const page = await http.ask(views.hitPage, "/v1/recall", body);
    for (const hit of page.hits.slice(0, wanted)) {
      if (hit.excerpt !== null && !hit.content.includes(hit.excerpt)) {
        throw new FalseProofError(1, `memory ${hit.leafIndex} does not hold its excerpt`);
      }
      hits.push(checkPlace(rehashed(hit), question.space ?? ""));
    }
    if (page.unembedded) {
      console.warn("moorlog: the server is still embedding this log: some memories match by words");
    }
    cursor.follow(page.next);
  }
  return hits;
}

export async function withMemories<M extends Message>(
  http: Http,
  messages: readonly M[],
  limit: number,
): Promise<M[]> {
  const [words = "", half] = [usersWords(messages).at(-1), QUERY_CHARACTERS / 2];
  // A question stands before pasted text, or after it.
  const query = words.length > 2 * half ? `${words.slice(0, half)}\n${words.slice(-half)}` : words;
  const hits = query ? await recall(http, query.toWellFormed(), { limit }) : [];
  return withHits(messages, hits, new Date());
}

function filters({ space, since, until }: Filters) {
  return {
    space: space === "" ? space : ifGiven(space, (it) => checkName("space", it)),
    since: ifGiven(since, (it) => writeTime("since", it)),
    until: ifGiven(until, (it) => writeTime("until", it)),
  };
}

/** JSON would turn NaN into null, which the server takes for "not given". */
function checkCount(field: string, value: number): number {
  if (Number.isSafeInteger(value) && value >= 0) return value;
  throw new InputError(`${field} must be a whole number, 0 or more`);
}

/** The id covers both, so the server can't pass off one key's memory as another's. */
function checkPlace<T extends Fact>(view: T, space?: string, key?: string): T {
  const place = placeOf(view.metadata);
  if ((space ?? place.space) === place.space && (key ?? place.key) === place.key) return view;
  throw new FalseProofError(1, `memory ${view.leafIndex} has another space or key than was asked`);
}

/** A memory that has been hashed again, or else a bare leaf that names its record. */
export function checkedEntry(entry: views.Listed): Entry {
  const { content, metadata, salt, erasedBy } = entry;
  if (erasedBy === null && content !== null && metadata !== null && salt !== null) {
    return rehashed({ ...entry, content, metadata, salt, erasedBy });
  }
  const isBare = content === null && metadata === null && salt === null;
  if (erasedBy !== null && isBare && entry.id === entry.leafHash) {
    return { ...entry, content, metadata, salt, erasedBy };
  }
  throw new FalseProofError(1, `memory ${entry.leafIndex} is neither whole nor erased`);
}

export function rehashed<T extends Fact>(view: T): T {
  const leaf = leafOf(view);
  if (view.id === leaf && view.leafHash === leaf) return view;
  throw new FalseProofError(1, `memory ${view.leafIndex} hashes to ${leaf}, not to ${view.id}`);
}
