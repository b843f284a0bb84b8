// A memory's space, key and time, which are kept in Moorlog's own member of its metadata.
// The SDK builds that member as the server does, so it knows what a receipt must hold.

import { isTextOfSize } from "../bytes.ts";
import { InputError } from "../errors.ts";
import { isObject, type Metadata } from "../json.ts";
import { checkOptions } from "../options.ts";
import { checkContent, checkMetadata, isMemoryId } from "../proof/leaf.ts";

const MAX_NAME_BYTES = 1024;
const RFC_3339 = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)$/;

/** A `Date`, or a time with its zone in RFC 3339. */
export type Time = Date | string;

export interface Fields {
  metadata?: Metadata | undefined;
  /** A part of the log. Recall looks in one space, by default the unnamed one. */
  space?: string | undefined;
  /** The memory supersedes the live one that has this key in its space. */
  key?: string | undefined;
  occurredAt?: Time | undefined;
}

export interface NewMemory extends Fields {
  content: string;
}

export const FIELDS = ["metadata", "space", "key", "occurredAt"] as const;

/** A memory that the server will accept: the request's body, and its metadata as stored. */
export interface Draft {
  body: NewMemory;
  stored: Metadata;
}

export function draft(memory: NewMemory): Draft {
  checkOptions(memory, ["content", ...FIELDS]);
  const content = checkContent(memory.content);
  const metadata = checkMetadata("metadata", memory.metadata ?? {});
  if (Object.hasOwn(metadata, "moorlog")) {
    throw new InputError("metadata.moorlog is reserved: give space, key or occurredAt");
  }
  const { supersedes = [] } = metadata;
  if (!(Array.isArray(supersedes) && supersedes.every(isMemoryId))) {
    throw new InputError("metadata.supersedes must be a list of memory ids");
  }
  const space = ifGiven(memory.space, (it) => checkName("space", it));
  const key = ifGiven(memory.key, (it) => checkName("key", it));
  const at = ifGiven(memory.occurredAt, (it) => writeTime("occurredAt", it));
  const own = Object.entries({ space, key, at }).filter(([, value]) => value !== undefined);
  const stored = own.length
    ? checkMetadata("metadata", { ...metadata, moorlog: Object.fromEntries(own) })
    : metadata;
  return { body: { content, metadata, space, key, occurredAt: at }, stored };
}

export const ifGiven = <T, U>(value: T | null | undefined, use: (value: T) => U): U | undefined =>
  value === undefined || value === null ? undefined : use(value);

export function checkName(field: string, name: unknown): string {
  if (isTextOfSize(name, MAX_NAME_BYTES) && !name.includes("\0")) return name;
  throw new InputError(`${field} must be 1 to 1,024 bytes of UTF-8, with no NUL`);
}

/** In UTC, with no fraction or one of six digits. A time with no zone is refused, not guessed. */
export function writeTime(field: string, given: Time): string {
  const text = given instanceof Date ? given.toJSON() : given;
  const parts = typeof text === "string" ? RFC_3339.exec(text.toUpperCase()) : null;
  const [, day, clock, fraction = "", zone] = parts ?? [];
  // `Date` would take 30 February for a day in March.
  const isReal = new Date(`${day}T${clock}Z`).toJSON()?.startsWith(`${day}T${clock}`);
  // It also keeps only milliseconds, so the fraction is carried beside it.
  const micros = Math.round(Number(fraction.padEnd(7, "0").slice(0, 7)) / 10);
  const utc = new Date(Date.parse(`${day}T${clock}${zone}`) + (micros === 1e6 ? 1000 : 0));
  if (!(isReal && utc.getUTCFullYear() >= 1 && utc.getUTCFullYear() <= 9999)) {
    throw new InputError(`${field} must be a time with its zone, such as 2026-05-17T09:30:00Z`);
  }
  const rest = micros % 1e6 ? `.${String(micros).padStart(6, "0")}` : "";
  return `${utc.toISOString().slice(0, 19)}${rest}Z`;
}

/** Where a memory is filed. The empty string stands for the unnamed space, and for no key. */
export function placeOf(metadata: Metadata): { space: string; key: string } {
  return { space: ownText(metadata, "space"), key: ownText(metadata, "key") };
}

/** When it happened: the writer's word for that, or else when the memory was stored. */
export function timeOf({ metadata, createdAt }: { metadata: Metadata; createdAt: string }): Date {
  try {
    return new Date(writeTime("at", ownText(metadata, "at")));
  } catch {
    return new Date(createdAt);
  }
}

/** Release 0.1 let writers put anything in the member. What is not text counts as absent. */
function ownText({ moorlog: own }: Metadata, name: string): string {
  return isObject(own) && typeof own[name] === "string" ? own[name] : "";
}
