// What the web page takes from the package. It is built into the page's own `moorlog.js`.

export { fromBase58, randomHex, toBase58, utf8 } from "./bytes.ts";
export { Program } from "./chain/program.ts";
export { Rpc } from "./chain/rpc.ts";
export { Http, refusal, Server } from "./client/http.ts";
export { LastTips } from "./client/last-tips.ts";
export { readCurrentTip } from "./client/proving.ts";
export { checkedEntry } from "./client/reading.ts";
export { verifyInSteps } from "./client/verifier.ts";
export * as writing from "./client/writing.ts";
export { ApiError, ChainError, FalseProofError, InputError, VerificationError } from "./errors.ts";
export { MAX_BUNDLE_BYTES, parseBundle } from "./proof/bundle.ts";
export { BareLeaves, erasureOf } from "./proof/erasure.ts";
export { isMemoryId } from "./proof/leaf.ts";
export { Frontier } from "./proof/tree.ts";
export { placeOf } from "./protocol/fields.ts";
