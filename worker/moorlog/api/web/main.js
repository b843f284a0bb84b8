// Starting the page, signing in, and moving between the three views.

import { ask, hasToken, signIn, signOut } from "./api.js";
import { startChat } from "./chat-view.js";
import { $, el, guarded, short } from "./dom.js";
import { startLog } from "./log-view.js";
import { startParity } from "./parity.js";
import { progress, refresh, watch } from "./progress.js";
import { startTrust } from "./trust.js";
import { startVerify, verifyMemory } from "./verify-view.js";
import { discoverWallets, tokenFrom } from "./wallets.js";

const ROUTE = /^#(chat|log|verify)(?:\/([0-9a-f]{64}))?$/;

function route() {
  const [, view = "chat", id] = ROUTE.exec(location.hash) ?? [];
  const needsOwner = view !== "verify" || id;
  const shown = $(needsOwner && !hasToken() ? "sign-in" : view);
  for (const section of document.querySelectorAll("main > section")) {
    section.hidden = section !== shown;
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  }
  $("account").hidden = !hasToken();
  if (shown.id === "verify" && id) verifyMemory(id);
  if (shown.id === "log") refresh();
  return shown;
}

function signingIn(getToken) {
  return guarded($("sign-in-problem"), async () => {
    await signIn(await getToken());
    $("api-key").value = "";
    await refresh();
    route().focus({ preventScroll: true });
  });
}

async function start() {
  const site = await ask("v1/site");
  startTrust(site);
  startChat(site.model);
  startLog();
  startParity();
  startVerify();
  watch(() => $("who").replaceChildren(short(progress.owner)));
  $("sign-out").onclick = guarded($("outage"), signOut);
  $("key-form").onsubmit = signingIn(() => $("api-key").value.trim());
  discoverWallets((wallet) => {
    const onclick = signingIn(() => tokenFrom(wallet));
    $("wallets").append(el("button.primary", { onclick }, `Sign in with ${wallet.name}`));
  });
  if (hasToken()) await refresh();
  addEventListener("hashchange", () => {
    route().focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  route();
}

guarded($("outage"), start)();
