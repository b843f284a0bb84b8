// Reading a proof bundle, as strictly as `moorlog verify` does.

export const MAX_BUNDLE_BYTES = 16 * 1024 * 1024;

const isText = (value) => typeof value === "string";
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const matches = (pattern) => (value) => isText(value) && pattern.test(value);
const listOf = (fits) => (value) => Array.isArray(value) && value.every(fits);
const optional = (fits) => (value) => value === undefined || value === null || fits(value);
const isHash = matches(/^[0-9a-f]{64}$/);
const isBase58 = matches(/^[1-9A-HJ-NP-Za-km-z]{32,88}$/);
const isCount = (value) => Number.isSafeInteger(value) && value >= 0;

const FIELDS = {
  version: (value) => value === 1,
  genesisHash: (value) => value === null || isBase58(value),
  programId: isBase58,
  registry: isBase58,
  owner: isBase58,
  // A further field would be shown with the memory, but not be covered by its leaf.
  memory: (value) => isObject(value) && Object.keys(value).length === 3,
  "memory.content": isText,
  "memory.metadata": isObject,
  "memory.salt": matches(/^[0-9a-f]{32}$/),
  "proof.leaf": isHash,
  "proof.leafIndex": isCount,
  "proof.siblings": listOf(isHash),
  "proof.directions": listOf((value) => typeof value === "boolean"),
  batchRoot: optional(isHash),
  batchCount: optional(isCount),
  txSignature: optional(isBase58),
  onchainRoot: optional(isHash),
  onchainCount: optional(isCount),
  consistency: optional(listOf(isHash)),
};

export function parseBundle(text) {
  let bundle;
  try {
    bundle = JSON.parse(text);
  } catch {
    throw new Error("not a proof bundle: not valid JSON");
  }
  if (repeatsKey(text)) throw new Error("not a proof bundle: a key appears twice in one object");
  for (const [path, fits] of Object.entries(FIELDS)) {
    if (!fits(path.split(".").reduce((value, key) => value?.[key], bundle))) {
      throw new Error(`not a proof bundle: ${path} is missing or malformed`);
    }
  }
  return bundle;
}

/** JSON.parse keeps the last of two values, while a person who opens the file reads the first. */
function repeatsKey(validJson) {
  const objects = [];
  let string;
  for (let at = 0; at < validJson.length; at++) {
    const character = validJson[at];
    if (character === "{") objects.push(new Set());
    if (character === "}") objects.pop();
    if (character === '"') {
      const start = at++;
      while (validJson[at] !== '"') at += validJson[at] === "\\" ? 2 : 1;
      string = validJson.slice(start, at + 1);
    }
    if (character === ":") {
      const [keys, key] = [objects.at(-1), JSON.parse(string)];
      if (keys.has(key)) return true;
      keys.add(key);
    }
  }
  return false;
}
