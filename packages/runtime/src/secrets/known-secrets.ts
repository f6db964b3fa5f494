import { connectionSecrets, variableOverride, variableSecrets } from "@taskflow/sdk/secret-rules";
import { Masker } from "../logs/mask.js";
import { environmentSecrets } from "./environment.js";
import type { StoredVariable } from "./variables-file.js";
import type { Vault } from "./vault.js";

interface Known {
  texts: string[];
  masker: Masker;
  formerParamsKeys: string[];
}

/** Every secret of the stored Variables and connections, of the `Outside` rows, and of this process's environment. */
export class KnownSecrets {
  #latest: { version: string; known: Promise<Known> } | undefined;
  /** The `Outside` rows as last read. There may be one for each run, and a row's name fixes its text. */
  #outside: ReadonlyMap<string, string> | undefined;
  #masker = new Masker();

  constructor(private readonly vault: Vault) {}

  /** The rows are decrypted again only after one has changed. */
  async read(): Promise<Known> {
    const version = await this.vault.version();
    if (this.#latest?.version !== version) this.#latest = { version, known: this.#collect() };
    return this.#latest.known.catch((error: unknown) => {
      this.#latest = undefined;
      throw error;
    });
  }

  async #collect(): Promise<Known> {
    const variables = await this.vault.readable<StoredVariable>("Variable");
    const connections = await this.vault.readable<{ url: string }>("Connection");
    const ofVariables = [...variables].flatMap(([name, value]) => {
      const override = variableOverride(name);
      return [...variableSecrets(name, value), ...(override ? variableSecrets(name, { ...value, ...override }) : [])];
    });
    const outside = (this.#outside = await this.vault.readable("Outside", undefined, this.#outside));
    const texts = [
      ...environmentSecrets(),
      ...ofVariables,
      ...outside.values(),
      ...[...connections.values()].flatMap(({ url }) => connectionSecrets(url)),
    ];
    const masker = (this.#masker = this.#masker.withOnly(texts));
    return { texts, masker, formerParamsKeys: await this.vault.formerParamsKeys() };
  }
}
