// Checking a caller's options, which in plain JavaScript no compiler has seen.

import { InputError } from "./errors.ts";
import { isObject } from "./json.ts";

/** A misspelt option would otherwise be ignored in silence. */
export function checkOptions<T extends object>(options: T, known: readonly (keyof T & string)[]) {
  const names: readonly string[] = known;
  if (!isObject(options) || Object.keys(options).some((name) => !names.includes(name))) {
    throw new InputError(`the options must be an object with any of: ${known.join(", ")}`);
  }
}

export function checkNumber(field: string, value: number): number {
  if (typeof value === "number" && value >= 0) return value;
  throw new InputError(`${field} must be a number, 0 or more`);
}

/** The address is never quoted, since it may hold a provider's key. */
export function parseUrl(field: string, text: unknown): URL {
  const url = typeof text === "string" && URL.canParse(text) ? new URL(text) : null;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new InputError(`${field} must be an http:// or https:// address`);
}

/** A variable of the environment, where there is one. */
export const setting = (name: string): string | undefined =>
  globalThis.process?.env?.[name]?.trim() || undefined;
