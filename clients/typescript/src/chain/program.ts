// The commitment program as seen from outside: its addresses, accounts and instructions.

import { parseKey, Reader, sha256, toBase58, toHex, utf8 } from "../bytes.ts";
import { EMPTY_TIP, type Tip } from "../proof/tree.ts";
import { findAddress } from "./address.ts";
import type { Account, Landed, Rpc } from "./rpc.ts";

/** The id of the program that ships with Moorlog. */
export const PROGRAM_ID = "Moor1ogCommitment11111111111111111111111111";

const UPGRADEABLE_LOADER = "BPFLoaderUpgradeab1e11111111111111111111111";
const REGISTRY_SIZE = 73;
const USER_COMMIT_SIZE = 129;
const COMMIT_HEAD_SIZE = 60;
// ProgramData begins with a tag (4 bytes), a slot (8), and an optional authority (1 + 32).
const HAS_AUTHORITY_AT = 12;
const PROGRAM_DATA_HEAD = 45;

/** A log's tip, as the chain holds it. */
export interface UserCommit {
  registry: string;
  owner: string;
  merkleRoot: string;
  memoryCount: number;
  slot: number;
  /** When it last moved, in seconds since 1970. */
  unixTime: number;
}

export const tipOf = (account: UserCommit | null): Tip =>
  account?.memoryCount ? { size: account.memoryCount, root: account.merkleRoot } : EMPTY_TIP;

/** Anchor starts each account and instruction with eight bytes of the hash of its name. */
const isNamed = (data: Uint8Array, name: string) =>
  toHex(data.subarray(0, 8)) === sha256(utf8(name)).slice(0, 16);

/** One registry of one deployment of the program. */
export class Program {
  readonly #registry: Uint8Array;

  constructor(
    readonly id: string,
    readonly registry: string,
  ) {
    parseKey(id, "program id");
    this.#registry = parseKey(registry, "registry");
  }

  addressOf(owner: string): string {
    return findAddress([utf8("commit"), this.#registry, parseKey(owner, "owner")], this.id);
  }

  /** The address of the ledger's `UserCommit`. Only a shared registry has an account there. */
  get ledger(): string {
    return findAddress([utf8("ledger"), this.#registry], this.id);
  }

  #holds(account: Account | null | undefined, name: string, size: number): account is Account {
    if (account?.owner !== this.id) return false;
    return account.data.length === size && isNamed(account.data, `account:${name}`);
  }

  isRegistry(account: Account | null | undefined): boolean {
    return this.#holds(account, "Registry", REGISTRY_SIZE);
  }

  /** Null unless the account is one of this program's `UserCommit`s. */
  asUserCommit(account: Account | null | undefined): UserCommit | null {
    if (!this.#holds(account, "UserCommit", USER_COMMIT_SIZE)) return null;
    const reader = new Reader(account.data.subarray(8));
    return {
      registry: reader.key(),
      owner: reader.key(),
      merkleRoot: toHex(reader.take(32)),
      memoryCount: reader.integer(8),
      slot: reader.integer(8),
      unixTime: reader.integer(8),
    };
  }

  /** The tips committed to one account. This reads instructions: any program can imitate logs. */
  tipsCommitted({ succeeded, calls }: Landed, address: string): Tip[] {
    return (succeeded ? calls : [])
      .filter(({ programId, accounts }) => programId === this.id && accounts[2] === address)
      .filter(({ data }) => data.length >= COMMIT_HEAD_SIZE && isNamed(data, "global:commit"))
      .map(({ data }) => {
        const reader = new Reader(data.subarray(16));
        return { size: reader.integer(8), root: toHex(reader.take(32)) };
      });
  }

  /** Who can still change the program's rules, if anyone. */
  async readUpgradeAuthority(rpc: Rpc): Promise<string | null> {
    const address = findAddress([parseKey(this.id, "program id")], UPGRADEABLE_LOADER);
    const dataSlice = { offset: 0, length: PROGRAM_DATA_HEAD };
    const read = async (commitment: string) =>
      (await rpc.accounts([address], { commitment, dataSlice }))[0];
    // It may have just been deployed.
    const account = (await read("finalized")) ?? (await read("confirmed"));
    if (account?.data[HAS_AUTHORITY_AT] !== 1) return null;
    return toBase58(account.data.subarray(HAS_AUTHORITY_AT + 1, PROGRAM_DATA_HEAD));
  }
}
