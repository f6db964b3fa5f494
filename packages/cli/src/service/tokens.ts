import { readSetting } from "@taskflow/runtime/api";
import type { Role } from "@taskflow/sdk/roles";
import { signInLink } from "@taskflow/server/access/tokens";
import { withApi } from "../api.js";
import type { JsonOption } from "../arguments.js";
import { note, print, printJson } from "../output.js";
import { printTable } from "../table.js";

export interface TokenFlags extends JsonOption {
  role?: Role;
  readOnly?: boolean;
  tag?: string[];
  expires?: string;
}

export function create(name: string, flags: TokenFlags): Promise<void> {
  const { role = flags.readOnly ? "viewer" : "admin", tag: tags, expires: expiresIn } = flags;
  return withApi(flags, async ({ call, store, url }) => {
    const known = tags ? (await call("listTags", {})).items : [];
    const made = await call("createToken", { name, role, tags, expiresIn });
    for (const tag of tags?.filter((each) => !known.includes(each)) ?? [])
      note(`No DAG of the current build has the tag ${JSON.stringify(tag)}, so it grants nothing yet.`);
    if (flags.json) return printJson(made);
    print(made.token);
    const server = store ? await readSetting(store.db, "base_url") : url;
    note(`It is not shown again.${server ? ` The web app: ${signInLink(server, made.token)}` : ""}`);
  });
}

export async function list(flags: JsonOption): Promise<void> {
  const { items } = await withApi(flags, ({ call }) => call("listTokens", {}));
  if (flags.json) return printJson(items);
  if (items.length === 0) return note("There are no tokens. `taskflow tokens create NAME` makes one.");
  printTable(
    ["NAME", "ROLE", "TAGS", "CREATED", "EXPIRES"],
    items.map(({ name, role, tags, createdAt, expiresAt }) => [name, role, tags?.join(", "), createdAt, expiresAt]),
  );
}

export async function revoke(name: string, flags: JsonOption): Promise<void> {
  await withApi(flags, ({ call }) => call("revokeToken", { name }));
  if (flags.json) printJson({ name, revoked: true });
  else note(`Revoked the token "${name}".`);
}
