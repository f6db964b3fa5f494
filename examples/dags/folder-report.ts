// Fans out over the files of a folder, analyses each under a pool, and writes a report.
//   taskflow run folder_report --param folder=/some/folder
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { mkdir, readdir, stat, writeFile } from "node:fs/promises";
import path from "node:path";
import { context, dag, fail, type Flow, type Params, task } from "taskflow-ts";
import { z } from "zod";

const ReportParams = z.object({
  folder: z.string().min(1).default("..").describe("The folder to analyse, from examples/"),
  report: z.string().min(1).default(".taskflow/folder-report.md").describe("The Markdown file to write"),
});

const GENERATED = new Set(["node_modules", "dist"]);
const NEWLINE = 10;

interface FileFacts {
  file: string;
  bytes: number;
  lines: number;
  hash: string;
}

interface Summary {
  kinds: { extension: string; files: number; lines: number; bytes: number }[];
  largest: FileFacts[];
  duplicates: string[][];
}

@dag({
  id: "folder_report",
  description: "Counts the lines of a folder's files, and finds duplicates",
  params: ReportParams,
})
export class FolderReport {
  @task()
  async listFiles(folder: string): Promise<string[]> {
    // Another try would not help, and fail() says so.
    if (!(await stat(folder).catch(() => undefined))?.isDirectory())
      fail(`There is no folder ${path.resolve(folder)}.`);
    return (await filesIn(folder, "")).sort();
  }

  @task({ pool: "disk", retries: 1, retryDelay: "1s" })
  async analyse({ folder, file }: { folder: string; file: string }): Promise<FileFacts> {
    context().label(file);
    const hash = createHash("sha256");
    let [bytes, lines] = [0, 0];
    for await (const chunk of createReadStream(path.join(folder, file)) as AsyncIterable<Buffer>) {
      hash.update(chunk);
      bytes += chunk.length;
      for (let at = chunk.indexOf(NEWLINE); at >= 0; at = chunk.indexOf(NEWLINE, at + 1)) lines++;
    }
    return { file, bytes, lines, hash: hash.digest("hex") };
  }

  @task()
  summarise(files: FileFacts[]): Summary {
    const kinds = [...groupBy(files, ({ file }) => path.extname(file) || "(none)")].map(([extension, ofKind]) => ({
      extension,
      files: ofKind.length,
      lines: sum(ofKind, "lines"),
      bytes: sum(ofKind, "bytes"),
    }));
    const twins = [...groupBy(files, ({ hash }) => hash).values()].filter((same) => same.length > 1);
    return {
      kinds: kinds.sort((a, b) => b.lines - a.lines),
      largest: files.toSorted((a, b) => b.bytes - a.bytes).slice(0, 10),
      duplicates: twins.map((same) => same.map(({ file }) => file)),
    };
  }

  @task()
  async writeReport({ kinds, largest, duplicates }: Summary, target: string) {
    const sections = [
      "# Folder report",
      table(
        ["Kind", "Files", "Lines", "Bytes"],
        kinds.map(({ extension, files, lines, bytes }) => [extension, files, lines, bytes]),
      ),
      "## Largest files",
      table(
        ["File", "Bytes"],
        largest.map(({ file, bytes }) => [file, bytes]),
      ),
      "## Files with the same content",
      duplicates.map((same) => `- ${same.map(asText).join(", ")}`).join("\n") || "None.",
    ];
    await mkdir(path.dirname(target), { recursive: true });
    await writeFile(target, `${sections.join("\n\n")}\n`);
    return { files: sum(kinds, "files"), lines: sum(kinds, "lines"), report: path.resolve(target) };
  }

  flow(this: Flow<FolderReport>, { folder, report }: Params<typeof ReportParams>) {
    const facts = this.analyse.partial({ folder }).expand({ file: this.listFiles(folder) });
    return this.writeReport(this.summarise(facts), report);
  }
}

/** The files below `inner`, relative to `root`, without hidden and generated ones. */
async function filesIn(root: string, inner: string): Promise<string[]> {
  const files: string[][] = [];
  for (const entry of await readdir(path.join(root, inner), { withFileTypes: true })) {
    if (entry.name.startsWith(".") || GENERATED.has(entry.name)) continue;
    const file = path.join(inner, entry.name);
    if (entry.isDirectory()) files.push(await filesIn(root, file));
    else if (entry.isFile()) files.push([file]);
  }
  return files.flat();
}

function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>(items.map((item) => [keyOf(item), []]));
  for (const item of items) groups.get(keyOf(item))?.push(item);
  return groups;
}

function sum<Key extends string>(items: Record<Key, number>[], key: Key): number {
  return items.reduce((total, item) => total + item[key], 0);
}

function table(headings: string[], rows: (string | number)[][]): string {
  return [headings, headings.map(() => "---"), ...rows].map((row) => `| ${row.map(asText).join(" | ")} |`).join("\n");
}

/** A file's name may hold what Markdown would read as markup. */
function asText(cell: string | number): string {
  return String(cell)
    .replaceAll(/[\\`*_[\]<>|&]/g, "\\$&")
    .replaceAll(/\s/g, " ");
}
