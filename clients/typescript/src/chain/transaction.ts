// The top-level instructions of a legacy, v0 or v1 (SIMD-0385) transaction.

import { Reader } from "../bytes.ts";

const [V0, V1] = [0x80, 0x81];

export interface Call {
  programId: string;
  accounts: string[];
  data: Uint8Array;
}

const repeat = <T>(count: number, read: () => T) => Array.from({ length: count }, read);

/** `loaded` are the keys that came from lookup tables. */
export function callsIn(bytes: Uint8Array, loaded: string[]): Call[] {
  const { keys, instructions } = (bytes[0] === V1 ? readV1 : readClassic)(new Reader(bytes));
  const named = [...keys, ...loaded];
  const keyAt = (index: number) => {
    const key = named[index];
    if (key === undefined) throw new RangeError("an instruction names no account");
    return key;
  };
  return instructions.map(({ program, accounts, data }) => ({
    programId: keyAt(program),
    accounts: Array.from(accounts, keyAt),
    data,
  }));
}

function readClassic(reader: Reader) {
  reader.take(64 * reader.length()); // signatures
  const first = reader.integer(1); // the version, or a legacy header's first byte
  if (first > V0) throw new RangeError("the transaction is of an unknown version");
  reader.take(first === V0 ? 3 : 2); // the header
  const keys = repeat(reader.length(), () => reader.key());
  reader.take(32); // the blockhash
  const instructions = repeat(reader.length(), () => ({
    program: reader.integer(1),
    accounts: reader.take(reader.length()),
    data: reader.take(reader.length()),
  }));
  return { keys, instructions };
}

function readV1(reader: Reader) {
  reader.take(4); // the version and the header
  const configMask = reader.integer(4);
  reader.take(32); // the blockhash
  const [instructionCount, keyCount] = [reader.integer(1), reader.integer(1)];
  const keys = repeat(keyCount, () => reader.key());
  reader.take(4 * configMask.toString(2).replaceAll("0", "").length); // a word for each bit set
  const heads = repeat(instructionCount, () => ({
    program: reader.integer(1),
    accountCount: reader.integer(1),
    dataSize: reader.integer(2),
  }));
  const instructions = heads.map(({ program, accountCount, dataSize }) => ({
    program,
    accounts: reader.take(accountCount),
    data: reader.take(dataSize),
  }));
  return { keys, instructions };
}
