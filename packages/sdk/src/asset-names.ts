/** An asset's name, which is its URI without credentials. So it is safe to show, and outlasts a change of a password. */
import type { AssetCondition, AssetTerm } from "./assets.js";
import type { Manifest } from "./manifest.js";
import { splitAtLogin } from "./url-login.js";
import { takesLogin } from "./url-parts.js";

/** A setting in a query, or after a `;` as in SQL Server's URLs. */
const SECRET_SETTING =
  /(?<=[?&;])([\w.-]*(?:passw(?:or)?d|secret|(?:access|account|api|auth)[-_]?(?:key|token))|pwd|sig)=(?:\{[^}]*\}|[^&;#]*)([&;]?)/gi;

function replaceLogin(uri: string, replacement: string): string {
  const split = splitAtLogin(uri);
  if (split?.login === undefined) return uri;
  return split.login.includes(":") || takesLogin(split.scheme) ? split.start + replacement + split.rest : uri;
}

function withoutSecretSettings(uri: string): string {
  const name = uri.replaceAll(SECRET_SETTING, "");
  return name === uri ? name : name.replace(/[?&;](?=#|$)/, "");
}

/** Of a URI that `unclearLogin` refuses, which a build or an update of 0.1.0 may have, all up to the last `@` goes. */
export function assetName(uri: string): string {
  return uri.includes("://") ? replaceLogin(withoutSecretSettings(uri), "") : uri;
}

/** The problem with a URI whose name would be a guess, since its password has no clear end. `place` is where it stands. */
export function unclearLogin(uri: string, place: string): { message: string; fix: string } | undefined {
  if (!splitAtLogin(withoutSecretSettings(uri))?.isUnclear) return undefined;
  return {
    message: `The URI in ${place} has an @ that could end a password with /, ?, # or @ in it, or belong to the path.`,
    fix: "Leave the login out, as it is no part of an asset's name. If the @ belongs to the path, write it as %40.",
  };
}

/** The names of these assets, each once. */
export function assetNames(uris: readonly string[]): string[] {
  return [...new Set(uris.map(assetName))];
}

/** Source code with `***` for the credentials of each URI that is written out in it. */
export function maskCredentials(code: string): string {
  return code.replaceAll(/(?<=["'`])[\w+.:-]+:\/\/[^\s"'`]+/g, (uri) =>
    /^[^@]*\$\{[^@]*\}@|=\$\{/.test(uri) ? uri : replaceLogin(uri.replaceAll(SECRET_SETTING, "$1=***$2"), "***@"),
  );
}

function namedCondition(condition: AssetCondition): AssetCondition {
  const named = (terms: readonly AssetTerm[]): AssetTerm[] => [
    ...new Set(terms.map((term) => (typeof term === "string" ? assetName(term) : namedCondition(term)))),
  ];
  return "any" in condition ? { any: named(condition.any) } : named("all" in condition ? condition.all : condition);
}

/** A manifest of 0.1.0 has each URI as it was written. This gives it with names, under the same hash. */
export function withAssetNames(manifest: Manifest): Manifest {
  const dags = manifest.dags.map(({ ...dag }) => {
    if (dag.schedule && "assets" in dag.schedule)
      dag.schedule = { ...dag.schedule, assets: namedCondition(dag.schedule.assets) };
    dag.tasks = dag.tasks.map((task) => {
      const { inlets, outlets } = task.options;
      const named = { ...(inlets && { inlets: assetNames(inlets) }), ...(outlets && { outlets: assetNames(outlets) }) };
      return (inlets ?? outlets) ? { ...task, options: { ...task.options, ...named } } : task;
    });
    return dag;
  });
  return { ...manifest, dags };
}
