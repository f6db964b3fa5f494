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
    const texts = [
      ...environmentSecrets(),
      ...ofVariables,
      ...(await this.vault.readable<string>("Outside")).values(),
      ...[...connections.values()].flatMap(({ url }) => connectionSecrets(url)),
    ];
    const masker = new Masker();
    for (const text of texts) masker.add(text);
    return { texts, masker, formerParamsKeys: await this.vault.formerParamsKeys() };
  }
}
