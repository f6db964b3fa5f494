import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import { API, type Checker, type Diagnostic as TypeDiagnostic, type Signature, type Type } from "typescript/sync";
import { BUILD_CODES } from "../codes.js";
import { diagnose, type Diagnostic, type Span } from "../diagnostics/diagnostic.js";
import { projectPath } from "../diagnostics/span.js";
import { explainExpand } from "./explain-expand.js";
import { LiveProgram } from "./live-program.js";
import { OtherTsconfigs } from "./other-tsconfigs.js";
import { programOptions } from "./program-options.js";
import { type Asking, IN_FULL, plainlyReturnsData, readShape } from "./read-shape.js";
import { type Shape, UNKNOWN } from "@taskflow/sdk/shape";
import type { Place, TypeCheckOptions, TypeQuestions, TypeReport } from "./types.js";
import { wiringFix } from "./wiring-fix.js";

const ERROR = 1;
const MODULE_HAS_NO_TYPES = 7016;
/** These can be cured by a file that the program does not yet know. */
const UNRESOLVED = /\[TS(?:2304|2307|2580|2591|2732|2792|2882|7016)\]$/;

const OLD_ZOD = {
  message: "This schema is one of zod 3, and Taskflow takes those of zod 4.",
  fix: 'Run `npm install zod@4`. To keep zod 3.25 for other code, import { z } from "zod/v4" here.',
};

/** What has been found out about one file. It holds until an edit affects the file. */
interface Findings {
  diagnostics: Diagnostic[];
  answers: Map<string, Shape[]>;
}

/** One native TypeScript process, and what it has said. Every call blocks, so this lives in a thread. */
export class TypeSession implements TypeQuestions {
  private readonly api: API;
  private readonly others: OtherTsconfigs;
  private live: LiveProgram | undefined;
  private readonly findings = new Map<string, Findings>();

  constructor(private readonly options: TypeCheckOptions) {
    this.api = new API({ cwd: options.root });
    this.others = new OtherTsconfigs(this.api, options.root);
  }

  check(rootFiles: readonly string[]): TypeReport {
    const live = this.refresh(rootFiles);
    const files = [...live.states.keys()];
    const unchecked = files.filter((file) => !this.findings.has(file));
    for (const file of unchecked) this.findings.set(file, { diagnostics: [], answers: new Map() });
    const sources = unchecked.filter((file) => !/\.(?:d\.[cm]?ts|json)$/.test(file));
    if (sources.length > 0) {
      const syntactic = live.program.getSyntacticDiagnostics(sources);
      // What follows from a syntax error is noise.
      const broken = new Set(syntactic.map(({ fileName }) => path.resolve(fileName ?? "")));
      const checked = sources.filter(
        (file) => !broken.has(file) && (this.others.canCheck(file) || rootFiles.includes(file)),
      );
      const semantic = checked.length > 0 ? live.program.getSemanticDiagnostics(checked) : [];
      for (const each of [...syntactic, ...semantic].filter((found) => this.matters(found))) {
        this.findings.get(path.resolve(each.fileName ?? ""))?.diagnostics.push(this.describe(each));
      }
    }
    const diagnostics = [...live.options.errors.map((each) => this.describe(each)), ...this.diagnostics()];
    return { files, stems: live.stems, diagnostics };
  }

  doubtfulResults(methods: readonly Place[]): (Shape | undefined)[] {
    return this.answer("result", methods, function* (type, checker) {
      if (plainlyReturnsData(yield* checker.typeToString.gen(type, undefined, IN_FULL))) return [];
      return yield* awaitedResult(type, checker);
    }).map(([shape]) => shape);
  }

  results(methods: readonly Place[]): Shape[] {
    return this.answer("awaited", methods, awaitedResult).map(([shape]) => shape ?? UNKNOWN);
  }

  parameters(methods: readonly (Place & { count: number })[]): Shape[][] {
    const { strict, strictNullChecks = strict } = this.live?.options.compilerOptions ?? {};
    if (!strictNullChecks) return methods.map(() => []);
    const answers: Shape[][] = [];
    for (const count of new Set(methods.map((method) => method.count))) {
      const alike = [...methods.entries()].filter(([, method]) => method.count === count);
      const shapes = this.answer(
        `parameters ${count}`,
        alike.map(([, method]) => method),
        function* (type, checker) {
          const signature = yield* signatureOf(type);
          const types: Type[] = [];
          for (let at = 0; signature && at < count; at++)
            types.push(yield* checker.getParameterType.gen(signature, at));
          return types;
        },
      );
      for (const [at, [position]] of alike.entries()) answers[position] = shapes[at]!;
    }
    return answers;
  }

  runResults(classes: readonly Place[]): Shape[] {
    return this.answer("run", classes, function* (type, checker) {
      const [construct] = yield* type.getConstructSignatures.gen();
      const instance = construct ? yield* construct.getReturnType.gen() : type;
      const flow = yield* checker.getTypeOfPropertyOfType.gen(instance, "flow");
      const returned = flow && (yield* resultOf(flow));
      return returned ? [returned] : [];
    }).map(([shape]) => shape ?? UNKNOWN);
  }

  importers(files: readonly string[]): string[] {
    this.live?.learnImports();
    return [...(this.live?.importersOf(files) ?? files)];
  }

  prepare(): void {
    this.live?.learnImports();
  }

  close(): void {
    this.api.close();
  }

  private diagnostics(): Diagnostic[] {
    return [...this.findings.values()].flatMap(({ diagnostics }) => diagnostics);
  }

  /** Brings the program up to date, and forgets what may no longer be true. */
  private refresh(rootFiles: readonly string[]): LiveProgram {
    const { live } = this;
    const { root, tsconfig } = this.options;
    // A declaration file that nothing imports may have been added.
    const options = programOptions(this.api, root, tsconfig);
    const canUpdate =
      live?.rootFiles.join("\n") === rootFiles.join("\n") &&
      isDeepStrictEqual(live.options, options) &&
      !this.diagnostics().some(({ message }) => UNRESOLVED.test(message));
    const updated = canUpdate ? live.update() : undefined;
    if (live && updated) {
      for (const file of updated) this.findings.delete(file);
      return live;
    }
    const create = (): LiveProgram => new LiveProgram(this.api, root, rootFiles, options, this.others.resolver);
    this.live = create();
    if (this.others.startResolvingFor(this.live.states.keys())) {
      this.live.dispose();
      this.live = create();
    }
    const affected = live && this.live.affectedSince(live);
    for (const file of affected ?? this.findings.keys()) this.findings.delete(file);
    live?.dispose();
    return this.live;
  }

  /** The shapes of the types that `pick` finds from the type at each place. Only what is not remembered is worked out. */
  private answer(
    question: string,
    places: readonly Place[],
    pick: (type: Type, checker: Checker) => Asking<Type[]>,
  ): Shape[][] {
    if (!this.live) throw new Error("There is no program yet.");
    const { api } = this;
    const { checker } = this.live.program.getProject();
    const key = ({ offset }: Place): string => `${question} ${offset}`;
    const answersIn = (file: string): Findings["answers"] => {
      // A task library's files are in the program, but are not checked.
      if (!this.findings.has(file)) this.findings.set(file, { diagnostics: [], answers: new Map() });
      return (this.findings.get(file) as Findings).answers;
    };
    const open = this.live.typesAt(places.filter((place) => !answersIn(place.file).has(key(place))));
    const picked = api.batch(...open.map(({ type }) => pick(type, checker)));
    const distinct = [...new Set(picked.flat())];
    const read = api.batch(...distinct.map((type) => readShape(checker, type)));
    const shapes = new Map(distinct.map((type, index) => [type, read[index]]));
    for (const [index, { place }] of open.entries()) {
      answersIn(place.file).set(key(place), picked[index]?.map((type) => shapes.get(type)) as Shape[]);
    }
    return places.map((place) => answersIn(place.file).get(key(place)) ?? []);
  }

  /** With no tsconfig nobody asked for strictness, so a package without types is no reason to refuse a build. */
  private matters({ category, code }: TypeDiagnostic): boolean {
    return category === ERROR && (code !== MODULE_HAS_NO_TYPES || this.options.tsconfig !== undefined);
  }

  private describe(found: TypeDiagnostic): Diagnostic {
    const span = this.spanOf(found);
    const explained = this.live && explainExpand(this.api, this.live.program, found);
    if (explained) return diagnose(BUILD_CODES.wrongExpand, { ...explained, span });
    const trail = (found.relatedInformation ?? []).flatMap((related) => {
      const at = this.spanOf(related);
      return at && this.live?.states.has(path.resolve(related.fileName ?? ""))
        ? [{ message: related.text, span: at }]
        : [];
    });
    const message = `${chainText(found)} [TS${found.code}]`;
    if (message.includes("Property '_zod' is missing in type 'Zod"))
      return diagnose(BUILD_CODES.typeError, { ...OLD_ZOD, span });
    return diagnose(BUILD_CODES.typeError, { message, span, trail, fix: wiringFix(message) });
  }

  private spanOf({ fileName, startPosition: start, endPosition: end }: TypeDiagnostic): Span | undefined {
    if (!fileName || !start || !end) return undefined;
    const file = projectPath(this.options.root, fileName);
    return {
      file,
      line: start.line + 1,
      column: start.character + 1,
      endLine: end.line + 1,
      endColumn: end.character + 1,
    };
  }
}

/** Callers of an overloaded method, and so wiring, see its last signature. */
function* signatureOf(method: Type): Asking<Signature | undefined> {
  return (yield* method.getCallSignatures.gen()).at(-1);
}

function* resultOf(method: Type): Asking<Type | undefined> {
  const signature = yield* signatureOf(method);
  return signature && (yield* signature.getReturnType.gen());
}

function chainText({ text, messageChain = [] }: TypeDiagnostic, depth = 1): string {
  return [text, ...messageChain.map((cause) => "  ".repeat(depth) + chainText(cause, depth + 1))].join("\n");
}

function* awaitedResult(method: Type, checker: Checker): Asking<Type[]> {
  const returned = yield* resultOf(method);
  return returned ? [(yield* checker.getAwaitedType.gen(returned)) ?? returned] : [];
}
