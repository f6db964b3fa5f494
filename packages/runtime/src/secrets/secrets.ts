import { checkConnection } from "@taskflow/sdk/connection";
import { invalidField, TaskflowError } from "@taskflow/sdk/errors";
import type { JsonSchema } from "@taskflow/sdk/json-schema";
import type { VariableText } from "@taskflow/sdk/scope";
import {
  connectionOverride,
  isSecretVariable,
  MASK,
  showConnection,
  variableOverride,
  variableSecrets,
} from "@taskflow/sdk/secret-rules";
import { fromVariableText, missingVariable } from "@taskflow/sdk/variable";
import type { Masker } from "../logs/mask.js";
import type { Database } from "../store/database.js";
import type { StoredConnection } from "./connections-file.js";
import { createHide, type Hide } from "./hide.js";
import { memoryKey, paramsKeyOf, storedKey } from "./key.js";
import { KnownSecrets } from "./known-secrets.js";
import { keepsVariable, unmaskUrl } from "./masked-edits.js";
import { declaresSecrets, replaceSecrets, reseal, seal } from "./params.js";
import { formatVariablesFile, parseVariablesFile, type StoredVariable } from "./variables-file.js";
import { type ExpectedSecret, type Rotation, Vault } from "./vault.js";

/** A stored Variable, safe to show. */
export interface VariableListing {
  key: string;
  /** Its text, or `***` if it is secret. */
  value: string;
  json: boolean;
  /** As it was declared, or else by its key and its content. */
  secret: boolean;
  /** Whether `secret` was declared. */
  declared: boolean;
  /** Whether `value` hides anything. One that is not secret can still hold a password. */
  masked: boolean;
  description: string | null;
  /** Whether `TASKFLOW_VAR_<KEY>` hides it in this process. */
  overridden: boolean;
  updatedAt: string;
}

/** A stored connection, safe to show. */
export interface ConnectionListing {
  id: string;
  /** The URL's scheme. */
  type: string;
  /** With `***` for each part that is not known to be harmless. */
  url: string;
  description: string | null;
  /** Whether `TASKFLOW_CONN_<ID>` hides it in this process. */
  overridden: boolean;
  updatedAt: string;
}

/** A change to a Variable. */
export interface VariableEdit {
  value?: Pick<VariableText, "text" | "json"> | undefined;
  /** Without `value`: whether the stored text is JSON. */
  json?: boolean | undefined;
  secret?: boolean | undefined;
  description?: string | undefined;
  expected?: ExpectedSecret;
}

const MOST_CHARACTERS = 16 * 1024 * 1024;

/** Variables and connections, encrypted at rest. Only the `get` and `export` methods reveal secrets. */
export class Secrets {
  private readonly known: KnownSecrets;

  constructor(private readonly vault: Vault) {
    this.known = new KnownSecrets(vault);
  }

  /** Masks every secret of the store and of this process's environment. */
  private async masker(): Promise<Masker> {
    return (await this.known.read()).masker;
  }

  /** What every param and XCom value goes through before it is shown. */
  async hider(): Promise<Hide> {
    const { masker, formerParamsKeys } = await this.known.read();
    return createHide(masker, () => {
      const key = this.vault.findKey();
      return key && paramsKeyOf([key.paramsKeyText(), ...formerParamsKeys].join(" "));
    });
  }

  /** Params as they were given, with the secret ones sealed, to be stored until runs are made from them. */
  async sealParams(params: unknown, schema: JsonSchema | undefined): Promise<unknown> {
    if (params === undefined || !declaresSecrets(schema)) return params;
    const key = paramsKeyOf(await this.paramsKeyText());
    return replaceSecrets(params, schema, (leaf) => seal(leaf, key));
  }

  /** The text of the key that seals secret params, for a worker that must open them. */
  async paramsKeyText(): Promise<string> {
    const key = await this.vault.writingKey();
    return [key.paramsKeyText(), ...(await this.vault.formerParamsKeys())].join(" ");
  }

  /** Every secret of the store, for a worker to mask. It is the same array until one changes. */
  async knownSecrets(): Promise<readonly string[]> {
    return (await this.known.read()).texts;
  }

  /** Adds secrets from outside the store to those that are masked. */
  keepSecrets(texts: readonly string[]): Promise<void> {
    return this.vault.keepOutside(texts);
  }

  /** `TASKFLOW_VAR_<KEY>` first, then the store. */
  async getVariable(key: string): Promise<VariableText | undefined> {
    return (await this.readVariable(key))?.value;
  }

  /** As `getVariable`. A stored Variable comes with the version of the store's secrets that covers its text. */
  async readVariable(key: string): Promise<{ value: VariableText; version?: string | undefined } | undefined> {
    const override = variableOverride(key);
    const stored = override ? undefined : await this.vault.getWithVersion<StoredVariable>("Variable", key);
    const found = override ?? stored?.value;
    return found && { value: { text: found.text, json: found.json, secret: found.secret }, version: stored?.version };
  }

  /** Stores a task's value. Keeps the present description, and the present declaration unless one is given. */
  async setVariable(key: string, { text, json, secret }: VariableText): Promise<void> {
    const stored = await this.vault.get<StoredVariable>("Variable", key);
    await this.putVariables(new Map([[key, { ...stored, text, json, secret: secret ?? stored?.secret }]]));
  }

  /** Stores what a person has entered. What `edit` leaves out, or has as a listing masks it, stays as it is. */
  async editVariable(key: string, edit: VariableEdit): Promise<void> {
    const masker = await this.masker();
    const change = (stored: StoredVariable | undefined): StoredVariable => {
      const variable = this.edited(key, stored, edit, masker);
      checkVariable(key, variable);
      return variable;
    };
    await this.vault.update("Variable", key, change, edit.expected);
  }

  private edited(key: string, stored: StoredVariable | undefined, edit: VariableEdit, masker: Masker): StoredVariable {
    const { secret = stored?.secret, description = stored?.description } = edit;
    let { value } = edit;
    if (stored && value?.text.includes(MASK)) {
      const shown = shownText(key, stored, masker);
      if (shown !== stored.text && keepsVariable(key, value.text, shown)) value = undefined;
    }
    if (value) return { text: value.text, json: value.json, secret, description };
    if (!stored) throw missingVariable(key);
    // Otherwise any token that may write could read a secret, by declaring that it is none.
    if (secret === false && isSecretVariable(key, stored))
      throw invalidField("value", `Variable "${key}" is secret. To make it visible, enter its value again.`);
    const changed = { ...stored, json: edit.json ?? stored.json, secret, description };
    // Text that is no longer read as JSON must not give away the secret in one of its fields.
    const reveals = changed.json !== stored.json && shownText(key, changed, masker) !== shownText(key, stored, masker);
    return reveals ? { ...changed, secret: true } : changed;
  }

  private putVariables(variables: ReadonlyMap<string, StoredVariable>): Promise<void> {
    for (const [key, value] of variables) checkVariable(key, value);
    return this.vault.put("Variable", variables);
  }

  async listVariables(): Promise<VariableListing[]> {
    const masker = await this.masker();
    return (await this.vault.list<StoredVariable>("Variable")).map(({ name: key, value, updatedAt }) => {
      const shown = shownText(key, value, masker);
      const secret = isSecretVariable(key, value);
      return {
        key,
        value: shown,
        json: value.json,
        secret,
        declared: value.secret !== undefined,
        masked: secret || shown !== value.text,
        description: value.description || null,
        overridden: variableOverride(key) !== undefined,
        updatedAt,
      };
    });
  }

  /** Returns whether it was there. */
  deleteVariable(key: string): Promise<boolean> {
    return this.vault.delete("Variable", key);
  }

  /** Stores every Variable in the text of an exported file, or none, and returns their keys. */
  async importVariables(file: string, { preview = false } = {}): Promise<string[]> {
    const variables = parseVariablesFile(file);
    const stored = await this.vault.readable<StoredVariable>("Variable");
    const masker = await this.masker();
    for (const [key, { secret, description, ...value }] of variables) {
      variables.set(key, this.edited(key, stored.get(key), { value, secret, description }, masker));
    }
    if (!preview) await this.putVariables(variables);
    return [...variables.keys()];
  }

  /** The text of a file with every stored Variable, secrets included. */
  async exportVariables(): Promise<string> {
    return formatVariablesFile(await this.vault.list<StoredVariable>("Variable"));
  }

  /** The URL: `TASKFLOW_CONN_<ID>` first, then the store. */
  async getConnection(id: string): Promise<string | undefined> {
    return connectionOverride(id) ?? (await this.vault.get<StoredConnection>("Connection", id))?.url;
  }

  /** Keeps the present URL and description unless they are given, and each secret that `edited` has `***` for. */
  async setConnection(
    id: string,
    edited: string | undefined,
    description?: string,
    expected?: ExpectedSecret,
  ): Promise<void> {
    const change = (stored: StoredConnection | undefined): StoredConnection => {
      const url = edited === undefined ? stored?.url : unmaskUrl(id, edited, stored?.url);
      if (url === undefined) throw new TaskflowError("not_found", `There is no connection "${id}". Give its URL.`);
      if (url !== stored?.url) checkConnection(id, url);
      return { url, description: description ?? stored?.description };
    };
    await this.vault.update("Connection", id, change, expected);
  }

  /** Stores every connection in the text of one of Airflow's files, or none, and returns their ids. */
  async importConnections(file: string): Promise<string[]> {
    const connections = await (await import("./connections-file.js")).parseConnectionsFile(file);
    const stored = await this.vault.readable<StoredConnection>("Connection");
    for (const [id, connection] of connections) {
      connection.url = unmaskUrl(id, connection.url, stored.get(id)?.url);
      connection.description ??= stored.get(id)?.description;
      checkConnection(id, connection.url);
    }
    await this.vault.put("Connection", connections);
    return [...connections.keys()];
  }

  /** Every stored connection, secrets included. */
  async exportConnections(): Promise<(StoredConnection & { id: string })[]> {
    return (await this.vault.list<StoredConnection>("Connection")).map(({ name, value }) => ({ id: name, ...value }));
  }

  /** Encrypts everything with a new key. */
  async rotateKey(): Promise<Rotation> {
    const rotation = await this.vault.rotate();
    await this.resealParams();
    return rotation;
  }

  /** Puts the secret params of one run, or all that are stored, under the present key. */
  async resealParams(runId?: string): Promise<void> {
    if ((await this.vault.formerParamsKeys()).length === 0) return;
    const key = paramsKeyOf(await this.paramsKeyText());
    await this.vault.changeParams((encoded) => reseal(encoded, key), runId);
  }

  async listConnections(): Promise<ConnectionListing[]> {
    return (await this.vault.list<StoredConnection>("Connection")).map(({ name: id, value, updatedAt }) => ({
      id,
      type: value.url.split(":")[0]!,
      url: showConnection(value.url),
      description: value.description || null,
      overridden: connectionOverride(id) !== undefined,
      updatedAt,
    }));
  }

  /** Returns whether it was there. */
  deleteConnection(id: string): Promise<boolean> {
    return this.vault.delete("Connection", id);
  }
}

function shownText(key: string, value: VariableText, masker: Masker): string {
  if (isSecretVariable(key, value)) return MASK;
  // The masker leaves a very short password alone, and does not know every way in which JSON can escape one.
  const shown = masker.mask(value.text);
  return variableSecrets(key, { ...value, text: shown }).length > 0 ? MASK : shown;
}

function checkVariable(key: string, value: VariableText): void {
  if (value.text.length > MOST_CHARACTERS) {
    throw new TaskflowError(
      "invalid",
      `Variable "${key}" is larger than 16 MiB. Keep it in a file, and store the path.`,
    );
  }
  try {
    fromVariableText(value);
  } catch {
    throw new TaskflowError(
      "invalid",
      `The value for Variable "${key}" is not valid JSON. Correct it, or store it as text (on the command line, without --json).`,
    );
  }
}

/**
 * The store's secrets. The key is `TASKFLOW_SECRET_KEY`, or else `secret.key` in `home`, made at the first write.
 * Without `home` it stays in memory, and no file is touched.
 */
export function createSecrets(db: Database, home?: string): Secrets {
  return new Secrets(new Vault(db, home === undefined ? memoryKey() : storedKey(home)));
}
