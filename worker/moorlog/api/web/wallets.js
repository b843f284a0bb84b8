// Signing in with any wallet that speaks the Wallet Standard.

import { ask } from "./api.js";
import { toBase58, utf8 } from "./moorlog.js";

const [CONNECT, SIGN] = ["standard:connect", "solana:signMessage"];

/** Wallets may load before the page or after it, so each side announces itself. */
export function discoverWallets(found) {
  const app = {
    register(...wallets) {
      wallets.filter(({ features }) => features[CONNECT] && features[SIGN]).forEach(found);
      return () => {};
    },
  };
  addEventListener("wallet-standard:register-wallet", ({ detail: announce }) => announce(app));
  dispatchEvent(new CustomEvent("wallet-standard:app-ready", { detail: app }));
}

export async function tokenFrom(wallet) {
  const { accounts } = await wallet.features[CONNECT].connect();
  const account = accounts.find(({ chains }) => chains.some((name) => name.startsWith("solana:")));
  if (!account) throw new Error("the wallet shared no Solana account");
  const { message } = await ask("v1/auth/challenge", { body: { owner: account.address } });
  // Anything else could be a transaction, or another site's challenge.
  if (!message.startsWith(`${location.host} wants you to sign in with your Solana account:\n`)) {
    throw new Error(`the challenge is not for ${location.host}: open the page at MOORLOG_API_URL`);
  }
  const [signed] = await wallet.features[SIGN].signMessage({ account, message: utf8(message) });
  const signature = toBase58(Uint8Array.from(signed.signature));
  return (await ask("v1/auth/wallet", { body: { message, signature } })).token;
}
