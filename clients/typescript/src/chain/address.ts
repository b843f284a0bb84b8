// Solana's program-derived addresses.

import { fromHex, parseKey, sha256, toBase58, toHex, utf8 } from "../bytes.ts";

// The curve of ed25519 is -x² + y² = 1 + Dx²y², modulo P.
const P = 2n ** 255n - 19n;
const D = P - ((121665n * power(121666n, P - 2n)) % P);

function power(base: bigint, exponent: bigint): bigint {
  let result = 1n;
  for (; exponent; exponent >>= 1n, base = (base * base) % P) {
    if (exponent & 1n) result = (result * base) % P;
  }
  return result;
}

/** A key holds y. It is on the curve if x² = (y² - 1) / (Dy² + 1) has a root: Euler's criterion. */
export function isOnCurve(key: Uint8Array): boolean {
  const y = BigInt(`0x${toHex(key.toReversed())}`) % 2n ** 255n;
  return power(((y * y + P - 1n) * (D * y * y + 1n)) % P, (P - 1n) / 2n) <= 1n;
}

/** The first candidate off the curve, for which nobody can hold a private key. */
export function findAddress(seeds: Uint8Array[], programId: string): string {
  const tail = [parseKey(programId, "program id"), utf8("ProgramDerivedAddress")];
  for (let bump = 255; bump > 0; bump--) {
    const candidate = fromHex(sha256(...seeds, Uint8Array.of(bump), ...tail));
    if (!isOnCurve(candidate)) return toBase58(candidate);
  }
  throw new RangeError("these seeds give no address");
}
