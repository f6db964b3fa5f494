import { readSetting } from "@taskflow/runtime/api";
import { recordChange } from "@taskflow/server/access/audit";
import { createToken, listTokens, revokeToken, signInLink } from "@taskflow/server/access/tokens";
import type { JsonOption } from "../arguments.js";
import { note, print, printJson } from "../output.js";
import { printTable } from "../table.js";
import { withStore } from "../with-store.js";

const FROM_COMMAND_LINE = { token: "command line", target: "taskflow tokens" };

export function create(name: string, { readOnly, json }: JsonOption & { readOnly?: boolean }): Promise<void> {
  return withStore(async ({ db }) => {
    const made = await createToken(db, { name, role: readOnly ? "viewer" : "admin" });
    await recordChange(db, { ...FROM_COMMAND_LINE, action: "createToken", detail: { name, role: made.role } });
    if (json) return printJson(made);
    print(made.token);
    const server = await readSetting(db, "base_url");
    note(`It is not shown again.${server ? ` The web app: ${signInLink(server, made.token)}` : ""}`);
  });
}

export function list({ json }: JsonOption): Promise<void> {
  return withStore(async ({ db }) => {
    const tokens = await listTokens(db);
    if (json) return printJson(tokens);
    if (tokens.length === 0) return note("There are no tokens. `taskflow tokens create NAME` makes one.");
    printTable(
      ["NAME", "ROLE", "CREATED"],
      tokens.map(({ name, role, createdAt }) => [name, role, createdAt]),
    );
  });
}

export function revoke(name: string, { json }: JsonOption): Promise<void> {
  return withStore(async ({ db }) => {
    await revokeToken(db, name);
    await recordChange(db, { ...FROM_COMMAND_LINE, action: "revokeToken", detail: { name } });
    if (json) printJson({ name, revoked: true });
    else note(`Revoked the token "${name}".`);
  });
}
