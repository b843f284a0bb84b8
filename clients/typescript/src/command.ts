// `moorlog-verify`. For a bundle, its options, answers and exit codes are `moorlog verify`'s.

import { createReadStream } from "node:fs";
import { parseArgs } from "node:util";
import { type Verified, type VerifyOptions, verifyBundle } from "./client/verifier.ts";
import { InputError, UnknownError, VerificationError } from "./errors.ts";
import { setting } from "./options.ts";
import { type Bundle, MAX_BUNDLE_BYTES, parseBundle } from "./proof/bundle.ts";

const HELP = `Usage: moorlog-verify [OPTIONS] FILE

Check the proof bundle in FILE (- for standard input), with nothing but an RPC node.
The answer is verified, false, pending or unknown. Only verified exits 0.

Options:
  --rpc URL         An RPC node that you trust  [default: MOORLOG_RPC_URL]
  --program KEY     The program's id  [default: MOORLOG_PROGRAM_ID, or Moorlog's own]
  --registry KEY    The operator's registry  [default: MOORLOG_REGISTRY]
  --owner KEY       Whose log it must be in  [default: the bundle's owner]
  --ledger-url URL  In a shared registry: a witness or the operator's API, to link
                    the bundle to today's tip
  --json            Print the answer as JSON
  --help            Show this message`;

const NOT_CURRENT =
  "A bundle can't show that the memory is still current: a later one may have superseded or " +
  "erased it. The whole log, from `moorlog export --proofs`, can.";

/** Returns the exit code. */
export async function main(args: string[]): Promise<number> {
  try {
    return await run(args);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    console.error(`Error: ${error.message}`);
    return 2;
  }
}

async function run(args: string[]): Promise<number> {
  const { values, positionals } = parse(args);
  if (values.help) {
    console.log(HELP);
    return 0;
  }
  const [path, ...others] = positionals;
  if (path === undefined || others.length) throw new InputError("name one file; see --help");
  const nodes = values.rpc ?? setting("MOORLOG_RPC_URL");
  const registry = values.registry ?? setting("MOORLOG_REGISTRY");
  if (!nodes) throw new InputError("give --rpc, or set MOORLOG_RPC_URL");
  if (!registry) throw new InputError("give --registry, or set MOORLOG_REGISTRY");
  const bundle = await readBundle(path);
  const owner = values.owner ?? bundle.owner;
  const options = { registry, owner, programId: values.program, ledgerUrl: values["ledger-url"] };
  try {
    const verified = await verifyOnAny(nodes.split(","), bundle, options);
    const report = { verdict: "verified", ...verified, note: NOT_CURRENT };
    console.log(values.json ? JSON.stringify(report) : describe(verified));
    return 0;
  } catch (error) {
    if (!(error instanceof VerificationError)) throw error;
    const { verdict, step, reason, message } = error;
    console.log(values.json ? JSON.stringify({ verdict, step, reason }) : message);
    return 1;
  }
}

function parse(args: string[]) {
  const [text, flag] = [{ type: "string" }, { type: "boolean" }] as const;
  const chain = { rpc: text, program: text, registry: text, owner: text, "ledger-url": text };
  try {
    const options = { ...chain, json: flag, help: { ...flag, short: "h" } };
    return parseArgs({ args, options, allowPositionals: true });
  } catch (error) {
    throw new InputError((error as Error).message);
  }
}

/** The setting may list several nodes. The next is asked only if one can't tell. */
async function verifyOnAny(
  [rpcUrl = "", ...rest]: string[],
  bundle: Bundle,
  options: Omit<VerifyOptions, "rpcUrl">,
): Promise<Verified> {
  try {
    return await verifyBundle(bundle, { ...options, rpcUrl });
  } catch (error) {
    if (error instanceof UnknownError && rest.length) return verifyOnAny(rest, bundle, options);
    throw error;
  }
}

async function readBundle(path: string): Promise<Bundle> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let [text, size] = ["", 0];
  try {
    for await (const piece of path === "-" ? process.stdin : createReadStream(path)) {
      size += piece.length;
      text += decoder.decode(piece, { stream: true });
      if (size > MAX_BUNDLE_BYTES) break;
    }
  } catch (error) {
    if (error instanceof TypeError) throw new InputError("the file is not UTF-8; save it as UTF-8");
    throw new InputError(`${path} can't be read (${(error as NodeJS.ErrnoException).code})`);
  }
  if (/^\s*\{\s*"(proofs|evidence)"/.test(text)) {
    throw new InputError(
      "this is a whole log or a witness's evidence, which `moorlog verify` checks",
    );
  }
  if (size > MAX_BUNDLE_BYTES) throw new InputError("not a proof bundle: it is over 16 MiB");
  return parseBundle(text);
}

function describe({ leafIndex, owner, existedBy, unchecked, upgradeAuthority }: Verified): string {
  const lines = [
    `verified: memory ${leafIndex} in the log of ${owner}`,
    `It existed by ${existedBy}, on the chain's word.`,
    NOT_CURRENT,
    unchecked.length && `Could not be checked, and not relied on: ${unchecked.join(", ")}.`,
    upgradeAuthority && `Note: ${upgradeAuthority} can still upgrade the program.`,
  ];
  return lines.filter(Boolean).join("\n");
}
