/** Which Variables and which parts of a connection's URL are secret, and where the environment overrides them. */
import type { VariableText } from "./scope.js";

/** What stands in a secret's place. */
export const MASK = "***";

/** Airflow's sensitive names, and a few more. A bare "key" is not one: `my_key` and `sort_key` are ordinary. */
const SECRET_NAME =
  /secret|passw(or)?d|passphrase|token(?!s\b|izer)|authorization|credential|(api|private|access|signing|encryption)[-_. ]?key|keyfile_dict|service_account|webhook/i;
/** Names that are secret only among a connection's extras. */
const SECRET_EXTRA = /(^|[-_.])(key|sig|signature|auth|pass|pwd|code|cookie|jwt|appid)$/i;
/** A long run of letters and digits in an HTTP URL, such as the last part of a webhook's path. */
const OPAQUE = /^(?=.*[\dA-Z])[\w:+=~.-]{16,}$/;
/** The last part of a Slack webhook's path, whatever it looks like. */
const SLACK_TOKEN = /(?<=^\/services\/T\w*\/B\w*\/)[^/]+/;

/** JSON that could hold a secret starts so. Other text is not parsed, as the error would cost more than the read. */
const JSON_START = /^\s*[[{"\d]/;

/** Whether a Variable, or a field of a JSON Variable, with this name holds a secret. */
export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** The texts to mask once this Variable has been read: all of it if its key is secret, or else its secret fields. */
export function variableSecrets(key: string, { text }: VariableText): string[] {
  const secret = isSecretName(key);
  const found = secret ? [text] : [];
  const pending: [unknown, boolean][] = [[JSON_START.test(text) ? parseJson(text) : undefined, secret]];
  for (const [value, hidden] of pending) {
    if (typeof value === "object" && value !== null) {
      for (const [name, field] of Object.entries(value)) pending.push([field, hidden || isSecretName(name)]);
    } else if (hidden && (typeof value === "string" || (typeof value === "number" && value > 999))) {
      found.push(String(value));
    }
  }
  return found.filter((each) => each !== "");
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Undoes percent-encoding. A `%` that starts no escape stays, as it does in a URL. */
export function decodeUrlPart(part: string): string {
  return part.replaceAll(/(%[\da-f]{2})+/gi, (escapes) => Buffer.from(escapes.replaceAll("%", ""), "hex").toString());
}

/** The URL with each secret part replaced by what `replace` makes of it. */
function replaceSecrets(text: string, replace: (encoded: string) => string): string {
  const url = URL.parse(text);
  if (!url) return replace(text);
  const web = /^https?:$/.test(url.protocol);
  if (url.password) url.password = replace(url.password);
  else if (url.username && web) url.username = replace(url.username);
  if (web) url.pathname = url.pathname.replace(SLACK_TOKEN, replace);
  if (web) url.pathname = url.pathname.replaceAll(/[^/]+/g, (part) => (OPAQUE.test(part) ? replace(part) : part));
  url.search = url.search.replaceAll(/([^?&=]+)=([^&]+)/g, (pair, name: string, value: string) => {
    const secret = isSecretName(name) || SECRET_EXTRA.test(name) || (web && OPAQUE.test(value));
    return secret ? `${name}=${replace(value)}` : pair;
  });
  if (url.hash) url.hash = replace(url.hash.slice(1));
  return url.href;
}

/** The texts to mask once this connection has been read: each secret part, as written and decoded. */
export function connectionSecrets(url: string): string[] {
  const found = new Set<string>();
  replaceSecrets(url, (encoded) => {
    const spaced = decodeUrlPart(encoded.replaceAll("+", " "));
    const withoutScheme = spaced.replace(/^(Bearer|Basic|Token) +(?=\S)/i, "");
    found.add(encoded).add(decodeUrlPart(encoded)).add(spaced).add(withoutScheme);
    return encoded;
  });
  return [...found];
}

/** A connection's URL as listings show it. */
export function redactUrl(url: string): string {
  return replaceSecrets(url, () => MASK);
}

/** The environment variable that overrides a Variable (`VAR`) or a connection (`CONN`). */
export function overrideName(kind: "VAR" | "CONN", name: string): string {
  return `TASKFLOW_${kind}_${name.toUpperCase().replaceAll(/[^\p{L}\p{N}]/gu, "_")}`;
}

/** The value of `TASKFLOW_VAR_<KEY>`, if it is set. */
export function variableOverride(key: string): VariableText | undefined {
  const text = process.env[overrideName("VAR", key)];
  return text === undefined ? undefined : { text, json: false };
}

/** The value of `TASKFLOW_CONN_<ID>`, if it is set. */
export function connectionOverride(id: string): string | undefined {
  return process.env[overrideName("CONN", id)] || undefined;
}
