/** Which Variables and which parts of a connection's URL are secret, and where the environment overrides them. */
import { parseExactJson } from "./exact-json.js";
import type { VariableText } from "./scope.js";
import { splitAtLogin } from "./url-login.js";
import { decodeUrlPart, isHarmlessExtra, urlParts, type UrlPart } from "./url-parts.js";

export { decodeUrlPart };

/** What stands in a secret's place. */
export const MASK = "***";

/** Airflow's sensitive names, and a few more. A bare "key" is not one: `my_key` and `sort_key` are ordinary. */
const SECRET_NAME =
  /secret|passw(or)?d|passphrase|token(?!s|izer)|(?<!(^|[-_. ])(max|min|num|n|new|total|input|output|prompt|completion)[-_. ]?)tokens|authorization|credential|(api|private|access|account|signing|encryption|licen[cs]e|master|ssh)[-_. ]?key|keyfile_dict|service_account|webhook|(^|[-_.])(pwd|pass)$/i;
/** Names that are secret only among a connection's extras. */
const SECRET_EXTRA = /(^|[-_.])(key|sig|signature|auth|pw|code|cookie|jwt|appid)$/i;
/** A long run of letters and digits in a URL, such as the last part of a webhook's path. */
const OPAQUE = /^(?=.*[\dA-Z])[\w:+=~.-]{16,}$/;
/** The last part of a Slack webhook's path, whatever it looks like. */
const SLACK_TOKEN = /\/services\/T\w*\/B\w*\/([\w-]+)/g;
/** Words and small numbers, such as `us-east-1`. Masking these wherever they occur would shred ordinary text. */
const ORDINARY = /^(?=.{0,24}$)(([A-Z]?[a-z]{1,12}|[A-Z]{1,12}|\d{1,5})([-_ ./]|$))*$/;
/** The password of a URL within other text. It may hold a `/`, unless it starts like a port. */
const URL_PASSWORD = /:\/\/[^\s:/?#"'<>]{0,256}:(?!\d+[/?#])([^\s"/]{1,2048}|[^\s"@]{1,2048})@/g;
/** A URL within other text. */
const URL_IN_TEXT = /\b[a-z][a-z\d+.-]{0,30}:\/\/[^\s"'<>]{1,4096}/gi;
/** The password in an address that has no `://` before its user: Oracle's for JDBC, and MySQL's for Go. */
const ADDRESS_PASSWORD =
  /jdbc:oracle:\w+:[^\s/@]{1,256}\/([^\s@]{1,2048})@|\b\w{1,256}:([^\s"]{1,256})@(?:tcp|unix)\(/g;
/** The body of a private key in PEM form. */
const PRIVATE_KEY = /PRIVATE KEY(?: BLOCK)?-----\s*((?:[^-]|-(?!-)){16,20000})-----END/g;
/** `name=value` as connection strings and queries write it. */
const SETTING = /(?<![\w.-])([\w.-]{1,60})=(?:\{([^}]{1,2048})\}|'([^']{1,2048})'|([^\s;&"']+))/g;
/** A line `name: value` of YAML or of headers, `name = value` of an INI file, or the option `--name value`. */
const SPACED_SETTING =
  /(?:^[ \t-]{0,40}([\w.-]{1,60})(?::| +=) +|(?<!\S)--([\w-]{1,60}) +(?!-))(?:(?:Bearer|Basic|Token) +)?(?:"([^"\n]{1,2048})"|'([^'\n]{1,2048})'|(\S+))/gm;
/** Names in a `SPACED_SETTING` that only tell about a secret, or have a secret's word by chance. */
const ABOUT_SECRET = /token[-_.]?(ur[li]|endpoint)$|(file|dir|name|type|ttl|timeout)$|secretar|tokeniz/i;
/** What stands in a `SPACED_SETTING` in place of a value. */
const PLACEHOLDER = /^(\$\{\w+\}|\{\{( .* \}\})?|\{\}|\[\]|''|""|#)$/;
/** A token with its scheme, as an Authorization header has it. */
const BEARER = /^Bearer ([\w.~+/=-]{16,})$/g;

/** JSON that could hold a secret starts so. Other text is not parsed, as the error would cost more than the read. */
const JSON_START = /^\s*[[{"\d]/;

/** Whether a Variable, or a field of a JSON Variable, with this name holds a secret. */
export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** The strings and long numbers of a JSON text with the name of each, or else the text itself. */
function* fieldsOf(text: string): Generator<{ text: string; name: string; underSecretName: boolean }> {
  const pending: [unknown, string, boolean][] = [[JSON_START.test(text) ? parseOrKeep(text) : text, "", false]];
  for (const [value, name, underSecretName] of pending) {
    if (typeof value === "object" && value !== null) {
      for (const [key, field] of Object.entries(value))
        pending.push([field, key, underSecretName || isSecretName(key)]);
    } else if (typeof value === "string" || typeof value === "bigint" || (typeof value === "number" && value > 999)) {
      yield { text: String(value), name, underSecretName };
    }
  }
}

function parseOrKeep(text: string): unknown {
  try {
    return parseExactJson(text);
  } catch {
    return text;
  }
}

/** The passwords of the URLs in a text, as written and decoded. */
function urlPasswords(text: string): string[] {
  if (!text.includes("@")) return [];
  const inAddresses = /jdbc:oracle:|@(tcp|unix)\(/.test(text) ? [...text.matchAll(ADDRESS_PASSWORD)] : [];
  const plain = [...text.matchAll(URL_PASSWORD)].map(([, password]) => password!);
  const unclear = [...text.matchAll(URL_IN_TEXT)].flatMap(([url]) => {
    const { isUnclear, login = "" } = splitAtLogin(url)!;
    return isUnclear ? [login.slice(login.indexOf(":") + 1)] : [];
  });
  return [
    ...[...plain, ...unclear].flatMap((password) => [password, decodeUrlPart(password)]),
    ...inAddresses.map((found) => found.slice(1).join("")),
  ];
}

/** The values of a text's `password=...` settings and the like, the tokens of its Slack webhooks, and its private keys. */
function secretSettings(text: string): string[] {
  const settings = text.includes("=") ? [...text.matchAll(SETTING)] : [];
  return [
    ...settings.filter(([, name]) => isSecretName(name!) || name === "sig").map((found) => found.slice(2).join("")),
    ...[...text.matchAll(SPACED_SETTING)]
      .filter(([, line, option]) => isSecretName(line ?? option!) && !ABOUT_SECRET.test(line ?? option!))
      .map((found) => found.slice(3).join(""))
      .filter((value) => !ORDINARY.test(value) && !PLACEHOLDER.test(value)),
    ...[...text.matchAll(BEARER)].map(([, token]) => token!),
    ...[...text.matchAll(SLACK_TOKEN)].map(([, token]) => token!),
    ...[...text.matchAll(PRIVATE_KEY)].map(([, body]) => body!.trim()),
  ];
}

/**
 * The texts to mask for this Variable: all of it if it is secret, and otherwise the fields and settings with secret
 * names. Of one that is declared not secret, only the passwords of URLs remain.
 */
export function variableSecrets(key: string, { text, secret }: VariableText): string[] {
  const whole = secret ?? isSecretName(key);
  const found = new Set(whole ? [text] : []);
  for (const field of fieldsOf(text)) {
    if (whole || (secret !== false && field.underSecretName)) found.add(field.text);
    for (const password of urlPasswords(field.text)) found.add(password);
    if (secret !== false) for (const setting of secretSettings(field.text)) found.add(setting);
  }
  return [...found].filter((each) => each !== "" && each !== MASK);
}

/** Whether a Variable is secret: as declared, or else by its name and by what it holds. */
export function isSecretVariable(key: string, value: VariableText): boolean {
  return value.secret ?? (isSecretName(key) || variableSecrets(key, value).length > 0);
}

/** Whether a part of a URL is secret for certain, and not only unknown. */
function isCredential({ text, place }: UrlPart, url: string): boolean {
  if (place === undefined || place === "host") return false;
  if (place === "user") return !/^[^/]*\/\/[^/:]*:[^/]{2,}@/.test(url) || OPAQUE.test(text);
  if (place.startsWith("path ")) return OPAQUE.test(text) || secretSettings(url).includes(text);
  if (!place.startsWith("extra ")) return true;
  const name = place.slice("extra ".length);
  return isSecretName(name) || SECRET_EXTRA.test(name) || OPAQUE.test(text);
}

/** The texts to mask for this connection: what `showConnection` hides, as written and decoded, and the secrets within. */
export function connectionSecrets(url: string): string[] {
  const found = [URL.parse(url)?.password ?? "", ...urlPasswords(url)];
  for (const part of urlParts(url)) {
    if (part.place === undefined) continue;
    const decoded = decodeUrlPart(part.text);
    const spaced = decodeUrlPart(part.text.replaceAll("+", " "));
    if (isCredential(part, url) || !ORDINARY.test(spaced)) {
      found.push(part.text, decoded, spaced, spaced.replace(/^(Bearer|Basic|Token) +(?=\S)/i, ""));
    } else if (part.place.startsWith("extra ")) {
      found.push(`${part.place.slice("extra ".length)}=${part.text}`.replace(/^=/, "?"));
    }
    // Airflow keeps extras as JSON, and an extra can be a connection string or another URL.
    for (const { text, name, underSecretName } of [...fieldsOf(decoded), ...fieldsOf(spaced)]) {
      const isUnknown = name !== "" && !isHarmlessExtra(name, text) && !ORDINARY.test(text);
      if (underSecretName || SECRET_EXTRA.test(name) || isUnknown) found.push(text);
      found.push(...urlPasswords(text), ...secretSettings(text));
    }
  }
  return [...new Set(found)].filter((each) => each !== "" && each !== MASK);
}

/** A connection's URL as listings show it: with `***` for all that is not known to be harmless. */
export function showConnection(url: string): string {
  return urlParts(url)
    .map(({ text, place }) => (place === undefined ? text : MASK))
    .join("");
}

/** The URL of a request that a task made, with `***` for its credentials. Its other parts are the task's own data. */
export function redactUrl(url: string): string {
  // The request has settled which part is the host, so an `@` after it is set aside while the URL is taken apart.
  const plain = url.replace(
    /^([^/]*\/\/[^/]*)(.*)$/s,
    (_, start: string, rest: string) => start + rest.replaceAll("@", "\0"),
  );
  const parts = urlParts(plain).map((part) => (isCredential(part, plain) ? MASK : part.text));
  return parts.join("").replaceAll("\0", "@");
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
