export type { UserCommit } from "./chain/program.ts";
export type { Link } from "./client/anchors.ts";
export { Moorlog, type MoorlogOptions, type PromptOptions } from "./client/moorlog.ts";
export type { VerifiedLog } from "./client/proving.ts";
export type { ListOptions, RecallOptions } from "./client/reading.ts";
export type { Wallet } from "./client/signing-in.ts";
export type { ChainOptions, LedgerCommit, Verified, VerifyOptions } from "./client/verifier.ts";
export { readUserCommit, verifyBundle } from "./client/verifier.ts";
export type {
  EraseOptions,
  IngestOptions,
  RememberOptions,
  WriteOptions,
} from "./client/writing.ts";
export * from "./errors.ts";
export type { Metadata } from "./json.ts";
export { type Bundle, parseBundle } from "./proof/bundle.ts";
export type { Memory } from "./proof/leaf.ts";
export type { NewMemory, Time } from "./protocol/fields.ts";
export type { Message } from "./protocol/prompts.ts";
export type {
  Entry,
  ErasedMemory,
  Fact,
  Hit,
  MemoryView,
  Receipt,
  UserToken,
  UserView,
} from "./protocol/views.ts";
