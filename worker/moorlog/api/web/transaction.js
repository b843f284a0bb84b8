// The top-level instructions of a legacy, v0 or v1 (SIMD-0385) transaction.

import { Reader, toBase58 } from "./bytes.js";

const [V0, V1] = [0x80, 0x81];

const repeat = (count, read) => Array.from({ length: count }, read);
const readKeys = (reader, count) => repeat(count, () => toBase58(reader.take(32)));

/** Each is {programId, accounts, data}. `loaded` are the keys that came from lookup tables. */
export function callsIn(bytes, loaded = []) {
  const { keys, instructions } = (bytes[0] === V1 ? readV1 : readClassic)(new Reader(bytes));
  const named = [...keys, ...loaded];
  const keyAt = (index) => {
    if (index >= named.length) throw new RangeError("an instruction names no account");
    return named[index];
  };
  return instructions.map(({ program, accounts, data }) => ({
    programId: keyAt(program),
    accounts: Array.from(accounts, keyAt),
    data,
  }));
}

function readClassic(reader) {
  reader.take(64 * reader.length()); // signatures
  const first = reader.integer(1); // the version, or a legacy header's first byte
  if (first > V0) throw new RangeError("the transaction is of an unknown version");
  reader.take(first === V0 ? 3 : 2); // the header
  const keys = readKeys(reader, reader.length());
  reader.take(32); // the blockhash
  const instructions = repeat(reader.length(), () => ({
    program: reader.integer(1),
    accounts: reader.take(reader.length()),
    data: reader.take(reader.length()),
  }));
  return { keys, instructions };
}

function readV1(reader) {
  reader.take(4); // the version and the header
  const configMask = reader.integer(4);
  reader.take(32); // the blockhash
  const [instructionCount, keyCount] = reader.take(2);
  const keys = readKeys(reader, keyCount);
  reader.take(4 * configMask.toString(2).replaceAll("0", "").length); // a word for each bit set
  const heads = repeat(instructionCount, () => [1, 1, 2].map((size) => reader.integer(size)));
  const instructions = heads.map(([program, accountCount, dataSize]) => ({
    program,
    accounts: reader.take(accountCount),
    data: reader.take(dataSize),
  }));
  return { keys, instructions };
}
