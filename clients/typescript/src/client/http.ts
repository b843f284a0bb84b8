// Asking the API, with retries. Every request that the SDK makes is safe to repeat.

import * as errors from "../errors.ts";
import { ApiError, InputError } from "../errors.ts";
import { conform, isObject, type Metadata, parseJson, printable, type Shape } from "../json.ts";
import { checkNumber, parseUrl } from "../options.ts";
import { type Answer, fetchWithin, pause } from "../waiting.ts";

const WORTH_RETRYING = [null, 408, 429, 502, 503, 504];
const FIRST_PAUSE_MS = 250;
const LONGEST_BACKOFF_MS = 8_000;
// A server that asks for a longer pause gets none: the caller is told, and decides.
const LONGEST_RETRY_AFTER = 60;

const BY_CODE = new Map<unknown, typeof ApiError>([
  ["cannot_erase", errors.CannotEraseError],
  ["over_quota", errors.QuotaExceededError],
  ["suspended", errors.SuspendedError],
]);
const BY_STATUS = new Map<number, typeof ApiError>([
  [401, errors.AuthenticationError],
  [403, errors.AuthenticationError],
  [404, errors.NotFoundError],
  [409, errors.ConflictError],
  [410, errors.ErasedError],
  [429, errors.RateLimitedError],
]);

/** What all the clients made from one `new Moorlog` have in common. */
export class Server {
  readonly url: string;
  readonly host: string;
  readonly timeoutMs: number;
  readonly retries: number;
  token: string | null;

  constructor(address: string, token: string | undefined, timeoutMs: number, retries: number) {
    const url = parseUrl("url", address);
    if (url.username || url.password || url.search) {
      throw new InputError("url must hold no user name, password or query");
    }
    this.url = url.origin + url.pathname.replace(/\/+$/, "");
    this.host = url.host;
    this.token = token === undefined ? null : headerText("apiKey", token?.trim?.());
    this.timeoutMs = checkNumber("timeoutMs", timeoutMs);
    this.retries = checkNumber("retries", retries);
  }
}

export class Http {
  constructor(
    readonly server: Server,
    /** The tenant's user whom the requests are for. */
    readonly user?: string,
    readonly signal?: AbortSignal,
  ) {}

  /** POSTs the body, or GETs if there is none. */
  async ask<T>(shape: Shape<T>, path: string, body?: object, idempotencyKey?: string): Promise<T> {
    const text = await this.askText(path, body, idempotencyKey);
    try {
      return conform(shape, parseJson(text));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      throw new ApiError(`the server's answer makes no sense: ${error.message}`);
    }
  }

  async askText(path: string, body?: object, idempotencyKey?: string): Promise<string> {
    const { url, timeoutMs, retries } = this.server;
    const request = { ...this.#request(body, idempotencyKey), signal: this.signal };
    for (let tried = 0; ; tried++) {
      const answer = await fetchWithin(timeoutMs, url + path, request);
      if (answer?.response.ok) return answer.text;
      const error = answer ? refusal(answer) : new ApiError("the server did not answer");
      const isHopeless = !WORTH_RETRYING.includes(error.status);
      if (isHopeless || tried >= retries || error.retryAfter > LONGEST_RETRY_AFTER) {
        throw error.status === 400 || error.status === 413 ? new InputError(error.message) : error;
      }
      const backoff = Math.min(FIRST_PAUSE_MS * 2 ** tried, LONGEST_BACKOFF_MS);
      await pause(1000 * error.retryAfter + backoff * (1 - Math.random() / 2), this.signal);
    }
  }

  #request(body: object | undefined, idempotencyKey: string | undefined) {
    const headers = new Headers();
    if (this.server.token) headers.set("Authorization", `Bearer ${this.server.token}`);
    if (this.user) headers.set("Moorlog-User", encodeURIComponent(this.user));
    if (idempotencyKey !== undefined) {
      headers.set("Idempotency-Key", headerText("idempotencyKey", idempotencyKey));
    }
    if (!body) return { headers };
    headers.set("Content-Type", "application/json");
    return { method: "POST", headers, body: JSON.stringify(body) };
  }
}

/** Checked here, since the complaint of `fetch` would quote it. */
export function headerText(field: string, text: unknown): string {
  if (typeof text === "string" && /^[!-~]+$/.test(text)) return text;
  throw new InputError(`${field} must be printable ASCII, without spaces, and not empty`);
}

export function refusal({ response: { status, statusText, headers }, text }: Answer): ApiError {
  const { error, code, leafIndex } = failureIn(text);
  const reason = printable(typeof error === "string" ? error : statusText);
  const Kind = BY_CODE.get(code) ?? BY_STATUS.get(status) ?? ApiError;
  const retryAfter = secondsOf(headers.get("Retry-After") ?? "");
  return Object.assign(new Kind(`${reason} (HTTP ${status})`, status, retryAfter), {
    code: typeof code === "string" ? printable(code) : null,
    leafIndex: typeof leafIndex === "number" ? leafIndex : null,
  });
}

/** A proxy's error may be anything. */
function failureIn(text: string): Metadata {
  try {
    const said = JSON.parse(text);
    return isObject(said) ? said : {};
  } catch {
    return {};
  }
}

/** `Retry-After` is a number of seconds, or a date. */
function secondsOf(header: string): number {
  const seconds = Number.isNaN(+header) ? (Date.parse(header) - Date.now()) / 1000 : +header;
  return Math.max(seconds || 0, 0);
}
