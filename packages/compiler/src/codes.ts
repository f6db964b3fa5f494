import type { DiagnosticKind } from "./diagnostics/diagnostic.js";

/** The mistakes that a build finds outside wiring. */
export const BUILD_CODES = {
  /** TypeScript reports an error in a DAG file, the config, a file that they import, or tsconfig.json. */
  typeError: { code: "TF4001", title: "Type error" },
  /**
   * A task returns a function, a class instance, a stream, a promise inside a value or a symbol. Results are stored and
   * read by other processes, so they must be data. Return plain data, or set `pushXCom: false` if nothing reads it.
   */
  resultNotData: { code: "TF4002", title: "A result cannot cross XCom" },
  /**
   * With a trigger rule such as `all_done`, a task may start although a task that it reads gave no result. That input,
   * or that item of a mapped result, is then `undefined`, and the parameter's type must allow it.
   */
  inputMayBeMissing: { code: "TF4003", title: "An input may be undefined" },
  /** The arguments of `partial` and `expand` do not add up to what the method takes. */
  wrongExpand: { code: "TF4004", title: "Wrong arguments for a mapped task" },

  /** Nobody supplies params to a scheduled run, so each needs a default or must be optional. */
  scheduledParams: { code: "TF5001", title: "A scheduled DAG has a required parameter" },
  /** A task needs more slots than its pool has in the config, so it could never start. */
  poolTooSmall: { code: "TF5002", title: "More slots than the pool has" },
  /** The config does not declare the pool. It is a warning because `taskflow pools set` can make one later. */
  unknownPool: { code: "TF5003", title: "Unknown pool", severity: "warning" },
  /** `triggerDag` or `waitFor` names a DAG, or a task of it, that the project does not have. */
  unknownTarget: { code: "TF5004", title: "Unknown DAG or task" },
  /** `triggerDag` leaves out a parameter that the other DAG requires, or passes one that it does not have. */
  triggerParams: { code: "TF5005", title: "Wrong params for another DAG" },
  /** A template has a syntax error, or uses a filter, name, parameter or task id that does not exist. */
  badTemplate: { code: "TF5006", title: "Bad template" },
  /** `template.file` takes the path, from the project's root, of a file in the project that is known at build time. */
  templateFile: { code: "TF5007", title: "A template file cannot be found" },
  /** As TF5004, in a build of chosen files. It is a warning because the other DAG may be in a file that was left out. */
  targetLeftOut: { code: "TF5008", title: "A DAG is not in this build", severity: "warning" },
  /** A DAG updates an asset that, at once or through other DAGs, starts that DAG again. Its runs would never stop. */
  triggerLoop: { code: "TF5030", title: "Assets and DAGs start one another in a loop" },
  /** A setup or a teardown has `cache`. A hit would not make or free the resource. */
  cachedResource: { code: "TF5040", title: "A setup or teardown has a cache" },
  /** `python` names a file that the project does not have, or a function that the file does not have. */
  pythonTarget: { code: "TF5020", title: "A Python file or function cannot be found" },

  /** A cluster policy refused the DAG or task by throwing `PolicyViolation`. */
  policyViolation: { code: "TF6001", title: "Policy violation" },
  /** A policy set an option that does not exist or is read-only, or gave one a value that is not allowed. */
  policyValue: { code: "TF6002", title: "A policy set a bad value" },
  /** A policy threw something other than `PolicyViolation`. */
  policyCrashed: { code: "TF6003", title: "A policy threw" },

  /** The config file threw while it was loading, or has no default export. */
  configFailed: { code: "TF7001", title: "The config file cannot be loaded" },
  /** The config has an unknown key or listener method, or a value that is not allowed. */
  badConfig: { code: "TF7002", title: "Bad config" },
  /** No file matches the config's `dags`, a file named on the command line is missing, or no file exports a DAG. */
  noDags: { code: "TF7003", title: "No DAGs" },
  /** Task code cannot be bundled, most often because an import cannot be resolved. */
  bundleFailed: { code: "TF7004", title: "The bundle cannot be made" },
  /** While watching, a build ended for a reason outside the sources, such as a full disk. The next change starts another. */
  buildStopped: { code: "TF7005", title: "The build stopped" },
  /** A pattern of `include` matches nothing, or the files that would travel hold a `.env` or are too many. */
  cannotCarry: { code: "TF7006", title: "Files cannot travel with the build" },
  /** An import by a computed name, or a thread's entry, names code that the build cannot find. */
  notBundled: { code: "TF7007", title: "Code that a task loads is not in the build", severity: "warning" },
  /** A file's top level reads a file that only tasks use, and `include` does not match it. */
  notCarried: { code: "TF7008", title: "A file that tasks need is not in the build", severity: "warning" },
} as const satisfies Record<string, DiagnosticKind>;
