import { Disk } from "./disk.js";
import { YamlSources } from "./yaml-sources.js";

/** What one extraction knows of the project besides its code. */
export class Project {
  readonly disk: Disk;
  readonly yamlSources: YamlSources;
  /** The file that each text was last read from. */
  readonly filesByText = new Map<string, string>();

  /** @param buildEnv The variables that wiring may read, with `null` for one that is not set. */
  constructor(
    root: string,
    readonly buildEnv: Readonly<Record<string, string | null>>,
  ) {
    this.disk = new Disk(root);
    this.yamlSources = new YamlSources(root);
  }
}
