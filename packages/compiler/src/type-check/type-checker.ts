import path from "node:path";
import { Worker } from "node:worker_threads";
import { installationRoot } from "@taskflow/sdk/installation";
import { goEnvironment } from "../go-environment.js";
import type { Question, TypeCheckOptions, TypeQuestions } from "./types.js";

/**
 * The native TypeScript compiler, driven from a thread of its own, so that it keeps working while the main thread
 * loads ts-morph and evaluates wiring. Answers come in the order of the questions.
 */
export class TypeChecker {
  private readonly thread: Worker;
  private readonly waiting: { resolve(answer: never): void; reject(error: unknown): void }[] = [];
  private failure: unknown;

  constructor(options: TypeCheckOptions) {
    this.thread = new Worker(path.join(installationRoot, "dist/type-check-thread.js"), {
      workerData: options,
      execArgv: [],
      // The compiler inherits this.
      env: goEnvironment(),
    });
    this.thread.on("message", (answer) => this.waiting.shift()?.resolve(answer as never));
    this.thread.on("error", (error) => this.fail(error));
    this.thread.on("exit", () => this.fail(new Error("The type checker has stopped.")));
  }

  ask<Method extends keyof TypeQuestions>(
    method: Method,
    ...[argument]: Parameters<TypeQuestions[Method]>
  ): Promise<ReturnType<TypeQuestions[Method]>> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure);
      this.waiting.push({ resolve, reject });
      this.thread.postMessage({ method, argument } satisfies Question);
    });
  }

  async close(): Promise<void> {
    await this.ask("close").catch(() => undefined);
    await this.thread.terminate();
  }

  private fail(error: unknown): void {
    this.failure ??= error;
    for (const { reject } of this.waiting.splice(0)) reject(this.failure);
  }
}
