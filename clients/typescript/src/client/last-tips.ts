// The tip of each log as a client last verified it, so that it can refuse a rewritten one.

import * as v from "valibot";
import { randomHex } from "../bytes.ts";
import { InputError } from "../errors.ts";
import { conform, count, hash, metadata, parseJson } from "../json.ts";
import type { Tip } from "../proof/tree.ts";
import type { Anchor, Trust } from "./anchors.ts";

export interface LastTip {
  count: number;
  root: string;
  /** The count of the account that anchored it. A node that counts fewer merely lags. */
  onchainCount: number;
}

const saved = v.pipe(
  metadata,
  v.record(v.string(), v.strictObject({ count, root: hash, onchainCount: count })),
);

const nameOf = ({ program, owner }: Trust) => `${program.registry}/${owner}`;

/** In memory, and in a file if one is given. */
export class LastTips {
  readonly #tips = new Map<string, LastTip>();

  constructor(readonly file?: StateFile) {
    this.#read();
  }

  get(trust: Trust): LastTip | undefined {
    this.#read();
    return this.#tips.get(nameOf(trust));
  }

  keep(trust: Trust, anchor: Anchor, { size, root }: Tip): void {
    this.#read();
    const isNewer = this.#advance(nameOf(trust), {
      count: size,
      root,
      onchainCount: anchor.tip.size,
    });
    if (isNewer) this.file?.write(Object.fromEntries(this.#tips));
  }

  #advance(name: string, tip: LastTip): boolean {
    const isNewer = (this.#tips.get(name)?.count ?? -1) < tip.count;
    if (isNewer) this.#tips.set(name, tip);
    return isNewer;
  }

  /** Another process may use the file too. */
  #read(): void {
    for (const [name, tip] of Object.entries(this.file?.readIfChanged() ?? {})) {
      this.#advance(name, tip);
    }
  }
}

/** The same JSON file as the Python client's `state_file`. */
export class StateFile {
  readonly #fs: typeof import("node:fs");
  readonly #path: string;
  #readAs = "";

  constructor(path: string) {
    // Looked up and not imported, so that the package also bundles for browsers.
    this.#fs = globalThis.process?.getBuiltinModule?.("node:fs");
    if (!this.#fs) throw new InputError("stateFile needs Node's file system");
    const { resolve, dirname } = process.getBuiltinModule("node:path");
    this.#path = resolve(path);
    if (!this.#fs.existsSync(dirname(this.#path))) {
      throw new InputError(`stateFile: there is no folder ${dirname(this.#path)}`);
    }
  }

  readIfChanged(): Record<string, LastTip> | null {
    try {
      const status = this.#fs.statSync(this.#path, { bigint: true, throwIfNoEntry: false });
      const version = `${status?.ino} ${status?.mtimeNs}`;
      if (!status || version === this.#readAs) return null;
      const tips = conform(
        saved,
        parseJson(this.#fs.readFileSync(this.#path, "utf8").trim() || "{}"),
      );
      this.#readAs = version;
      return tips;
    } catch (error) {
      const why = (error as Error).message;
      throw new InputError(`stateFile: ${this.#path} can't be read as one: ${why}`);
    }
  }

  /** By a rename, so that a reader or a crash never meets half a file. */
  write(tips: Record<string, LastTip>): void {
    const draft = `${this.#path}.${randomHex()}`;
    this.#fs.writeFileSync(draft, `${JSON.stringify(tips)}\n`, { flush: true, mode: 0o600 });
    this.#fs.renameSync(draft, this.#path);
  }
}
