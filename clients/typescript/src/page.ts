// What the web page takes from the package. It is built into the page's own `moorlog.js`.

export { randomHex, toBase58, utf8 } from "./bytes.ts";
export { Program } from "./chain/program.ts";
export { Rpc } from "./chain/rpc.ts";
export { Http, Server } from "./client/http.ts";
export { LastTips } from "./client/last-tips.ts";
export { readCurrentTip } from "./client/proving.ts";
export { verifyInSteps } from "./client/verifier.ts";
export { ChainError, FalseProofError, VerificationError } from "./errors.ts";
export { MAX_BUNDLE_BYTES, parseBundle } from "./proof/bundle.ts";
export { BareLeaves, erasureOf } from "./proof/erasure.ts";
export { hashLeaf } from "./proof/leaf.ts";
export { Frontier } from "./proof/tree.ts";
