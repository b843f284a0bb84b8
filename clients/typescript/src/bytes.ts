// Bytes and their spellings. Hashes travel as hex and keys as base58, so that `===` compares them.

import { sha256 as hash } from "@noble/hashes/sha2.js";
import { bytesToHex, concatBytes, hexToBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { base58, base64 } from "@scure/base";
import { InputError } from "./errors.ts";

export const toHex: (bytes: Uint8Array) => string = bytesToHex;
export const fromHex: (hex: string) => Uint8Array = hexToBytes;
export const utf8: (text: string) => Uint8Array = utf8ToBytes;
export const fromBase64 = (text: string): Uint8Array => base64.decode(text);
export const toBase58 = (bytes: Uint8Array): string => base58.encode(bytes);

/** The hash of the parts, joined. */
export const sha256 = (...parts: Uint8Array[]): string => toHex(hash(concatBytes(...parts)));

/** Not `randomUUID`, which browsers offer only under HTTPS. */
export const randomHex = (): string => toHex(crypto.getRandomValues(new Uint8Array(16)));

/** Null unless the text spells exactly `size` bytes. */
export function fromBase58(text: string, size: number): Uint8Array | null {
  try {
    const bytes = base58.decode(text);
    return bytes.length === size ? bytes : null;
  } catch {
    return null;
  }
}

export function parseKey(text: unknown, what: string): Uint8Array {
  const key = typeof text === "string" && fromBase58(text, 32);
  if (!key) throw new InputError(`the ${what} must be a 32-byte address in base58`);
  return key;
}

/** Whether this is text that takes 1 to `most` bytes in UTF-8. */
export function isTextOfSize(text: unknown, most: number): text is string {
  if (typeof text !== "string" || text === "" || text.length > most) return false;
  return text.isWellFormed() && utf8(text).length <= most;
}

/** Reads little-endian fields in order, and throws rather than run past the end. */
export class Reader {
  #rest: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.#rest = bytes;
  }

  take(size: number): Uint8Array {
    if (size > this.#rest.length) throw new RangeError("the bytes end too soon");
    const taken = this.#rest.subarray(0, size);
    this.#rest = this.#rest.subarray(size);
    return taken;
  }

  key(): string {
    return toBase58(this.take(32));
  }

  integer(size: number): number {
    return this.take(size).reduceRight((sum, byte) => sum * 256 + byte, 0);
  }

  /** Solana's compact-u16: seven bits a byte. */
  length(): number {
    const byte = this.integer(1);
    return byte < 128 ? byte : byte - 128 + 128 * this.length();
  }
}
