/** A file that keeps V8's compiled code between processes. V8 crashes on damaged code, so a checksum follows it. */
import fs from "node:fs";
import path from "node:path";
import type { Script } from "node:vm";
import { crc32 } from "node:zlib";

const CHECKSUM_BYTES = 4;

/** Gives nothing if the file is missing, unreadable or damaged. */
export function readKeptCode(file: string): Buffer | undefined {
  try {
    const content = fs.readFileSync(file);
    const code = content.subarray(0, -CHECKSUM_BYTES);
    return code.length > 0 && crc32(code) === content.readUInt32LE(code.length) ? code : undefined;
  } catch {
    return undefined;
  }
}

/** Keeps all that V8 has compiled of `script` so far. No process sees the file half written. */
export function writeKeptCode(file: string, script: Script): void {
  const draft = `${file}.${process.pid}`;
  try {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    // A read-only package fails here, before the code is serialised.
    fs.writeFileSync(draft, "", { flag: "wx" });
    const code = script.createCachedData();
    const checksum = Buffer.alloc(CHECKSUM_BYTES);
    checksum.writeUInt32LE(crc32(code));
    fs.writeFileSync(draft, Buffer.concat([code, checksum]), { flush: true });
    fs.renameSync(draft, file);
  } catch {
    // The next process compiles the source again.
  }
}
