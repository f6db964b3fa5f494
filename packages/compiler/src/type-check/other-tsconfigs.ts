/** A program has one set of options, the project's. This adapts it to the files that have another tsconfig. */
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { API, ModuleResolver, RawCompilerOptions } from "typescript/sync";
import { tsconfigOf } from "../project-files.js";
import { programOptions } from "./program-options.js";

/** The options under which code that is right can fail another project's check. */
const CHECKING =
  /^(?:strict|no(?:Implicit|Unchecked|Property|Fallthrough)|exactOptional|useUnknown|experimentalDec|jsx|lib$|types$|verbatim|erasable|isolated|checkJs)/;

export class OtherTsconfigs {
  /** Resolves each import by the tsconfig of its file. Absent until a file needs it, as it slows every import. */
  resolver: ModuleResolver | undefined;
  private readonly byFolder = new Map<string, string | undefined>();
  private readonly byTsconfig = new Map<string | undefined, RawCompilerOptions>();
  private readonly resolvers = new Map<RawCompilerOptions, ModuleResolver>();

  constructor(
    private readonly api: API,
    private readonly root: string,
  ) {}

  /** Makes `resolver` if one of these files has other `paths` than the project. Gives whether it did so now. */
  startResolvingFor(files: Iterable<string>): boolean {
    const differs = (file: string): boolean =>
      this.tsconfigIn(path.dirname(file)) !== this.tsconfigIn(this.root) &&
      !isDeepStrictEqual(this.optionsIn(path.dirname(file)).paths, this.optionsIn(this.root).paths);
    if (this.resolver || ![...files].some(differs)) return false;
    this.resolver = this.api.createModuleResolver(this.optionsIn(this.root), {
      resolveModuleName: (name, folder, mode, { snapshot }) => {
        const { resolvedModule } = this.resolverIn(folder).resolveModuleName(name, folder, mode, { snapshot });
        const { resolvedFileName, originalPath, packageId } = resolvedModule ?? {};
        return { resolvedFileName, originalPath, packageId };
      },
    });
    return true;
  }

  /** Whether the project's options check this file as its own tsconfig would. A file with none takes the project's. */
  canCheck(file: string): boolean {
    const folder = path.dirname(file);
    const checking = (at: string): object =>
      Object.fromEntries(Object.entries(this.optionsIn(at)).filter(([name]) => CHECKING.test(name)));
    const tsconfig = this.tsconfigIn(folder);
    return (
      !tsconfig || tsconfig === this.tsconfigIn(this.root) || isDeepStrictEqual(checking(folder), checking(this.root))
    );
  }

  private tsconfigIn(folder: string): string | undefined {
    if (!this.byFolder.has(folder)) this.byFolder.set(folder, tsconfigOf(this.root, folder));
    return this.byFolder.get(folder);
  }

  private optionsIn(folder: string): RawCompilerOptions {
    const tsconfig = this.tsconfigIn(folder);
    if (!this.byTsconfig.has(tsconfig))
      this.byTsconfig.set(tsconfig, programOptions(this.api, this.root, tsconfig).compilerOptions);
    return this.byTsconfig.get(tsconfig)!;
  }

  private resolverIn(folder: string): ModuleResolver {
    const options = this.optionsIn(folder);
    if (!this.resolvers.has(options)) this.resolvers.set(options, this.api.createModuleResolver(options));
    return this.resolvers.get(options)!;
  }
}
