// Whatever the reader asks to have done waits its turn here, so that no action is dropped.

import { keptInTab } from "./kept.js";
import { randomHex } from "./moorlog.js";
import { computed, effect, untracked } from "./preact.js";
import { token } from "./session.js";
import { explain } from "./words.js";

/**
 * Jobs that run one at a time, in order. A job is `waiting`, `done` or `failed`, and stays in the
 * list until it is removed. One that a reload or the end of a sign-in cuts off is still waiting,
 * and so runs again. `run(job, abortSignal)` must therefore be safe to repeat: a write sends the
 * job's `key` as its idempotency key. It gives the fields that the finished job should have.
 */
export class Queue {
  #jobs;
  #run;
  #running = null;

  constructor(name, run) {
    this.#jobs = keptInTab(name, []);
    this.#run = run;
    this.next = computed(() => this.jobs.find(({ state }) => state === "waiting"));
    effect(() => {
      // Later, since `run` may use the queue that is still being constructed.
      if (token.value && this.next.value) queueMicrotask(() => this.#work());
    });
  }

  get jobs() {
    return this.#jobs.value;
  }

  get unfinished() {
    return this.jobs.filter(({ state }) => state !== "done");
  }

  get = (key) => this.jobs.find((job) => job.key === key);

  add(fields) {
    this.#change((jobs) => [...jobs, { key: randomHex(), ...fields, state: "waiting" }]);
  }

  update(key, fields) {
    this.#change((jobs) => jobs.map((job) => (job.key === key ? { ...job, ...fields } : job)));
  }

  retry(key, fields = {}) {
    this.update(key, { ...fields, state: "waiting", problem: null });
  }

  stop(key, problem) {
    this.#interrupt(key);
    this.update(key, { state: "failed", problem });
  }

  remove(key) {
    this.#interrupt(key);
    this.#change((jobs) => jobs.filter((job) => job.key !== key));
  }

  /** Resolves once no job is waiting, or the signal is aborted. */
  async settled(signal) {
    const { promise, resolve } = Promise.withResolvers();
    const dispose = effect(() => void (this.next.value || resolve()));
    signal.addEventListener("abort", resolve);
    await promise;
    dispose();
  }

  #interrupt(key) {
    if (this.#running?.key === key) this.#running.stopper.abort();
  }

  #change(edit) {
    this.#jobs.value = edit(untracked(() => this.jobs));
  }

  async #work() {
    while (!this.#running && token.value && this.next.value) {
      const [job, stopper] = [this.next.value, new AbortController()];
      this.#running = { key: job.key, stopper };
      const outcome = await this.#run(job, stopper.signal).then(
        (fields) => ({ ...fields, state: "done" }),
        (error) => (error.status === 401 ? {} : { state: "failed", problem: explain(error) }),
      );
      this.#running = null;
      if (!stopper.signal.aborted) this.update(job.key, outcome);
    }
  }
}
