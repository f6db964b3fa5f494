import { readFileSync } from "node:fs";
import path from "node:path";
import { expect, it } from "vitest";
import { installationRoot } from "../support/installation.js";

/** The packages and built-in modules that importing a file of dist loads at once. */
function loadedBy(file: string): string[] {
  const text = readFileSync(path.join(installationRoot, "dist", file), "utf8");
  const imports = [...text.matchAll(/^(?:import|\} from|import .* from) "(.+)";$/gm)].map(([, name]) => name!);
  return imports.flatMap((name) => (name.startsWith(".") ? loadedBy(name) : [name]));
}

it("importing the operators loads no library", () => {
  // Node has loaded node:path already.
  expect(loadedBy("operators.js").filter((name) => name !== "node:path")).toEqual([]);
});
