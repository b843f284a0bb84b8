// Whatever the page works out, it works out here, so that no answer outlives its question.

import { signal, useLayoutEffect, useMemo } from "./preact.js";

/**
 * The outcome of `work(abortSignal)`, as `{isBusy, value, error, at, lastValue}`.
 *
 * When one of the `inputs` changes, it is another question. The old answer is gone from that very
 * render on, and the old work has nowhere to deliver. When one of the `hints` changes, the same
 * question is asked again, and its answer stands until the new one comes.
 */
export function useAnswer(work, inputs, hints = []) {
  const question = useMemo(() => new Question(), inputs);
  useLayoutEffect(() => () => question.drop(), [question]);
  useLayoutEffect(() => void question.ask(work), [question, ...hints]);
  return question.answer.value;
}

export class Question {
  answer = signal({ isBusy: true });
  #dropped = new AbortController();
  #next = null;
  #isRunning = false;

  /** If it is being answered already, it is answered once more after that. */
  async ask(work) {
    this.#next = work;
    if (this.#isRunning) return;
    this.#isRunning = true;
    while (this.#next) {
      const [current, { lastValue }] = [this.#next, this.answer.peek()];
      this.#next = null;
      this.answer.value = { ...this.answer.peek(), isBusy: true };
      try {
        const value = await current(this.#dropped.signal);
        this.answer.value = { value, lastValue: value, at: Date.now() };
      } catch (error) {
        this.answer.value = { error, lastValue, at: Date.now() };
      }
    }
    this.#isRunning = false;
  }

  drop() {
    this.#next = null;
    this.#dropped.abort();
  }
}
