// Builds dist/: one ES module per file in packages/*/src/entries, their declarations, the manifest's JSON Schema
// and the web app. `node scripts/build.mjs code` builds the named parts only.
import { execFileSync } from "node:child_process";
import { chmod, readFile, rm, writeFile } from "node:fs/promises";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";
import { glob } from "tinyglobby";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const { dependencies } = JSON.parse(await readFile("package.json", "utf8"));

async function code() {
  await Promise.all((await glob("dist/*.js")).map((file) => rm(file)));
  await build({
    entryPoints: await glob("packages/*/src/entries/*.ts"),
    entryNames: "[name]",
    outdir: "dist",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20.19",
    external: Object.keys(dependencies),
    logLevel: "warning",
  });
  await Promise.all((await glob("dist/taskflow.js")).map((file) => chmod(file, 0o755)));
}

async function types() {
  await rm("dist/types", { recursive: true, force: true });
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.types.json"], {
    stdio: "inherit",
  });
  // The workspaces are not installed with the package, so their imports of each other become relative.
  for (const file of await glob("dist/types/**/*.d.ts")) {
    const up = path.posix.relative(path.posix.dirname(file), "dist/types");
    const text = await readFile(file, "utf8");
    await writeFile(file, text.replaceAll(/"@taskflow\/(\w+)\/([\w/-]+)"/g, `"${up}/$1/src/$2.js"`));
  }
}

async function schema() {
  const outfile = "dist/manifest-schema.mjs";
  const entryPoints = ["packages/sdk/src/manifest.ts"];
  await build({ entryPoints, outfile, bundle: true, format: "esm", external: ["zod"] });
  const [{ z }, { Manifest }] = await Promise.all([import("zod"), import(pathToFileURL(outfile).href)]);
  await writeFile("dist/manifest.schema.json", `${JSON.stringify(z.toJSONSchema(Manifest), null, 2)}\n`);
  await rm(outfile);
}

async function ui() {
  const vite = await import("vite");
  await vite.build({ root: "packages/ui", logLevel: "warn", build: { outDir: "../../dist/ui", emptyOutDir: true } });
}

const parts = { code, types, schema, ui };
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts)) await parts[name]();
