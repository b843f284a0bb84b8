// Erasure records, and the rule that no memory is missing from a log unless one names it.

import { FalseProofError } from "../errors.ts";
import { isObject, type Metadata } from "../json.ts";

/** The most that one record lists. */
export const MAX_ERASED_IDS = 1_000;

/** What a record erases: these ids, or every index below `before`. */
export interface Erasure {
  ids: ReadonlySet<string>;
  before: number | null;
}

/** Null unless this is a record's metadata. */
export function erasureOf(metadata: Metadata | null): Erasure | null {
  const { erases, erasesBefore } = isObject(metadata?.moorlog)
    ? metadata.moorlog
    : ({} as Metadata);
  if (typeof erasesBefore === "number" && Number.isSafeInteger(erasesBefore)) {
    return { ids: new Set(), before: erasesBefore };
  }
  if (Array.isArray(erases) && erases.every((id) => typeof id === "string")) {
    return { ids: new Set(erases), before: null };
  }
  return null;
}

/** Follows a log in order, and holds each erased memory to the record that it points to. */
export class BareLeaves {
  count = 0;
  // By the id of the record that is still to come.
  #waiting = new Map<string, { id: string; index: number }[]>();

  /** Whether a bare leaf still waits for its record. */
  get isWaiting(): boolean {
    return this.#waiting.size > 0;
  }

  addBare(id: string, index: number, erasedBy: string): void {
    this.count += 1;
    const bare = this.#waiting.get(erasedBy) ?? [];
    // A record that erases more than it can list goes by index, so the last one speaks for all.
    bare.splice(MAX_ERASED_IDS, 1, { id, index });
    this.#waiting.set(erasedBy, bare);
  }

  /** `metadata` must have been hashed, and found to belong to `id`. */
  addWhole(id: string, metadata: Metadata): void {
    const bare = this.#waiting.get(id);
    if (!bare) return;
    const erasure = erasureOf(metadata);
    const listed = bare.length > MAX_ERASED_IDS ? null : erasure?.ids;
    for (const { id, index } of bare) {
      if (!(listed?.has(id) || index < (erasure?.before ?? 0))) throw unexplained(index);
    }
    this.#waiting.delete(id);
  }

  /** Call this at the end of the log. */
  finish(): void {
    const [first] = [...this.#waiting.values()].flat();
    if (first) throw unexplained(first.index);
  }
}

const unexplained = (index: number) =>
  new FalseProofError(1, `memory ${index} is blank, and no later erasure record names it`);
