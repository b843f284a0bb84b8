// What a memory may hold, and how it becomes a leaf.

import { isTextOfSize, sha256, utf8 } from "../bytes.ts";
import { InputError } from "../errors.ts";
import { isObject, type Metadata } from "../json.ts";

const MAX_CONTENT_BYTES = 1024 * 1024;
const MAX_METADATA_BYTES = 64 * 1024;
const MAX_METADATA_DEPTH = 32;

/** What is hashed to make a leaf. */
export interface Memory {
  content: string;
  metadata: Metadata;
  salt: string;
}

export const isMemoryId = (id: unknown): id is string =>
  typeof id === "string" && /^[0-9a-f]{64}$/.test(id);

/** RFC 8785, which defines numbers and strings as JavaScript writes them. */
export function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${Array.from(value, canonical).join(",")}]`;
  if (isObject(value)) {
    const keys = Object.keys(value).sort();
    return `{${keys.map((key) => `${canonical(key)}:${canonical(value[key])}`).join(",")}}`;
  }
  const flaw = flawOf(value);
  if (flaw) throw new InputError(`the memory holds ${flaw}`);
  return JSON.stringify(value);
}

/** What keeps this from being a string, a number, a boolean or null of JSON. */
function flawOf(value: unknown): string | null {
  if (typeof value === "string") {
    return value.isWellFormed() ? null : "a lone surrogate, which is not valid Unicode";
  }
  if (typeof value === "number") {
    return Number.isFinite(value) ? null : "NaN or a number too large for a double";
  }
  if (value === null || typeof value === "boolean") return null;
  return `${value === undefined ? value : `a ${value.constructor?.name}`}, which is not JSON`;
}

export function hashLeaf({ content, metadata, salt }: Memory): string {
  try {
    return sha256(Uint8Array.of(0), utf8(canonical({ content, metadata, salt, v: 1 })));
  } catch (error) {
    throw error instanceof RangeError ? new InputError("the memory is nested too deeply") : error;
  }
}

export function checkContent(content: unknown): string {
  if (isTextOfSize(content, MAX_CONTENT_BYTES)) return content;
  throw new InputError("content must be a non-empty string of valid Unicode, of up to 1 MiB");
}

/** A copy of an object that is within the limits on metadata, safe from the caller's changes. */
export function checkMetadata(field: string, metadata: unknown): Metadata {
  if (!isObject(metadata)) throw new InputError(`${field} must be a JSON object`);
  const tooLarge = "is over the limit of 64 KiB";
  const refuse = (why: string): never => {
    throw new InputError(`${field} ${why}`);
  };
  let values = 0;
  const check = (value: unknown, depth: number): void => {
    if (++values > MAX_METADATA_BYTES) refuse(tooLarge);
    if (Array.isArray(value) || isObject(value)) {
      if (depth > MAX_METADATA_DEPTH) refuse(`is nested more than ${depth - 1} levels deep`);
      const members = Array.isArray(value) ? value : Object.entries(value).flat();
      for (const member of members) check(member, depth + 1);
    } else {
      const flaw = flawOf(value) ?? flawToStore(value);
      if (flaw) refuse(`holds ${flaw}`);
    }
  };
  check(metadata, 1);
  const text = canonical(metadata);
  return isTextOfSize(text, MAX_METADATA_BYTES) ? JSON.parse(text) : refuse(tooLarge);
}

function flawToStore(value: unknown): string | null {
  if (typeof value === "string" && value.includes("\0")) {
    return "a NUL character, which Postgres can't store";
  }
  // From 1e21 on, a number is written with an exponent, and so does not claim to be exact.
  if (typeof value === "number" && Math.abs(value) >= 2 ** 53 && Math.abs(value) < 1e21) {
    return "an integer beyond ±(2^53 - 1); write it as a string";
  }
  return null;
}
