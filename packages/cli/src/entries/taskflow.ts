#!/usr/bin/env node
import { main } from "../main.js";

const LINGER_MS = 500;

await main(process.argv);

// A config file runs in this process, and may have left a socket or a timer open.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((flushed) => stream.write("", flushed))),
);
setTimeout(() => process.exit(), LINGER_MS).unref();
