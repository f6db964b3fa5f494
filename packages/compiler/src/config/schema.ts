import type { Config, PoolOptions, SignInConfig, SmtpConfig } from "@taskflow/sdk/config";
import { DURATION_FORMS, parseDuration } from "@taskflow/sdk/duration";
import { BUILT_IN_NAMES, FILTER_NAMES } from "@taskflow/sdk/jinja/names";
import type { ConfigManifest, SignInManifest } from "@taskflow/sdk/manifest";
import { MOST_SLOTS, poolProblem, toRate } from "@taskflow/sdk/pools";
import { type Grant, ROLES } from "@taskflow/sdk/roles";
import { LISTENER_METHODS } from "@taskflow/sdk/states";
import { suggest } from "@taskflow/sdk/suggest";
import { z } from "zod";
import { readBuildEnv, secretsInBuildEnv } from "./build-env.js";

/** One mistake in the config. It never quotes a value, which may be a secret. */
export interface ConfigProblem {
  /** The way to it from the config object, without array indexes. */
  keys: string[];
  message: string;
  fix: string;
}

const SEE_DOCS = "docs/config.md describes every key.";
const SAFE_ISSUER = /^(https:\/\/|http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(\/|$))/;

const must = (be: string): { error: string } => ({ error: `must be ${be}` });
const text = z.string(must("a string"));
const flag = z.boolean(must("true or false"));
const glob = text.min(1, must("a glob"));
const globs = z.union([glob, z.array(glob)], must("a glob or an array of globs"));
const method = z.custom((value) => typeof value === "function", must("a function"));
const whole = (least: number): z.ZodType => z.int(must("a whole number")).min(least, must(`at least ${least}`));
const url = (...schemes: string[]): z.ZodType =>
  z.custom(
    (value) => typeof value === "string" && (value === "" || schemes.some((each) => value.startsWith(`${each}://`))),
    must(`a URL that starts with ${schemes.map((each) => `${each}://`).join(" or ")}`),
  );

function unknownKey(context: z.RefinementCtx, key: string, what: string, known: readonly string[]): void {
  context.addIssue({ code: "custom", path: [key], message: `is not ${what}`, params: { fix: suggest(key, known) } });
}

/** An object with no other keys. Unlike `strictObject` it suggests the nearest key, and does so beside other mistakes. */
function only(shape: Record<string, z.ZodType>, what: string): z.ZodType {
  return z.unknown().superRefine((value, context) => {
    const { error } = z.object(shape, must("an object")).safeParse(value);
    for (const issue of error?.issues ?? []) context.addIssue({ ...issue });
    for (const key of isObject(value) ? Object.keys(value) : []) {
      if (!Object.hasOwn(shape, key)) unknownKey(context, key, what, Object.keys(shape));
    }
  });
}

const rate = only(
  {
    limit: z
      .int(must("a whole number"))
      .min(1, must("at least 1"))
      .max(MOST_SLOTS, must(`at most ${MOST_SLOTS}`)),
    per: z.custom((value) => Boolean(parseDuration(value)), must(`${DURATION_FORMS}, above zero`)),
  },
  "an option of a rate",
);

const pool = only({ slots: whole(0), rate: rate.optional(), description: text.optional() }, "a pool option");

const pools = z.record(z.string(), pool, must("an object such as { gpu: { slots: 4 } }")).superRefine(
  (given, context) => {
    for (const [name, options] of Object.entries(given)) {
      const problem = pool.safeParse(options).success && poolProblem(name, options as PoolOptions);
      if (problem) context.addIssue({ code: "custom", path: [name], message: `is wrong. ${problem.slice(0, -1)}` });
    }
  },
  // Without `when`, a mistake in one pool would hide those of the others.
  { when: ({ value }) => typeof value === "object" && value !== null },
);

/** A listener may be an instance with state and helpers, so only a method named like an event can be a misspelt one. */
const listener = z.unknown().superRefine((value, context) => {
  if (!isObject(value)) return context.addIssue({ code: "custom", message: "must be an object with event methods" });
  const isPlain = Object.getPrototypeOf(value) === Object.prototype;
  const hearsNothing = !LISTENER_METHODS.some((name) => name in value);
  for (const key of memberNames(value)) {
    const isMethod = typeof value[key] === "function";
    if (LISTENER_METHODS.some((name) => name === key)) {
      if (!isMethod && value[key] !== undefined) {
        context.addIssue({ code: "custom", path: [key], message: "must be a function" });
      }
    } else if (isMethod && (/^on[A-Z_]|^on(?:task|run|sla|asset)/.test(key) || (isPlain && hearsNothing))) {
      unknownKey(context, key, "a listener method", LISTENER_METHODS);
    }
  }
});

/** Filters or macros by name. One with a built-in name would never be used. */
function additions(builtIn: readonly string[], value: z.ZodType): z.ZodType {
  return z.record(z.string(), value, must("an object")).superRefine((given, context) => {
    for (const key of builtIn.filter((name) => Object.hasOwn(given, name))) {
      context.addIssue({
        code: "custom",
        path: [key],
        message: "is built in",
        params: { fix: "Choose another name." },
      });
    }
  });
}

const smtpUrl = url("smtp", "smtps");
const smtpParts = only(
  {
    url: smtpUrl.optional(),
    host: text.optional(),
    port: whole(1).optional(),
    secure: flag.optional(),
    user: text.optional(),
    password: text.optional(),
    from: text.optional(),
    ca: text.optional(),
    subject: text.optional(),
    html: text.optional(),
  } satisfies Record<keyof SmtpConfig, z.ZodType>,
  "an SMTP option",
);

const duration = z.custom((value) => parseDuration(value) !== undefined, must(DURATION_FORMS));
const name = text.min(1, must("a name"));
const grant = only(
  {
    role: z.enum(ROLES, must('"viewer", "operator" or "admin"')),
    tags: z.array(name, must("an array of tags")).min(1, must("an array of at least one tag")).optional(),
  },
  "a grant's option",
).refine((given) => !isObject(given) || given.role !== "admin" || given.tags === undefined, {
  error: "cannot limit an admin by tags, since an admin can make any token",
});
const asGrants = (given: unknown): unknown[] => [given].flat().map((each) => (isObject(each) ? each : { role: each }));

const signIn = only(
  {
    issuer: z.custom(
      (value) => typeof value === "string" && URL.canParse(value) && SAFE_ISSUER.test(value),
      must("an https:// URL, or an http:// URL on this machine"),
    ),
    clientId: name,
    roles: z.record(z.string(), z.preprocess(asGrants, z.array(grant)), must('an object such as { data: "operator" }')),
    scopes: z.array(name, must("an array of scopes")).optional(),
    groupsClaim: name.optional(),
    nameClaim: name.optional(),
    sessionLength: duration.optional(),
    clientSecret: z
      .never({ error: "would be stored in the build. Set TASKFLOW_CLIENT_SECRET for the server" })
      .optional(),
  } satisfies Record<keyof SignInConfig | "clientSecret", z.ZodType>,
  "a signIn option",
);

const KEYS: Record<keyof Config, z.ZodType> = {
  dags: globs,
  include: globs,
  buildEnv: z.array(text.regex(/^[^=\s*]+$/, must("a variable's name")), must('an array of names, such as ["STAGE"]')),
  newDags: z.enum(["active", "paused"], must('"active" or "paused"')),
  pools,
  parallelism: whole(1),
  policies: only({ dag: method.optional(), task: method.optional(), taskInstance: method.optional() }, "a policy"),
  listeners: z.array(listener, must("an array of listeners")),
  xcomBackend: z.object({ write: method, read: method, delete: method }, must("an object with write, read and delete")),
  secretsBackend: z
    .object(
      { variable: method.optional(), connection: method.optional(), cacheFor: duration.optional() },
      must("an object"),
    )
    .refine(({ variable, connection }) => variable ?? connection, {
      error: "must have a method `variable` or `connection`",
    }),
  smtp: z.unknown().superRefine((value, context) => {
    const { error } = (isObject(value) ? smtpParts : smtpUrl).safeParse(value);
    for (const issue of error?.issues ?? []) context.addIssue({ ...issue });
  }),
  templates: only(
    {
      filters: additions(FILTER_NAMES, method).optional(),
      macros: additions(BUILT_IN_NAMES, z.unknown()).optional(),
    },
    "a templates option",
  ),
  baseUrl: url("https", "http"),
  signIn,
  checkSlas: flag,
  database: url("postgres", "postgresql"),
  broker: url("redis", "rediss", "postgres", "postgresql"),
  retention: duration,
  storage: url("s3"),
};

const Schema = only(z.object(KEYS).partial().shape, "a config key");

/** Checks what the config file exported, and gives the part of it that the scheduler needs. */
export async function checkConfig(
  exported: object,
): Promise<{ manifest: ConfigManifest } | { problems: ConfigProblem[] }> {
  const { error } = Schema.safeParse(exported);
  if (!error) {
    const problems = [...(await checkMailTemplates(exported)), ...secretsInBuildEnv((exported as Config).buildEnv)];
    return problems.length > 0 ? { problems } : { manifest: manifestOf(exported) };
  }
  return {
    problems: error.issues.map((issue) => ({
      keys: issue.path.filter((key) => typeof key === "string"),
      message: `\`${z.core.toDotPath(issue.path)}\` ${issue.message}.`,
      fix: (issue.code === "custom" && (issue.params?.fix as string | undefined)) || SEE_DOCS,
    })),
  };
}

async function checkMailTemplates({ smtp, templates }: Config): Promise<ConfigProblem[]> {
  if (typeof smtp !== "object" || !(smtp.subject || smtp.html)) return [];
  const { analyseTemplate } = await import("@taskflow/sdk/jinja/analyse");
  return (["subject", "html"] as const).flatMap((key) =>
    analyseTemplate(smtp[key] ?? "", [], templates).problems.map(({ message }) => ({
      keys: ["smtp", key],
      message: `\`smtp.${key}\` is not a valid template. ${message}`,
      fix: "docs/templates.md lists what a template may use.",
    })),
  );
}

function manifestOf(config: Config): ConfigManifest {
  const listeners = LISTENER_METHODS.filter((name) => config.listeners?.some((each) => each[name]));
  const entries = Object.entries(config.pools ?? {}).map(([name, { slots, description, rate }]) => [
    name,
    { slots, description, ...(rate && { rate: toRate(rate) }) },
  ]);
  return {
    pools: config.pools && Object.fromEntries(entries),
    buildEnv: readBuildEnv(config.buildEnv),
    newDags: config.newDags,
    parallelism: config.parallelism,
    baseUrl: config.baseUrl?.replace(/\/+$/, "") || undefined,
    signIn: config.signIn && signInManifest(config.signIn),
    checkSlas: config.checkSlas,
    retention: parseDuration(config.retention),
    storage: config.storage?.replace(/\/+$/, "") || undefined,
    listeners: listeners.length > 0 ? listeners : undefined,
    instancePolicy: config.policies?.taskInstance && true,
    xcomBackend: config.xcomBackend && true,
    secretsBackend: config.secretsBackend && true,
  };
}

function signInManifest({ roles, scopes, sessionLength, ...provider }: SignInConfig): SignInManifest {
  const grants = Object.entries(roles).map(([group, given]) => [group, asGrants(given) as Grant[]]);
  return {
    ...provider,
    roles: Object.fromEntries(grants),
    scopes: scopes && [...scopes],
    sessionLength: parseDuration(sessionLength),
  };
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

function memberNames(value: object): string[] {
  const parent = Object.getPrototypeOf(value) as object | null;
  const own = Object.getOwnPropertyNames(value).filter((name) => name !== "constructor");
  return parent && parent !== Object.prototype ? [...new Set([...own, ...memberNames(parent)])] : own;
}
