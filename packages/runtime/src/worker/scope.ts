import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate } from "node:timers";
import type { Config } from "@taskflow/sdk/config";
import type { DeliveryState } from "@taskflow/sdk/delivery";
import { type ErrorInfo, TaskflowError } from "@taskflow/sdk/errors";
import { provideScope, type PreviousRun, type Scope, type VariableText } from "@taskflow/sdk/scope";
import { connectionOverride, connectionSecrets, variableOverride, variableSecrets } from "@taskflow/sdk/secret-rules";
import type { LogId } from "../logs/types.js";
import type { Read } from "./cache/reads.js";
import { describeError, errorText } from "./errors.js";
import { timeoutError } from "./outcome.js";
import { addOutsideSecret, keepSecretsIn } from "./outside-secrets.js";
import type { Surroundings } from "./surroundings.js";

// A timer or a socket can outlive the attempt that made it, so even a process that runs one attempt at a time must
// know whose code is running.
const storage = new AsyncLocalStorage<WorkScope>();

/** The attempt that has this process to itself, if one does. */
export const sole: { scope?: WorkScope | undefined } = {};

/** The scope that started the code that is running, even if it has ended since. A native callback may have none. */
export function runningScope(): WorkScope | undefined {
  return storage.getStore() ?? sole.scope;
}

/** How a scope's work ended. */
export type Ending<T> = { value: T } | { thrown: unknown };

/** One piece of user code, such as a callback, with all that it starts. */
export class WorkScope implements Scope {
  ended = false;
  delivery: DeliveryState | undefined;
  /** Whether it ended while its code may still be running, so its process should not be trusted with more. */
  abandoned = false;
  private fault: { thrown: unknown; fault: string } | undefined;
  private settle: ((ending: Ending<never>) => void) | undefined;

  /** @param log Where its output goes. With none, the output is dropped. */
  constructor(
    readonly around: Surroundings,
    readonly log: LogId | undefined,
  ) {}

  /** Runs `work` in this scope, and resolves once it has settled or `abandon` was called. */
  enter<T>(work: () => Promise<T>): Promise<Ending<T>> {
    provideScope(runningScope);
    return new Promise((resolve) => {
      this.settle = resolve;
      // Node reports an unhandled rejection after the microtasks, so one more turn lets it fail the work that left it.
      storage.run(this, work).then(
        (value) => setImmediate(resolve, { value }),
        (thrown: unknown) => setImmediate(resolve, { thrown }),
      );
    });
  }

  /** Runs `work` as this scope's only work, within the time limit of a call. A failure is also logged. */
  async call<T>(what: string, work: () => Promise<T>): Promise<{ value: T } | { error: ErrorInfo }> {
    await this.around.turn?.();
    const ending = await this.enter(() => this.limited(what, work));
    const reply = "value" in ending ? ending : { error: this.describe(ending.thrown) };
    if ("error" in reply) this.write(`${what} failed: ${errorText(reply.error)}`);
    this.end();
    return reply;
  }

  /** Calls `work` as this scope's code. */
  within<T>(work: () => T): T {
    return storage.run(this, work);
  }

  /** Waits for `work` until the time limit of a call. Past it, `work` is left running and this rejects. */
  limited<T>(what: string, work: () => T): Promise<Awaited<T>> {
    const { callTimeout } = this.around;
    let timer: NodeJS.Timeout;
    return new Promise<Awaited<T>>((resolve, reject) => {
      timer = setTimeout(() => {
        this.abandoned = true;
        reject(Object.assign(new Error(), timeoutError(what, callTimeout)));
      }, callTimeout);
      Promise.resolve(work()).then(resolve, reject);
    }).finally(() => clearTimeout(timer));
  }

  /** Stops waiting for the work, as though it had thrown. `fault` says how it threw, such as "an uncaught exception". */
  abandon(thrown: unknown, fault?: string): void {
    if (!this.abandoned && fault) this.fault = { thrown, fault };
    this.abandoned = true;
    this.settle?.({ thrown });
  }

  /** From here on, whatever still runs in this scope is a leftover. */
  end(): void {
    this.ended = true;
    this.around.ended?.(this);
  }

  describe(thrown: unknown): ErrorInfo {
    const error = describeError(thrown, (text) => this.mask(text));
    if (!this.fault || this.fault.thrown !== thrown) return error;
    const message = `${error.message} (${this.fault.fault})`;
    return { ...error, message, ...(error.stack && { stack: error.stack.replace(error.message, () => message) }) };
  }

  /** Tells `cache` of a read, in a build that uses it. */
  private watched<T>(read: Read, value: Promise<T>): Promise<T> {
    return this.around.readWatch?.follow(this, read, value) ?? value;
  }

  getVariable(key: string): Promise<VariableText | undefined> {
    return this.watched(["variable", key], this.findVariable(key));
  }

  private async findVariable(key: string): Promise<VariableText | undefined> {
    const override = this.around.ignoresOverrides ? undefined : variableOverride(key);
    const outside = override ?? (await (await this.backend())?.backendVariable(this, key));
    const value = outside ?? (await this.around.host.getVariable(key)) ?? undefined;
    if (value) this.learn(variableSecrets(key, value), outside !== undefined);
    return value;
  }

  async setVariable(key: string, value: VariableText): Promise<void> {
    for (const secret of variableSecrets(key, value)) this.addSecret(secret);
    if (await (await this.backend())?.backendVariable(this, key)) {
      throw new TaskflowError(
        "conflict",
        `Variable "${key}" comes from the secrets backend, so no task would read what is set here. Change it there.`,
      );
    }
    await keepSecretsIn(this.around, value.text, this.log?.runId);
    await this.around.host.setVariable(key, value);
    // The store knows whether it was declared secret before, and reading it tells the other processes too.
    await this.getVariable(key);
  }

  getConnection(id: string): Promise<string | undefined> {
    return this.watched(["connection", id], this.findConnection(id));
  }

  private async findConnection(id: string): Promise<string | undefined> {
    const override = this.around.ignoresOverrides ? undefined : connectionOverride(id);
    const outside = override ?? (await (await this.backend())?.backendConnection(this, id));
    const url = outside ?? (await this.around.host.getConnection(id)) ?? undefined;
    if (url) this.learn(connectionSecrets(url), outside !== undefined);
    return url;
  }

  private learn(secrets: string[], areOutside: boolean): void {
    for (const secret of secrets) {
      this.addSecret(secret);
      if (areOutside) addOutsideSecret(this.around, secret);
    }
  }

  private backend(): Promise<typeof import("./secrets-backend.js")> | undefined {
    return this.around.hasSecretsBackend ? import("./secrets-backend.js") : undefined;
  }

  addSecret(secret: string): void {
    this.around.addSecret(secret);
  }

  mask(text: string): string {
    return this.around.mask(text);
  }

  write(output: string | Uint8Array): void {
    this.around.write(this, output);
  }

  /** Only an attempt has a place for these. */
  rendered(_title: string, _text: string): void {}

  previousSuccess(dagId: string, logicalDate: number): Promise<PreviousRun | null> {
    return this.watched(["previousSuccess", dagId, logicalDate], this.around.host.previousSuccess(dagId, logicalDate));
  }

  readTemplate(file: string): Promise<string> {
    this.around.readWatch?.note(this, ["template", file]);
    return this.around.readTemplate(file);
  }

  config(): Promise<Config> {
    this.around.readWatch?.note(this, ["config"]);
    return this.around.config();
  }
}
