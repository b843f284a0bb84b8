// The operator's API. The token lasts as long as the tab.

import { Http, Server } from "./moorlog.js";

const TOKEN = "moorlog.token";
const MAX_PAGE = 1_000;
const TIMEOUT_MS = 15_000;

export const API_URL = new URL(".", location).href;

/** The API, as the package's verifier asks it. */
export const http = () =>
  new Http(new Server(API_URL, sessionStorage.getItem(TOKEN), TIMEOUT_MS, 0));

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

export async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) throw new Error("that is not an API key");
  await ask("v1/me", { headers: { Authorization: `Bearer ${token}` } });
  sessionStorage.setItem(TOKEN, token);
}

/** Ends a sign-in on the server too. An API key has none, and lasts until it is revoked. */
export async function signOut() {
  if (!sessionStorage.getItem(TOKEN)?.startsWith("moorlog_")) {
    await request("v1/auth/sign-out", { body: {} });
  }
  forgetToken();
}

/** Reloads, so that nothing of one owner's is left on the page for the next. */
function forgetToken() {
  sessionStorage.removeItem(TOKEN);
  location.reload();
}

/** POST the body, or GET if there is none. */
export async function request(path, { body, headers, signal } = {}) {
  const bearer = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {};
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...bearer, ...headers },
    body: JSON.stringify(body),
    signal,
  }).catch(() => {
    throw new Error("the server did not answer");
  });
  if (response.ok) return response;
  if (response.status === 401 && hasToken()) forgetToken();
  const failure = await response.json().catch(() => ({}));
  throw new Error(failure.error ?? `the server answered HTTP ${response.status}`);
}

export const ask = async (path, options) => (await request(path, options)).json();

/** The server-sent events of an answer. This server writes each on one line. */
export async function* events(path, options) {
  const { body } = await request(path, options);
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}

/** The memories `[start, end)`, in order; fewer if the log ends first. */
export async function* readLog(start, end) {
  while (start < end) {
    const limit = Math.min(end - start, MAX_PAGE);
    const { memories } = await ask(`v1/memories?cursor=${start}&limit=${limit}`);
    if (!memories.length) return;
    yield* memories.slice(0, end - start);
    start += memories.length;
  }
}
