// Pauses and time limits that a caller's `AbortSignal` cuts short.

// A timer set for longer than this fires at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, ms);
    signal?.addEventListener("abort", abort, { once: true });
  });
}

export interface Answer {
  response: Response;
  text: string;
}

/** One request and its whole answer, or null if none came in time. No redirect is followed. */
export async function fetchWithin(
  ms: number,
  url: string,
  { signal, ...request }: Omit<RequestInit, "signal"> & { signal: AbortSignal | undefined },
): Promise<Answer | null> {
  signal?.throwIfAborted();
  const limit = new AbortController();
  const abort = () => limit.abort();
  const timer = setTimeout(abort, Math.min(ms, LONGEST_TIMER_MS));
  signal?.addEventListener("abort", abort);
  try {
    const response = await fetch(url, { ...request, redirect: "manual", signal: limit.signal });
    return { response, text: await response.text() };
  } catch {
    signal?.throwIfAborted();
    return null; // the error itself may quote the address or a header
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
}
