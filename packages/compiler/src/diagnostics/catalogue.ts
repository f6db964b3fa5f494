import type { DiagnosticKind } from "./diagnostic.js";

/** The mistakes that extraction finds. A code keeps its meaning for good; docs/diagnostics.md explains each. */
export const EXTRACTION = {
  syntax: { code: "TF1001", title: "A file does not parse" },
  missingImport: { code: "TF1002", title: "An imported file does not exist" },
  invalidDag: { code: "TF1003", title: "A class is not a valid DAG" },
  duplicateDag: { code: "TF1004", title: "Two DAGs have one id" },
  unreachableClass: { code: "TF1005", title: "A task process cannot reach a class" },
  unexportedDag: { code: "TF1006", title: "A DAG is not exported", severity: "warning" },

  reference: { code: "TF2001", title: "Wiring looks at a reference" },
  environment: { code: "TF2002", title: "The environment shapes the graph" },
  clock: { code: "TF2003", title: "The clock shapes the graph" },
  random: { code: "TF2004", title: "Randomness shapes the graph" },
  runtime: { code: "TF2005", title: "A Variable, a connection or the context shapes the graph" },
  locale: { code: "TF2006", title: "The locale or the time zone shapes the graph" },
  external: { code: "TF2007", title: "Code that a build does not run shapes the graph" },
  changed: { code: "TF2008", title: "State that can change shapes the graph" },
  write: { code: "TF2009", title: "Wiring changes the state of a module" },
  unsupported: { code: "TF2010", title: "Code cannot run at build time" },
  budget: { code: "TF2011", title: "Build-time code passes its budget" },
  error: { code: "TF2012", title: "Build-time code throws" },
  internal: { code: "TF2013", title: "The compiler has a fault" },

  undecoratedMethod: { code: "TF3001", title: "An undecorated method is called as a task" },
  invalidExpand: { code: "TF3002", title: "Wrong arguments to expand or partial" },
  cycle: { code: "TF3003", title: "Tasks wait for one another" },
  duplicateId: { code: "TF3004", title: "Two tasks or groups have one id" },
  invalidId: { code: "TF3005", title: "An id is not valid" },
  invalidOption: { code: "TF3006", title: "An option is unknown or has a wrong value" },
  invalidSchedule: { code: "TF3007", title: "A schedule, a time zone or a date is not valid" },
  invalidArgument: { code: "TF3008", title: "An argument cannot be passed" },
  unpushedResult: { code: "TF3009", title: "The result of a task with pushXCom: false is read" },
  tooLarge: { code: "TF3010", title: "A graph is too large" },
} as const satisfies Record<string, DiagnosticKind>;
