// A middleware for the Vercel AI SDK. It needs only that package's types.

import type { LanguageModelMiddleware } from "ai";
import type { Moorlog } from "./client/moorlog.ts";
import { checkOptions } from "./options.ts";

type Call = Parameters<NonNullable<LanguageModelMiddleware["transformParams"]>>[0]["params"];
type Prompt = Call["prompt"];

export interface MiddlewareOptions {
  /** The most memories to give the model. By default, 10. */
  limit?: number | undefined;
  /** Whether to store the facts in the user's words. By default, true. */
  ingest?: boolean | undefined;
  /** Takes Moorlog's errors, and the call goes on. Without it, they fail the call. */
  onError?: ((error: unknown) => void) | undefined;
}

/** Recalls before each call to the model, and ingests the user's turn once the model has replied. */
export function memoryMiddleware(
  log: Moorlog,
  options: MiddlewareOptions = {},
): LanguageModelMiddleware {
  checkOptions(options, ["limit", "ingest", "onError"]);
  const { limit, ingest = true, onError } = options;

  async function attempt<T>({ abortSignal }: Call, work: (log: Moorlog) => Promise<T>) {
    try {
      return await work(abortSignal ? log.withSignal(abortSignal) : log);
    } catch (error) {
      if (!onError || abortSignal?.aborted) throw error;
      onError(error);
      return null;
    }
  }

  async function learn(call: Call): Promise<void> {
    const turn = newTurn(call.prompt);
    if (ingest && turn.length) await attempt(call, (log) => log.ingest(turn));
  }

  return {
    specificationVersion: "v3",

    async transformParams({ params }) {
      const prompt = await attempt(params, (log) => log.withMemories(params.prompt, { limit }));
      return prompt ? { ...params, prompt } : params;
    },

    async wrapGenerate({ doGenerate, params }) {
      const result = await doGenerate();
      await learn(params);
      return result;
    },

    async wrapStream({ doStream, params }) {
      const { stream, ...rest } = await doStream();
      let hasFailed = false;
      const learning = new TransformStream({
        // The text has already gone out. Holding back the last part keeps a serverless function
        // alive until the facts are stored.
        async transform(part, controller) {
          hasFailed ||= part.type === "error";
          if (part.type === "finish" && !hasFailed) {
            await learn(params).catch((error) => controller.enqueue({ type: "error", error }));
          }
          controller.enqueue(part);
        },
      });
      return { ...rest, stream: stream.pipeThrough(learning) };
    },
  };
}

/** The user's latest messages; or none if a tool has answered since, so the model has seen them. */
function newTurn(prompt: Prompt): Prompt {
  const end = prompt.findLastIndex(({ role }) => role === "user") + 1;
  if (prompt.slice(end).some(({ role }) => role === "tool")) return [];
  const before = prompt.slice(0, end);
  return before.slice(before.findLastIndex(({ role }) => role !== "user" && role !== "system") + 1);
}
