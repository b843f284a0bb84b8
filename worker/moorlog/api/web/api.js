// Asking the operator's API. Every answer passes here, so that none that bears on a verdict is missed.

import { ApiError, refusal } from "./moorlog.js";
import { signal } from "./preact.js";
import { expire, httpWith, token } from "./session.js";

/** The indices of the memories that were damaged when last read, in order. */
export const damaged = signal([]);

export function noteDamage(index, isDamaged) {
  const others = damaged.value.filter((each) => each !== index);
  const now = isDamaged ? [...others, index].sort((a, b) => a - b) : others;
  if (now.length !== damaged.value.length) damaged.value = now;
}

/** Runs one of the package's calls, as `use(http)`, for whoever is signed in. */
export async function call(use, signal, timeoutMs) {
  const credential = token.value;
  try {
    return await use(httpWith(credential ?? undefined, signal, timeoutMs));
  } catch (error) {
    if (error.status === 401) expire(credential);
    if (error.code === "damaged" && error.leafIndex !== null) noteDamage(error.leafIndex, true);
    throw error;
  }
}

/** POSTs the body, or GETs if there is none. */
export const ask = async (path, signal, body) =>
  JSON.parse(await call((http) => http.askText(path, body), signal));

/** The server-sent events of an answer. This server writes each on one line. */
export async function* events(path, signal, body) {
  const reader = await call(async ({ server }) => {
    const headers = { "Content-Type": "application/json", Authorization: `Bearer ${server.token}` };
    const request = { method: "POST", headers, body: JSON.stringify(body), signal };
    const response = await fetch(server.url + path, request).catch(() => null);
    if (!response) throw new ApiError("the server did not answer");
    if (!response.ok) throw refusal({ response, text: await response.text() });
    return response.body.pipeThrough(new TextDecoderStream()).getReader();
  });
  let rest = "";
  while (true) {
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}
