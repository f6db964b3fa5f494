import { isUtf8 } from "node:buffer";
import childProcess from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { Writable } from "node:stream";
import { runningScope, type WorkScope } from "../../../worker/scope.js";
import { writeAll } from "./pipes.js";
import { line, type Mark } from "../protocol.js";
import type { Printed } from "../../types.js";

const STDOUT = 1;
/** The most output of one attempt that goes into the journal, in characters. */
const LONGEST_COPY = 4 << 10;
/** The driver of the `sql` operator, which never prints. */
const SILENT_ADDON = /\/node_modules\/@photostructure\/sqlite\//;

/**
 * Says whose output follows on stdout. A scope is announced only when it prints, or does something that could print
 * behind our back, so a silent one costs nothing.
 */
export class Output {
  /** How many `close` marks were written. */
  closes = 0;
  /** Set once a native addon is loaded or a thread is started, after which any scope could print unseen. */
  announceAll = false;
  /** Set when a child is given our stdout or stderr, which it could keep after its scope has ended. */
  lent = false;
  private readonly open = new Map<WorkScope, number>();
  /** What each scope has printed, before masking. */
  private readonly copies = new WeakMap<WorkScope, Printed>();
  private current: WorkScope | undefined;
  private lastScope = 0;

  /** @param onLeftover Hears of output from a scope that has ended. */
  constructor(
    private readonly tag: string,
    private readonly onLeftover: () => void,
  ) {}

  write(scope: WorkScope | undefined, data: string | Uint8Array): void {
    if (!scope) return writeAll(STDOUT, data);
    this.copy(scope, data);
    const interrupted = this.current;
    const opening = this.opening(scope);
    if (typeof data === "string") writeAll(STDOUT, opening + data);
    else writeAll(STDOUT, opening ? Buffer.concat([Buffer.from(opening), data]) : data);
    if (!scope.ended) return;
    this.close(scope);
    if (interrupted && !interrupted.ended) this.announce(interrupted);
    this.onLeftover();
  }

  private copy(scope: WorkScope, data: string | Uint8Array): void {
    const earlier = this.copies.get(scope) ?? "";
    if (earlier === true) return;
    const fits = earlier.length + data.length <= LONGEST_COPY && (typeof data === "string" || isUtf8(data));
    this.copies.set(scope, fits ? earlier + (typeof data === "string" ? data : Buffer.from(data).toString()) : true);
  }

  printedBy(scope: WorkScope, mask: (text: string) => string): Printed | undefined {
    const copy = this.copies.get(scope);
    return typeof copy === "string" ? mask(copy) : copy;
  }

  /** Makes the scope the owner of output that this process does not see. */
  announce(scope: WorkScope): void {
    this.copies.set(scope, true);
    if (this.current !== scope) writeAll(STDOUT, this.opening(scope));
  }

  /** Makes the scope the current one, and gives the mark that must be written for that, if any. */
  private opening(scope: WorkScope): string {
    if (this.current === scope) return "";
    const id = this.open.get(scope) ?? ++this.lastScope;
    this.open.set(scope, id);
    this.current = scope;
    return this.tag + line({ type: "open", scope: id, log: scope.log });
  }

  /** Ends the scope's output, if it had any. */
  close(scope: WorkScope): void {
    const id = this.open.get(scope);
    if (id === undefined) return;
    this.open.delete(scope);
    if (this.current === scope) this.current = undefined;
    this.closes++;
    this.mark({ type: "close", scope: id });
  }

  mark(mark: Mark): void {
    writeAll(STDOUT, this.tag + line(mark));
  }

  /** Takes over the process's streams, and watches the other ways to its descriptors. */
  capture(): void {
    for (const [name, fd] of [["stdout", 1] as const, ["stderr", 2] as const]) {
      const value = Object.assign(this.createStream(), { fd });
      Object.defineProperty(process, name, { value, configurable: true, enumerable: true });
    }
    const announceRunning = (): void => {
      const scope = runningScope();
      if (scope) this.announce(scope);
      if (scope?.ended) this.onLeftover();
    };
    const onSpawn = (args: unknown[]): void => {
      this.lent ||= args.some(lendsOutput);
      announceRunning();
    };
    before(childProcess.ChildProcess.prototype, ["spawn"], onSpawn);
    before(childProcess, ["spawnSync", "execSync", "execFileSync"], onSpawn);
    before(fs, ["writeSync", "writev", "writevSync", "writeFileSync", "appendFileSync"], ([fd]) => {
      if (fd === 1 || fd === 2) announceRunning();
    });
    // In the thread pool, the write could land after its scope has ended.
    fs.write = new Proxy(fs.write, {
      apply(write, self, args: unknown[]) {
        const done = args.at(-1);
        if ((args[0] !== 1 && args[0] !== 2) || typeof done !== "function") return Reflect.apply(write, self, args);
        try {
          process.nextTick(done, null, Reflect.apply(fs.writeSync, fs, args.slice(0, -1)), args[1]);
        } catch (error) {
          process.nextTick(done, error, 0, args[1]);
        }
      },
    });
    before(process, ["dlopen"], ([, file]) => {
      if (SILENT_ADDON.test(String(file))) return;
      this.announceAll = true;
      announceRunning();
    });
    syncBuiltinESMExports();
  }

  /** Like the real ones, it cannot be closed. */
  private createStream(): Writable {
    const stream = new Writable({
      emitClose: false,
      decodeStrings: false,
      write: (chunk: Buffer | string, encoding, done) => {
        const isEncoded = typeof chunk === "string" && encoding !== "utf8";
        this.write(runningScope(), isEncoded ? Buffer.from(chunk, encoding) : chunk);
        done();
      },
    });
    const end = (...args: unknown[]): Writable => {
      if (typeof args[0] === "string" || args[0] instanceof Uint8Array) stream.write(args[0]);
      const done = args.find((arg) => typeof arg === "function");
      if (done) process.nextTick(done);
      process.nextTick(() => stream.emit("finish"));
      return stream;
    };
    return Object.assign(stream, { end, destroy: () => stream });
  }
}

function lendsOutput(options: unknown): boolean {
  const stdio = (options as { stdio?: unknown } | null | undefined)?.stdio;
  const outputs: unknown[] = Array.isArray(stdio) ? stdio.slice(1) : [stdio];
  return outputs.some((each) => [1, 2, "inherit", process.stdout, process.stderr].includes(each as number));
}

/** Makes each named method of `target` tell `hook` its arguments first. */
export function before(target: object, names: readonly string[], hook: (args: unknown[]) => void): void {
  const methods = target as Record<string, (...args: unknown[]) => unknown>;
  for (const name of names) {
    methods[name] = new Proxy(methods[name]!, {
      apply(method, self, args) {
        hook(args);
        return Reflect.apply(method, self, args);
      },
    });
  }
}
