import { chmodSync, cpSync, existsSync } from "node:fs";
import path from "node:path";
import { isFresh } from "@taskflow/compiler/freshness";
import { carryFiles } from "@taskflow/compiler/output/carried";
import { findIncluded } from "@taskflow/compiler/project-files";
import { expect, test } from "vitest";
import { createProject } from "../support/project.js";
import { built, dagFile, OUT, read } from "./support.js";

const READS_EVERY_WAY = dagFile(
  "a",
  `const start = process.cwd(); process.chdir("/");
   const afterChdir = fs.readFileSync(new URL("../sql/é a.sql", import.meta.url), "utf8");
   process.chdir(start);
   fs.writeFileSync("written.txt", "mine");
   await bash\`cat "sql/é a.sql" > copied.txt\`;
   return [
     atLoad,
     afterChdir,
     await readFile("sql/é a.sql", "utf8"),
     await text(fs.createReadStream("./sql/é a.sql")),
     await bash\`./scripts/run.sh\`,
     await bash({ cwd: "scripts" })\`cat neighbour.txt\`,
     await bash\`cd scripts && sh run.sh\`,
     await bash\`cat sql/*.sql\`,
     await bash\`sh \${"scripts/run.sh"}\`,
     await bash\`cat "sql/\${"é a"}.sql"\`,
     await bash\`cat \${projectFile("sql/é a.sql")}\`,
     String(execSync("cat 'sql/é a.sql'")),
     String(execFileSync("sh", ["scripts/run.sh"])),
     (await promisify(execFile)("scripts/run.sh")).stdout,
     fs.readdirSync("sql"),
     await bash\`echo \${"scripts/run.sh"}\`,
   ];`,
  `import { execFile, execFileSync, execSync } from "node:child_process"; import fs from "node:fs";
   import { readFile } from "node:fs/promises"; import { text } from "node:stream/consumers"; import { promisify } from "node:util";
   import { projectFile } from "taskflow-ts"; import { bash } from "taskflow-ts/operators";
   const atLoad = fs.readFileSync(import.meta.dirname + "/../sql/é a.sql", "utf8");`,
);

test("included files travel with a build, and a run keeps them however it names them", async () => {
  const project = createProject({
    "taskflow.config.ts": 'export default { include: ["scripts", "sql/**", "!sql/draft.sql"] };',
    "scripts/run.sh": '#!/bin/sh\ncat "$(dirname "$0")/neighbour.txt"',
    "scripts/neighbour.txt": "built",
    "scripts/.secret": "",
    "sql/é a.sql": "built",
    "sql/draft.sql": "draft",
    "dags/a.ts": READS_EVERY_WAY,
  });
  chmodSync(path.join(project.root, "scripts/run.sh"), 0o755);
  const { files } = await built(project);
  expect(files.filter((name) => name.startsWith("files/"))).toEqual([
    "files/scripts/neighbour.txt",
    "files/scripts/run.sh",
    "files/sql/é a.sql",
  ]);
  const elsewhere = createProject();
  cpSync(path.join(project.root, OUT), path.join(elsewhere.root, OUT), { recursive: true });

  const { root } = project;
  const options = { root, outDir: path.join(root, OUT), stampFile: path.join(root, ".taskflow/build-stamp.json") };
  expect(isFresh(options)).toBe(true);
  project.write({ "sql/new.sql": "new" });
  expect(isFresh(options)).toBe(false);
  project.write({ "sql/é a.sql": "edited", "scripts/neighbour.txt": "edited" });

  for (const place of [project, elsewhere]) {
    const { result } = await place.json("run", "a", "--manifest", OUT);
    expect(result).toEqual([...Array<string>(14).fill("built"), ["é a.sql"], "scripts/run.sh"]);
    expect([read(place, "written.txt"), read(place, "copied.txt")]).toEqual(["mine", "built"]);
  }
  expect(existsSync(path.join(elsewhere.root, "sql"))).toBe(false);
});

test("tasks read what tasks have written, and hear of other changes to a file that travels", async () => {
  const project = createProject({
    "taskflow.config.ts": 'export default { include: ["data"] };',
    ...Object.fromEntries(["fs", "shell", "renamed", "program"].map((name) => [`data/${name}.txt`, "built"])),
    "dags/a.ts": dagFile(
      "a",
      `const readAll = () => ["fs", "shell", "renamed", "program"].map((name) => fs.readFileSync(\`data/\${name}.txt\`, "utf8"));
       const before = readAll();
       await fs.promises.writeFile("data/fs.txt", "new");
       await bash\`printf new > data/shell.txt; printf new | tee "$PWD"/data/program.txt next.txt\`;
       fs.renameSync("next.txt", "data/renamed.txt");
       readAll();
       return { atLoad, before, after: readAll() };`,
      `import fs from "node:fs"; import { bash } from "taskflow-ts/operators";
       const atLoad = fs.readFileSync("data/fs.txt", "utf8");`,
    ),
  });
  const written = ["new", "new", "new", "built"];
  const { result, runId } = await project.json("run", "a");
  expect(result).toEqual({ atLoad: "built", before: Array(4).fill("built"), after: written });
  const { stdout } = await project.taskflow("logs", runId);
  expect(stdout.match(/Warning: \S+/g)).toEqual(["Warning: data/program.txt"]);
  expect((await project.json("run", "a", "--manifest", OUT)).result).toMatchObject({
    atLoad: "built",
    before: written,
  });
});

test.each([
  ["pyy/**", 'The pattern "pyy/**" of `include` matches no file.'],
  [".env*", "`include` matches .env.production, which may hold secrets."],
])("include: %s is refused", (pattern, message) => {
  const { root } = createProject({ "py/a.py": "", ".env.production": "KEY=1" });
  const inclusion = { patterns: [pattern], matched: findIncluded(root, [pattern], root) };
  const reads = { contents: new Map(), listings: new Map(), kinds: new Map(), deferred: new Map() };
  expect(carryFiles({ root, outDir: root, inclusion, assets: [], reads }, () => undefined).diagnostics).toMatchObject([
    { code: "TF7006", message: expect.stringContaining(message) },
  ]);
});
