// JSON that means the same to every reader (I-JSON, RFC 7493), and the shapes that it must have.

import * as v from "valibot";
import { InputError } from "./errors.ts";

/** A JSON object. */
export type Metadata = Record<string, unknown>;

export type Shape<T> = v.GenericSchema<unknown, T>;

/** An object literal, and not an array, a `Date` or a `Map`, from this realm or another. */
export function isObject(value: unknown): value is Metadata {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export const matching = (pattern: RegExp): Shape<string> => v.pipe(v.string(), v.regex(pattern));
export const nullable = <T>(shape: Shape<T>): Shape<T | null> => v.nullish(shape, null);

export const hash = matching(/^[0-9a-f]{64}$/);
export const hashes = v.array(hash);
export const salt = matching(/^[0-9a-f]{32}$/);
export const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
// Taken as it is. A copy would lose a member named `__proto__`, and so hash to another leaf.
export const metadata = v.custom<Metadata>(isObject);

/** The value, without the members that the shape does not know. The error never quotes it. */
export function conform<T>(shape: Shape<T>, value: unknown): T {
  const result = v.safeParse(shape, value, { abortEarly: true });
  if (result.success) return result.output;
  const path = v.getDotPath(result.issues[0]);
  const field = path === null ? "the whole" : printable(path);
  throw new InputError(`${field} is missing, malformed or out of place`);
}

/** Someone else's words, made safe for a terminal or a log. */
export const printable = (text: string): string => text.slice(0, 300).replace(/\p{C}/gu, "");

export function parseJson(text: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    // The rest of the engine's message may quote the text.
    const [where = ""] = / at position \d+/.exec((error as Error).message) ?? [];
    throw new InputError(`not valid JSON${where}`);
  }
  if (repeatsKey(text)) throw new InputError("a key appears twice in one object");
  return value;
}

/** `JSON.parse` keeps the last of two values, while a person who opens the file reads the first. */
function repeatsKey(validJson: string): boolean {
  const objects: Set<string>[] = [];
  let [start, end] = [0, 0]; // of the latest string
  for (let at = 0; at < validJson.length; at++) {
    const character = validJson[at];
    if (character === "{") objects.push(new Set());
    if (character === "}") objects.pop();
    if (character === '"') {
      start = at++;
      while (validJson[at] !== '"') at += validJson[at] === "\\" ? 2 : 1;
      end = at + 1;
    }
    if (character === ":") {
      const [keys, key] = [objects.at(-1), JSON.parse(validJson.slice(start, end))];
      if (keys?.has(key)) return true;
      keys?.add(key);
    }
  }
  return false;
}
