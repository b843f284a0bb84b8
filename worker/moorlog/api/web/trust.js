// The node, program and registry that the reader trusts. The operator only suggests them.

import { keptInBrowser } from "./kept.js";
import { ChainError, fromBase58, Program, Rpc } from "./moorlog.js";
import { computed } from "./preact.js";

const NAMES = ["rpcUrl", "programId", "registry"];

/** What the reader chose for each, or the empty string. */
export const chosen = Object.fromEntries(NAMES.map((name) => [name, keptInBrowser(name, "")]));
/** It changes whenever one of them does, and so is an input of every verdict. */
export const choices = computed(() => JSON.stringify(NAMES.map((name) => chosen[name].value)));

export const settingOf = (site, name) => chosen[name].value || site[name] || "";

/** What is wrong with a field's text, if anything. */
export function flawIn(name, text) {
  if (!text) return null;
  if (name !== "rpcUrl") return fromBase58(text, 32) ? null : "That is not a Solana address.";
  return /^https?:\/\//i.test(text) && URL.canParse(text)
    ? null
    : "Give an address that starts with https://";
}

// With this in place of a node, the steps that need none are still taken.
const NO_NODE = { genesisHash: askForNode, accounts: askForNode };

async function askForNode() {
  throw new ChainError("name an RPC node that you trust, under Verify");
}

export function trustOf(site, owner, signal) {
  const [rpcUrl, programId, registry] = NAMES.map((name) => settingOf(site, name));
  const rpc = rpcUrl ? new Rpc(rpcUrl, signal) : NO_NODE;
  return { rpc, program: new Program(programId, registry), owner };
}
