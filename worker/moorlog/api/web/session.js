// Who is signed in. A sign-in that ends by itself leaves the tab's work for the same owner's next.

import { forgetTab, keptInBrowser, keptInTab } from "./kept.js";
import { Http, randomHex, Server } from "./moorlog.js";
import { computed, effect, signal } from "./preact.js";

const SIGN_OUT_MS = 5_000;

export const API_URL = new URL(".", location).href;
export const IS_LOCAL = ["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);

// Each sign-out starts a new era, so even a tab that slept through it finds out.
const era = keptInBrowser("era", "");
const session = keptInTab("session", {});

/** What the last sign-out left undone, for the sign-in screen. */
export const farewell = keptInTab("farewell", "");
export const isSigningOut = signal(false);

/** Whose work the tab holds. It stays set when their sign-in ends by itself. */
export const owner = computed(() => session.value.owner);
export const token = computed(
  () => (session.value.era === era.value && session.value.token) || null,
);

export const httpWith = (credential, signal, timeoutMs = 30_000) =>
  new Http(new Server(API_URL, credential, timeoutMs, 0), undefined, signal);

export async function signIn(credential, signal) {
  const me = JSON.parse(await httpWith(credential, signal).askText("/v1/me"));
  const started = { owner: me.owner, token: credential, era: era.value };
  if (owner.value && owner.value !== me.owner) return forgetTab({ session: started });
  farewell.value = "";
  session.value = started;
}

/** The server has refused this credential. */
export function expire(credential) {
  if (session.value.token === credential) session.value = { ...session.value, token: null };
}

export function signOut() {
  era.value = randomHex();
}

effect(() => {
  if (!session.value.owner || session.value.era === era.value || isSigningOut.peek()) return;
  isSigningOut.value = true;
  void endOnServer(session.value.token).then((farewell) => forgetTab({ farewell }));
});

async function endOnServer(credential) {
  if (credential?.startsWith("moorlog_")) {
    return "You are signed out. Your API key itself works until it is revoked.";
  }
  try {
    if (credential)
      await httpWith(credential, undefined, SIGN_OUT_MS).askText("/v1/auth/sign-out", {});
  } catch (error) {
    if (error.status !== 401) {
      return "You are signed out here, but the server could not be told. There the sign-in lasts until it expires.";
    }
  }
  return "You are signed out.";
}
