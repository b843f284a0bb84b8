// The node, program and registry that the reader trusts. The operator only suggests them.

import { $ } from "./dom.js";
import { ChainError, Program, Rpc } from "./moorlog.js";

const FIELDS = ["rpcUrl", "programId", "registry"];

// With this in place of a node, the steps that need none are still taken.
const NO_NODE = { genesisHash: askForNode, accounts: askForNode };

async function askForNode() {
  throw new ChainError("name an RPC node that you trust, as an https:// address");
}

export function startTrust(site) {
  for (const name of FIELDS) {
    const key = `moorlog.${name}`;
    $(name).value = localStorage.getItem(key) ?? site[name] ?? "";
    $(name).onchange = () => {
      if ($(name).value.trim()) return localStorage.setItem(key, $(name).value);
      localStorage.removeItem(key);
      $(name).value = site[name] ?? "";
    };
  }
}

export function readersTrust(owner) {
  const [rpcUrl, programId, registry] = FIELDS.map((name) => $(name).value.trim());
  const rpc = /^https?:\/\/./i.test(rpcUrl) ? new Rpc(rpcUrl) : NO_NODE;
  return { rpc, program: new Program(programId, registry), owner };
}
