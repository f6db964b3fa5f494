#!/usr/bin/env node
import module from "node:module";
import { load } from "../load-actions.js";

const LINGER_MS = 500;

// From version 22.8 on, Node keeps the compiled code of what a command loads for the next.
(module as { enableCompileCache?(): unknown }).enableCompileCache?.();
await load<typeof import("../main.js")>("parser.cjs").main(process.argv);

// A config file runs in this process, and may have left a socket or a timer open.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((flushed) => stream.write("", flushed))),
);
setTimeout(() => process.exit(), LINGER_MS).unref();
