// Reading memories. Each is hashed here, and a damaged one takes its place as `{leafIndex, isDamaged}`.

import { ask, noteDamage } from "./api.js";
import { checkedEntry, FalseProofError, isMemoryId, placeOf } from "./moorlog.js";
import { count } from "./progress.js";

const MAX_PAGE = 500;
/** The most that the server gives in one answer to a search. */
export const MOST_HITS = 1_000;

// Only a new memory can supersede or erase another, so these hold until the log grows.
let recent = { count: null, byId: new Map() };

function knownById() {
  if (recent.count !== count.peek()) recent = { count: count.peek(), byId: new Map() };
  return recent.byId;
}

/** The memories `[start, end)`, in order; fewer if the log ends first. */
export async function* readRange(start, end, signal) {
  while (start < end) {
    const limit = Math.min(end - start, MAX_PAGE);
    let page;
    try {
      page = (await ask(`/v1/memories?cursor=${start}&limit=${limit}`, signal)).memories;
    } catch (error) {
      const at = error.code === "damaged" ? error.leafIndex : null;
      if (at === null || at < start || at >= start + limit) throw error;
      yield* readRange(start, at, signal);
      yield { leafIndex: at, isDamaged: true };
      start = at + 1;
      continue;
    }
    if (!page.length) return;
    for (const entry of page.slice(0, limit)) yield checked(entry, start++);
  }
}

/** The last `most` memories of a log of this length, newest first. */
export async function readNewest(length, most, signal) {
  const known = knownById();
  const entries = await Array.fromAsync(readRange(Math.max(length - most, 0), length, signal));
  for (const entry of entries) known.set(entry.id, entry);
  return entries.reverse();
}

export const readAt = async (index, signal) =>
  (await Array.fromAsync(readRange(index, index + 1, signal)))[0];

/** Null if it was erased. */
export async function readById(id, signal) {
  const known = knownById().get(id);
  if (known) return known.erasedBy ? null : known;
  try {
    const entry = await ask(`/v1/memories/${id}`, signal);
    return checked({ ...entry, id }, entry.leafIndex);
  } catch (error) {
    if (error.status === 410) return null;
    if (error.code === "damaged") return { leafIndex: error.leafIndex, isDamaged: true };
    throw error;
  }
}

/** The ids that a memory replaced: those that it names, and the one before it with its key. */
export async function replacedBy({ metadata, leafIndex }, signal) {
  const ids = [metadata.supersedes].flat().filter(isMemoryId);
  const { space, key } = placeOf(metadata);
  if (key && leafIndex > 0) {
    const query = new URLSearchParams({ space, key, order: "desc", cursor: leafIndex, limit: 1 });
    ids.push(...(await ask(`/v1/memories?${query}`, signal)).memories.map(({ id }) => id));
  }
  return [...new Set(ids)];
}

/**
 * `#137` and an id name one memory. Anything else is a question, or with `isExact`, a text.
 * It gives the first `limit` as `entries`, and the `total` that match. With `isOpenEnded`, the
 * server did not reach the log's start, so more than that may match.
 */
export async function search({ query, isExact }, limit, signal) {
  const [, index] = /^#\s*(\d[\d,]{0,17})$/.exec(query) ?? [];
  if (index) return only(await readAt(Number(index.replaceAll(",", "")), signal));
  const id = query.toLowerCase();
  if (isMemoryId(id)) {
    const entry = await readById(id, signal).catch((error) => {
      if (error.status !== 404) throw error;
    });
    return { ...only(entry), isErased: entry === null };
  }
  const found = await (isExact ? holding : nearest)(query, limit, signal);
  const entries = found.hits.slice(0, limit).map((hit) => checked(hit, hit.leafIndex));
  const { total, isOpenEnded, isPartial } = found;
  const hasMore = isOpenEnded || total > entries.length;
  return { entries, total, hasMore, isOpenEnded, isPartial, isByWords: true };
}

async function nearest(query, limit, signal) {
  const { hits, more = 0, unembedded } = await ask("/v1/recall", signal, { query, limit });
  return { hits, total: hits.length + more, isPartial: unembedded > 0 };
}

/** Only the hits themselves tell how many there are, so this takes all that an answer can hold. */
async function holding(query, least, signal) {
  const [question, hits] = [{ query, mode: "substring", limit: MOST_HITS }, []];
  // The server cuts a long walk through the log short, and says where to go on.
  do {
    const page = await ask("/v1/recall", signal, question);
    hits.push(...page.hits);
    question.cursor = page.next;
  } while (question.cursor && hits.length < least);
  return { hits, total: hits.length, isOpenEnded: Boolean(question.cursor) };
}

const only = (entry) => ({ entries: entry ? [entry] : [], total: entry ? 1 : 0 });

function checked(entry, leafIndex) {
  let result = { leafIndex, isDamaged: true };
  try {
    if (entry.leafIndex === leafIndex) result = checkedEntry(entry);
  } catch (error) {
    if (!(error instanceof FalseProofError)) throw error;
  }
  noteDamage(leafIndex, Boolean(result.isDamaged));
  return result;
}
