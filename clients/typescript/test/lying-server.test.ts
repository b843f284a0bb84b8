// The same lies that the Python client is held to, from the same files.

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { ApiError, type Moorlog, VerificationError, verifyBundle } from "../src/index.ts";
import { connect, FILES, play, type Step, URL_OF_NODE, type World } from "./replay.ts";
import { all } from "./support.ts";

function call(log: Moorlog, world: World, { call, args }: Step) {
  if (call === "memories") return all(log.memories());
  if (call === "verifyLog") return log.verifyLog();
  if (call !== "verifyBundle") return log[call](...args);
  return verifyBundle(...args, { rpcUrl: URL_OF_NODE, ...world.trusted });
}

async function take(log: Moorlog, world: World, step: Step) {
  play(world, step);
  const outcome = await call(log, world, step).then(
    (result) => ({ verdict: "ok", result }),
    (error) => {
      if (error instanceof VerificationError) return error;
      if (error instanceof ApiError) return { verdict: "error" };
      throw error;
    },
  );
  expect(outcome).toMatchObject(step.expect);
}

describe.each(Object.entries(FILES))("%s", (_, { world, cases }) => {
  test.each(cases)("$name", async ({ steps }) => {
    const log = connect(world);
    for (const step of steps) await take(log, world, step);
  });
});

test("a state file carries what was verified to the next client", async () => {
  const { world, cases } = FILES.shared;
  const { steps = [] } =
    cases.find(({ name }) => name === "a log rewritten at greater length") ?? {};
  const [first, rewritten] = steps as [Step, Step];
  const folder = mkdtempSync(join(tmpdir(), "moorlog-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const stateFile = join(folder, "state.json");

  const alreadyOpen = connect(world, { stateFile });
  await take(connect(world, { stateFile }), world, first);
  await take(connect(world, { stateFile }), world, rewritten);
  await take(alreadyOpen, world, rewritten);
  await take(connect(world), world, { ...rewritten, expect: { verdict: "ok" } });
  const { registry, owner } = world.trusted;
  expect(JSON.parse(readFileSync(stateFile, "utf8"))).toEqual({
    [`${registry}/${owner}`]: { count: 6, root: expect.any(String), onchainCount: 5 },
  });

  writeFileSync(stateFile, '{"settings": true}');
  for (const wrong of [stateFile, folder, join(folder, "no folder", "state.json")]) {
    expect(() => connect(world, { stateFile: wrong })).toThrow("stateFile");
  }
});
