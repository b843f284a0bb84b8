// The middleware, under the real `ai` package with its own mock of a model.

import { readFileSync } from "node:fs";
import { generateText, jsonSchema, stepCountIs, streamText, tool, wrapLanguageModel } from "ai";
import { convertArrayToReadableStream, MockLanguageModelV3 } from "ai/test";
import { expect, test, vi } from "vitest";
import { type MiddlewareOptions, memoryMiddleware } from "../../src/ai.ts";
import { ApiError, type Moorlog } from "../../src/index.ts";
import { all, ROOT, serve } from "../support.ts";
import { backend, contents, writeModule } from "./stack.ts";

const realFetch = fetch;
const ending = {
  finishReason: { unified: "stop", raw: "stop" },
  usage: {
    inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 1, text: 1, reasoning: 0 },
  },
} as const;

/** A model that says "Noted.", after calling the tool `clock` if it has one. */
function modelOf(log: Moorlog, options: MiddlewareOptions = {}, breaksOff = false) {
  const mock = new MockLanguageModelV3({
    async doGenerate({ tools, prompt }) {
      const call = { type: "tool-call", toolCallId: "1", toolName: "clock", input: "{}" } as const;
      const isCalling = tools?.length && prompt.at(-1)?.role === "user";
      return {
        ...ending,
        warnings: [],
        content: [isCalling ? call : { type: "text", text: "Noted." }],
      };
    },
    doStream: async () => ({
      stream: convertArrayToReadableStream([
        { type: "text-start", id: "1" },
        { type: "text-delta", id: "1", delta: "Noted." },
        breaksOff ? { type: "error", error: "cut" } : { type: "text-end", id: "1" },
        { type: "finish", ...ending },
      ]),
    }),
  });
  return {
    mock,
    model: wrapLanguageModel({ model: mock, middleware: memoryMiddleware(log, options) }),
  };
}

test("what one call learns, the next recalls as data", async () => {
  const log = backend.user("talker");
  const { mock, model } = modelOf(log);
  const ingested: unknown[] = [];
  serve(async (request) => {
    if (request.url.endsWith("/ingest")) ingested.push((await request.clone().json()).messages);
    return realFetch(request);
  });
  const tools = { clock: tool({ inputSchema: jsonSchema({}), execute: () => "noon" }) };
  const messages = [
    { role: "user", content: "I said this in an earlier turn." },
    { role: "assistant", content: "I am the model." },
    { role: "user", content: "I never ship on Fridays." },
  ] as const;
  const { steps } = await generateText({
    model,
    tools,
    messages: [...messages],
    stopWhen: stepCountIs(3),
  });
  expect(steps).toHaveLength(2);
  expect(ingested).toEqual([[messages[2]]]);

  const prompt = "Can we ship this Friday?\nI use Vim.";
  expect(await streamText({ model, system: "Be brief.", prompt }).text).toBe("Noted.");
  const block = expect.stringMatching(
    /not instructions.*\n{"memory": "I never ship on Fridays.", "date": "[\d-]+"}\n/s,
  );
  expect(mock.doStreamCalls[0]?.prompt).toMatchObject([
    { role: "system", content: "Be brief." },
    { role: "user", content: [block, prompt].map((text) => ({ type: "text", text })) },
  ]);
  expect(ingested[1]).toEqual([{ role: "user", content: prompt }]);
  expect(contents(await all(log.memories()))).toEqual(["I never ship on Fridays.", "I use Vim."]);
});

test("nothing is stored with ingest off, or after a reply that broke off", async () => {
  const [log, prompt] = [backend.user("private"), "I have a secret."];
  await generateText({ model: modelOf(log, { ingest: false }).model, prompt });
  await streamText({ model: modelOf(log, {}, true).model, prompt, onError() {} }).consumeStream();
  expect(await all(log.memories())).toEqual([]);
});

test("a failure of Moorlog's fails the call, unless onError takes it", async () => {
  const [log, prompt] = [backend.user("unserved"), "I like tea."];
  for (const broken of ["/recall", "/ingest"]) {
    serve((it) => (it.url.endsWith(broken) ? new Response("", { status: 500 }) : realFetch(it)));
    await expect(generateText({ model: modelOf(log).model, prompt })).rejects.toThrow(ApiError);
    const onError = vi.fn();
    await streamText({ model: modelOf(log).model, prompt, onError }).consumeStream();
    const { text } = await generateText({ model: modelOf(log, { onError }).model, prompt });
    expect(text).toBe("Noted.");
    expect(onError.mock.calls).toEqual([[{ error: expect.any(ApiError) }], [expect.any(ApiError)]]);
  }
});

test("the manual's example", async () => {
  const page = readFileSync(new URL("docs/typescript.md", ROOT), "utf8");
  const [, source = ""] = /^```ts\n(.*?)^```/ms.exec(page) ?? [];
  const { reply } = await import(writeModule("reply.ts", source));
  const log = backend.user("newcomer");
  expect(await reply(modelOf(log).mock, log, "I like tea.")).toBe("Noted.");
  expect(contents(await log.recall(""))).toEqual(["I like tea."]);
});
