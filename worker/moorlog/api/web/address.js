// Solana's program-derived addresses.

import { fromBase58, fromHex, sha256, toBase58, toHex, utf8 } from "./bytes.js";

// The curve of ed25519 is -x² + y² = 1 + Dx²y², modulo P.
const P = 2n ** 255n - 19n;
const D = P - ((121665n * power(121666n, P - 2n)) % P);

function power(base, exponent) {
  let result = 1n;
  for (; exponent; exponent >>= 1n, base = (base * base) % P) {
    if (exponent & 1n) result = (result * base) % P;
  }
  return result;
}

/** A key holds y. It is on the curve if x² = (y² - 1) / (Dy² + 1) has a root: Euler's criterion. */
export function isOnCurve(key) {
  const y = BigInt(`0x${toHex(key.toReversed())}`) % 2n ** 255n;
  return power(((y * y + P - 1n) * (D * y * y + 1n)) % P, (P - 1n) / 2n) <= 1n;
}

export function parseKey(text, what) {
  const key = fromBase58(text, 32);
  if (!key) throw new Error(`the ${what} must be a 32-byte address in base58`);
  return key;
}

/** The first candidate off the curve, for which nobody can hold a private key. */
export async function findAddress(seeds, programId) {
  const tail = [parseKey(programId, "program"), utf8("ProgramDerivedAddress")];
  for (let bump = 255; bump > 0; bump--) {
    const candidate = fromHex(await sha256(...seeds, [bump], ...tail));
    if (!isOnCurve(candidate)) return toBase58(candidate);
  }
  throw new Error("these seeds give no address");
}
