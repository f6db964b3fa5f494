import { parseConnection } from "@taskflow/sdk/connection";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { VariableText } from "@taskflow/sdk/scope";
import {
  connectionOverride,
  MASK,
  redactUrl,
  variableOverride,
  variableSecrets,
  isSecretName,
} from "@taskflow/sdk/secret-rules";
import { fromVariableText } from "@taskflow/sdk/variable";
import type { Database } from "../store/database.js";
import { memoryKey, storedKey } from "./key.js";
import { formatVariablesFile, parseVariablesFile, type StoredVariable } from "./variables-file.js";
import { Vault } from "./vault.js";

/** A stored Variable, safe to show. */
export interface VariableListing {
  key: string;
  /** Its text, or `***` if it is secret. */
  value: string;
  json: boolean;
  /** Whether its key, or a field of its JSON, looks secret. */
  secret: boolean;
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
  /** With `***` for each secret. */
  url: string;
  description: string | null;
  /** Whether `TASKFLOW_CONN_<ID>` hides it in this process. */
  overridden: boolean;
  updatedAt: string;
}

interface StoredConnection {
  url: string;
  description?: string;
}

const MOST_CHARACTERS = 16 * 1024 * 1024;

/** Variables and connections, encrypted at rest. Only the `get` and `export` methods reveal secrets. */
export class Secrets {
  constructor(private readonly vault: Vault) {}

  /** `TASKFLOW_VAR_<KEY>` first, then the store. */
  async getVariable(key: string): Promise<VariableText | undefined> {
    const found = variableOverride(key) ?? (await this.vault.get<StoredVariable>("Variable", key));
    return found && { text: found.text, json: found.json };
  }

  /** Keeps the present description unless one is given. */
  async setVariable(key: string, { text, json }: VariableText, description?: string): Promise<void> {
    checkVariable(key, { text, json });
    description ??= (await this.vault.get<StoredVariable>("Variable", key))?.description;
    await this.vault.put("Variable", new Map([[key, { text, json, description }]]));
  }

  async listVariables(): Promise<VariableListing[]> {
    return (await this.vault.list<StoredVariable>("Variable")).map(({ name: key, value, updatedAt }) => {
      const secret = isSecretName(key) || variableSecrets(key, value).length > 0;
      return {
        key,
        value: secret ? MASK : value.text,
        json: value.json,
        secret,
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
  async importVariables(file: string): Promise<string[]> {
    const variables = parseVariablesFile(file);
    for (const [key, value] of variables) checkVariable(key, value);
    await this.vault.put("Variable", variables);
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

  /** Keeps the present description unless one is given. */
  async setConnection(id: string, url: string, description?: string): Promise<void> {
    parseConnection(id, url);
    description ??= (await this.vault.get<StoredConnection>("Connection", id))?.description;
    await this.vault.put("Connection", new Map([[id, { url, description }]]));
  }

  async listConnections(): Promise<ConnectionListing[]> {
    return (await this.vault.list<StoredConnection>("Connection")).map(({ name: id, value, updatedAt }) => ({
      id,
      type: parseConnection(id, value.url).type,
      url: redactUrl(value.url),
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
