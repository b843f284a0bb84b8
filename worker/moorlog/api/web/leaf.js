// How a memory becomes a leaf.

import { sha256, utf8 } from "./bytes.js";

/** RFC 8785, which defines numbers and strings as JavaScript writes them. */
export function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (value !== null && typeof value === "object") {
    const keys = Object.keys(value).sort();
    return `{${keys.map((key) => `${canonical(key)}:${canonical(value[key])}`).join(",")}}`;
  }
  if (typeof value === "string" && !value.isWellFormed()) {
    throw new RangeError("it holds a lone surrogate");
  }
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new RangeError("it holds a number too large for a double");
  }
  return JSON.stringify(value);
}

export const hashLeaf = async ({ content, metadata, salt }) =>
  sha256([0], utf8(canonical({ content, metadata, salt, v: 1 })));
