// Signing in with any wallet that speaks the Wallet Standard.

import { ask } from "./api.js";
import { toBase58, utf8 } from "./moorlog.js";
import { signal } from "./preact.js";
import { Problem } from "./words.js";

const [CONNECT, SIGN] = ["standard:connect", "solana:signMessage"];

export const wallets = signal([]);

// Wallets may load before the page or after it, so each side announces itself.
const app = {
  register(...found) {
    const usable = found.filter(({ features }) => features[CONNECT] && features[SIGN]);
    wallets.value = [...new Set([...wallets.value, ...usable])];
    return () => {};
  },
};
addEventListener("wallet-standard:register-wallet", ({ detail: announce }) => announce(app));
dispatchEvent(new CustomEvent("wallet-standard:app-ready", { detail: app }));

export async function tokenFrom(wallet, signal) {
  const declined = () => Promise.reject(new Problem(`${wallet.name} did not approve the sign-in.`));
  const { accounts } = await wallet.features[CONNECT].connect().catch(declined);
  const account = accounts.find(({ chains }) => chains.some((name) => name.startsWith("solana:")));
  if (!account) throw new Problem(`${wallet.name} shared no Solana account.`);
  const { message } = await ask("/v1/auth/challenge", signal, { owner: account.address });
  // Anything else could be a transaction, or another site's challenge.
  if (!message.startsWith(`${location.host} wants you to sign in with your Solana account:\n`)) {
    throw new Problem("The server sent a message for another site, so nothing was signed.");
  }
  const asked = { account, message: utf8(message) };
  const [signed] = await wallet.features[SIGN].signMessage(asked).catch(declined);
  const signature = toBase58(Uint8Array.from(signed.signature));
  const answer = await ask("/v1/auth/wallet", signal, { message, signature }).catch((error) => {
    if (error.status !== 403 || error.code) throw error;
    throw new Problem(`Sign-up is closed. Ask the operator to add ${account.address}.`);
  });
  return answer.token;
}
