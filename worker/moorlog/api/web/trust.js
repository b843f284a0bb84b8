// The node, program and registry that the reader trusts. The operator only suggests them.

import { Chain } from "./chain.js";
import { $ } from "./dom.js";

const FIELDS = ["rpcUrl", "programId", "registry"];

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

export const readersChain = () =>
  new Chain(Object.fromEntries(FIELDS.map((name) => [name, $(name).value.trim()])));
