// The errors that the SDK throws on purpose. Their messages are for people, and hold no secret.

export class MoorlogError extends Error {
  constructor(message: string) {
    super(message);
    this.name = new.target.name;
  }
}

/** The client or the server found an argument wrong. Nothing was stored. */
export class InputError extends MoorlogError {}

/** The RPC node is down, or makes no sense. That says nothing about a proof. */
export class ChainError extends MoorlogError {}

/** The server refused, failed, or gave no usable answer. */
export class ApiError extends MoorlogError {
  /** On an error from a write: pass this to the call again, and no duplicate can come of that. */
  idempotencyKey: string | null = null;
  /** The server's name for the cause, where one status has several. */
  code: string | null = null;
  /** With the code `damaged`: the place of the damaged memory, if the server names one. */
  leafIndex: number | null = null;

  constructor(
    message: string,
    /** Null if the server did not answer. */
    readonly status: number | null = null,
    /** How many seconds the server asked the caller to wait. */
    readonly retryAfter = 0,
  ) {
    super(message);
  }
}

/** The credential is wrong, expired, revoked or signed out, or sign-up is closed. */
export class AuthenticationError extends ApiError {}

/** The operator has suspended the owner. */
export class SuspendedError extends AuthenticationError {}

/** The API key was made without the right to erase. */
export class CannotEraseError extends AuthenticationError {}

/** The write would take the log past its quota. Nothing was stored, and reading still works. */
export class QuotaExceededError extends ApiError {}

/** The caller's log holds no such memory. */
export class NotFoundError extends ApiError {}

/** The memory was erased. */
export class ErasedError extends NotFoundError {}

/** The idempotency key was used for another memory, or the operator has to act first. */
export class ConflictError extends ApiError {}

/** The rate limit outlasted the retries. */
export class RateLimitedError extends ApiError {}

export type Verdict = "false" | "pending" | "unknown";

/** A memory was not verified. The subclass says what that means. */
export class VerificationError extends MoorlogError {
  constructor(
    readonly verdict: Verdict,
    readonly step: number,
    readonly reason: string,
  ) {
    super(`${verdict} at step ${step}: ${reason}`);
  }
}

/** How the place that a proof names differs from the one that the reader trusts. */
export interface Mismatch {
  what: "cluster" | "program" | "registry" | "owner";
  named: string | null;
  trusted: string;
}

/** What the server or the bundle says is wrong. */
export class FalseProofError extends VerificationError {
  constructor(
    step: number,
    reason: string,
    /** Set if the proof is for another place, where it may or may not be true. */
    readonly mismatch?: Mismatch,
  ) {
    super("false", step, reason);
  }
}

/** The memory is not anchored yet. */
export class PendingError extends VerificationError {
  constructor(step: number, reason: string) {
    super("pending", step, reason);
  }
}

/** The server says that it has stopped anchoring the log, so waiting is no use. */
export class StalledError extends PendingError {}

/** The RPC node can't tell: it is down, lags, or lacks the history. */
export class UnknownError extends VerificationError {
  constructor(step: number, reason: string) {
    super("unknown", step, reason);
  }
}
