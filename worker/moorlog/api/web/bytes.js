// Bytes, their spellings, and SHA-256.

const BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

export const utf8 = (text) => new TextEncoder().encode(text);
export const toHex = (bytes) => Array.from(bytes, (n) => n.toString(16).padStart(2, "0")).join("");
export const fromHex = (hex) => Uint8Array.from(hex.match(/../g) ?? [], (n) => parseInt(n, 16));
export const fromBase64 = (text) => Uint8Array.from(atob(text), (each) => each.charCodeAt(0));

export function toBase58(bytes) {
  let digits = "";
  for (let rest = BigInt(`0x0${toHex(bytes)}`); rest; rest /= 58n) {
    digits = BASE58[rest % 58n] + digits;
  }
  const zeros = bytes.findIndex(Boolean);
  return "1".repeat(zeros < 0 ? bytes.length : zeros) + digits;
}

/** Null unless the text spells exactly `size` bytes. */
export function fromBase58(text, size) {
  if (text.length > 2 * size || ![...text].every((digit) => BASE58.includes(digit))) return null;
  const number = [...text].reduce((sum, digit) => sum * 58n + BigInt(BASE58.indexOf(digit)), 0n);
  const bytes = fromHex(number.toString(16).padStart(2 * size, "0"));
  return bytes.length === size && toBase58(bytes) === text ? bytes : null;
}

/** The hash of the parts, joined. Hashes travel as hex, so that `===` compares them. */
export async function sha256(...parts) {
  if (!crypto.subtle) throw new Error("browsers hash only under HTTPS, or on localhost");
  const joined = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let at = 0;
  for (const part of parts) {
    joined.set(part, at);
    at += part.length;
  }
  return toHex(new Uint8Array(await crypto.subtle.digest("SHA-256", joined)));
}

/** Reads little-endian fields in order, and throws rather than run past the end. */
export class Reader {
  #rest;

  constructor(bytes) {
    this.#rest = bytes;
  }

  take(size) {
    if (size > this.#rest.length) throw new RangeError("the bytes end too soon");
    const taken = this.#rest.subarray(0, size);
    this.#rest = this.#rest.subarray(size);
    return taken;
  }

  integer(size) {
    return this.take(size).reduceRight((sum, byte) => sum * 256 + byte, 0);
  }

  /** Solana's compact-u16: seven bits a byte. */
  length() {
    const byte = this.integer(1);
    return byte < 128 ? byte : byte - 128 + 128 * this.length();
  }
}
