// Signing in with a wallet, and out again.

import { parseKey, toBase58, utf8 } from "../bytes.ts";
import { ApiError, AuthenticationError } from "../errors.ts";
import * as views from "../protocol/views.ts";
import { type Http, headerText } from "./http.ts";

/** Anything that holds an owner's private key. */
export interface Wallet {
  /** The public key, in base58. */
  address: string;
  /** Gives the 64 bytes of the message's ed25519 signature. */
  signMessage(message: Uint8Array): Uint8Array | Promise<Uint8Array>;
}

export async function signIn(http: Http, wallet: Wallet): Promise<void> {
  const [{ host }, owner] = [http.server, toBase58(parseKey(wallet.address, "wallet's address"))];
  const { message } = await http.ask(views.challenge, "/v1/auth/challenge", { owner });
  // Anything else could be a transaction, or another site's challenge.
  const head = `${host} wants you to sign in with your Solana account:\n${owner}\n`;
  if (!message.startsWith(head) || /\P{ASCII}/u.test(message)) {
    throw new ApiError(`the server's challenge is not a sign-in to ${host}; it is unsigned`);
  }
  const signature = toBase58(Uint8Array.from(await wallet.signMessage(utf8(message))));
  const { token } = await http.ask(views.userToken, "/v1/auth/wallet", { message, signature });
  http.server.token = headerText("the server's token", token);
}

export async function signOut(http: Http): Promise<void> {
  try {
    await http.askText("/v1/auth/sign-out", {});
  } catch (error) {
    // A 401 says that it has ended, perhaps by a try that got no answer.
    if (!(error instanceof AuthenticationError && error.status === 401)) throw error;
  }
  http.server.token = null;
}
