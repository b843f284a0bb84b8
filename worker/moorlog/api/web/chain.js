// What the reader's own RPC node says of the commitment program. Nothing here asks the API.

import { findAddress, parseKey } from "./address.js";
import { Reader, fromBase64, sha256, toBase58, toHex, utf8 } from "./bytes.js";
import { callsIn } from "./transaction.js";

const UPGRADEABLE_LOADER = "BPFLoaderUpgradeab1e11111111111111111111111";
const USER_COMMIT_SIZE = 129;
const COMMIT_HEAD_SIZE = 60;
const FINALIZED = { commitment: "finalized", encoding: "base64" };
const TIMEOUT_MS = 15_000;

/** The node is down, or makes no sense. That says nothing about a proof. */
export class ChainError extends Error {}

const isTagged = async (data, name) =>
  toHex(data.subarray(0, 8)) === (await sha256(utf8(name))).slice(0, 16);

export class Chain {
  constructor({ rpcUrl, programId, registry }) {
    Object.assign(this, { rpcUrl, programId, registry });
  }

  async addressOf(owner) {
    const seeds = [utf8("commit"), parseKey(this.registry, "registry"), parseKey(owner, "owner")];
    return findAddress(seeds, this.programId);
  }

  genesisHash() {
    return this.#call("getGenesisHash", [], (hash) => hash.trim());
  }

  /** {owner, data}; or null for an address that is unused, or was only sent lamports. */
  account(address, options = {}) {
    return this.#call("getMultipleAccounts", [[address], { ...FINALIZED, ...options }], (found) => {
      const [account] = found.value;
      if (account === null || account.data[0] === "") return null;
      return { owner: account.owner, data: fromBase64(account.data[0]) };
    });
  }

  /** The tip that an account holds, or null if it is not one of the program's `UserCommit`s. */
  async tipIn({ owner, data }) {
    const isOurs = owner === this.programId && data.length === USER_COMMIT_SIZE;
    if (!isOurs || !(await isTagged(data, "account:UserCommit"))) return null;
    const reader = new Reader(data.subarray(72));
    const [root, size] = [toHex(reader.take(32)), reader.integer(8)];
    return { size, root: size ? root : await sha256() };
  }

  /** Who can still change the program's rules, if anyone. */
  async upgradeAuthority() {
    const address = await findAddress([parseKey(this.programId, "program")], UPGRADEABLE_LOADER);
    const account = await this.account(address, { dataSlice: { offset: 0, length: 45 } });
    return account?.data[12] === 1 ? toBase58(account.data.subarray(13, 45)) : null;
  }

  /** {succeeded, calls}, or null if the node has no such finalized transaction. */
  transaction(signature) {
    const options = { ...FINALIZED, maxSupportedTransactionVersion: 1 };
    return this.#call("getTransaction", [signature, options], (found) => {
      if (found === null) return null;
      const { writable = [], readonly = [] } = found.meta.loadedAddresses ?? {};
      const calls = callsIn(fromBase64(found.transaction[0]), [...writable, ...readonly]);
      return { succeeded: found.meta.err === null, calls };
    });
  }

  /** The tips committed to one account, from instructions: any program can imitate our logs. */
  async tipsCommitted({ succeeded, calls }, address) {
    const tips = [];
    for (const { programId, accounts, data } of succeeded ? calls : []) {
      const isOurs = programId === this.programId && accounts[2] === address;
      if (isOurs && data.length >= COMMIT_HEAD_SIZE && (await isTagged(data, "global:commit"))) {
        const reader = new Reader(data.subarray(16));
        tips.push({ size: reader.integer(8), root: toHex(reader.take(32)) });
      }
    }
    return tips;
  }

  async #call(method, params, read) {
    // An empty or relative address would quietly mean the operator's server.
    if (!/^https?:\/\//i.test(this.rpcUrl)) {
      throw new ChainError("name an RPC node that you trust, as an https:// address");
    }
    const response = await fetch(this.rpcUrl, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
      credentials: "omit",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch(() => {
      throw new ChainError("the RPC node did not answer; it must use HTTPS and allow browsers");
    });
    if (!response.ok) throw new ChainError(`the RPC node answered HTTP ${response.status}`);
    try {
      const { result, error } = await response.json();
      if (error) throw new ChainError(`the RPC node refused ${method} (${Number(error.code)})`);
      return read(result);
    } catch (error) {
      if (error instanceof ChainError) throw error;
      throw new ChainError(`the RPC node garbled its ${method} answer`);
    }
  }
}
