// How a tenant's name for a user becomes an owner. The server and the SDK each work it out.

import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { fromHex, isTextOfSize, toBase58, utf8 } from "../bytes.ts";
import { InputError } from "../errors.ts";

const MAX_NAME_BYTES = 256;

export function parseNamespace(text: unknown): Uint8Array {
  if (typeof text === "string" && /^[0-9a-f]{64}$/i.test(text.trim())) return fromHex(text.trim());
  throw new InputError("namespace must be 64 hex digits, as `moorlog tenant create` printed it");
}

/** A name is taken exactly as given: case, spaces and Unicode form all count. */
export function ownerOfName(namespace: Uint8Array, name: string): string {
  if (!isTextOfSize(name, MAX_NAME_BYTES)) {
    throw new InputError(`a user's name must be text of 1 to ${MAX_NAME_BYTES} bytes in UTF-8`);
  }
  return toBase58(hmac(sha256, namespace, utf8(`moorlog owner${name}`)));
}
