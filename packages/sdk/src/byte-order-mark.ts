const UTF_16: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

/** The encoding that a byte order mark of UTF-16 names, if `bytes` start with one. */
export function markedEncoding(bytes: Buffer): string | undefined {
  return UTF_16[bytes.toString("hex", 0, 2)];
}
