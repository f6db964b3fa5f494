/** Cuts a connection's URL into the parts that are known to be harmless, and all the others. */

/** A piece of a URL, as it was written. The pieces of a URL add up to its text. */
export interface UrlPart {
  text: string;
  /** Absent for a harmless part. Otherwise it says where the part stands, and is the same in an edited URL. */
  place?: "whole" | "user" | "password" | "host" | "properties" | "fragment" | `path ${number}` | `extra ${string}`;
}

const oneOf = (...lines: string[]): RegExp => new RegExp(`^(${lines.join(" ").replaceAll(" ", "|")})$`, "i");

const WEB = /^(https?|wss?)$/i;
const DATABASES = [
  String.raw`(postgres|postgresql|mysql|mariadb|mssql|sqlserver|oracle|mongodb)(\+\w+)?`,
  "cockroachdb redshift clickhouse trino presto hive cassandra amqps?",
];
const PLAIN_PATH = oneOf(...DATABASES, "hive2 db2 rediss? kafka nats");
/** Whether this scheme's path names a table, a queue or the like, and so has no `@`. A stage of Snowflake has one. */
export const hasPlainPath = (scheme: string): boolean => PLAIN_PATH.test(scheme);
/** Schemes whose path names a database, a folder or a bucket's key, and whose user is never a token. */
const STORAGE = oneOf(
  ...DATABASES,
  String.raw`(sqlite|duckdb)(\+\w+)? snowflake bigquery file s?ftps? ssh smtps? s3 gs`,
);
/** Whether this scheme has a login before `@`. Others may have a container there, as `abfss` does. */
export const takesLogin = (scheme: string): boolean => WEB.test(scheme) || STORAGE.test(scheme);

const HARMLESS_SEGMENT = oneOf(String.raw`v?\d{1,2}(\.\d{1,2})* api rest graphql services (web)?hooks?`);
/** Compared without `_`, `-` and `.`, and without the prefix that Airflow or the `http` operator gives to an extra. */
const HARMLESS_EXTRA = oneOf(
  "ssl tls ssl(mode|rootcert|cert|ca) encrypt trustservercertificate channelbinding secure verify (ignore|require)tls",
  "tlsrejectunauthorized host port database db dbname schema searchpath catalog warehouse role account user username",
  "region regionname location project projectid dataset bucket from to email charset encoding clientencoding timezone",
  "applicationname appname driver mode cache format version apiversion accept contenttype useragent replicaset",
  "authsource authmechanism retrywrites w readpreference targetsessionattrs pgbouncer numretries retries",
  "(connect|connection|statement|socket|read|pool)?timeout(ms)? connectionlimit (max)?poolsize",
);

/** Undoes percent-encoding. A `%` that starts no escape stays, as it does in a URL. */
export function decodeUrlPart(part: string): string {
  return part.replaceAll(/(%[\da-f]{2})+/gi, (escapes) => Buffer.from(escapes.replaceAll("%", ""), "hex").toString());
}

/** Whether a connection's extra is a known setting with an ordinary value. Both are decoded. */
export function isHarmlessExtra(name: string, value: string): boolean {
  const bare = name.replace(/^(extra__\w+?__|header\.)/, "").replaceAll(/[-_.]/g, "");
  return HARMLESS_EXTRA.test(bare) && /^[\p{L}\p{N} _.,/@+<>()-]{0,200}$/u.test(value);
}

interface Sections {
  /** The scheme with its colon and slashes. */
  start: string;
  scheme: string;
  authority: string;
  path: string;
  /** This and `fragment` start with their sign, or are empty. */
  query: string;
  fragment: string;
}

function sectionsOf(url: string): Sections | undefined {
  const found = /^(\s*([a-z][a-z\d+.-]*):\/\/(?:https?:\/\/)?|(sqlite|duckdb):)(.*)$/is.exec(url);
  if (!found) return undefined;
  const [, start = "", scheme = "sqlite", noHost, rest = ""] = found;
  // In these schemes the URL standard takes a backslash for a slash.
  const hostEnd = WEB.test(scheme) || /^(ftp|file)$/i.test(scheme) ? /[/\\?#]|$/ : /[/?#]|$/;
  const authority = noHost ? "" : rest.slice(0, rest.search(hostEnd));
  const [, path = "", query = "", fragment = ""] = /^([^?#]*)([^#]*)(.*)$/s.exec(rest.slice(authority.length))!;
  return { start, scheme, authority, path, query, fragment };
}

/** The host and the `;name=value` settings after it, as SQL Server's URLs have them. */
const HOST_WITH_PROPERTIES = /^([^:@;]*;)[^@]*=/;

/** Whether an `@` after the host could be the end of a password that holds `/`, `?` or `#`. */
export function isAmbiguous(url: string): boolean {
  const sections = sectionsOf(url);
  if (!sections) return false;
  const { scheme, authority, path, query, fragment } = sections;
  if (authority === "" || /^(sqlite|duckdb|file)$/i.test(scheme) || HOST_WITH_PROPERTIES.test(authority)) return false;
  const isBareHost = /^([^:@]+\.[^:@]+|localhost)$/.test(authority);
  if (isBareHost && (WEB.test(scheme) || !(path + fragment).includes("@"))) return false;
  const extras = [...new URLSearchParams(query.replaceAll("%40", ""))];
  const unexplained = extras.some(([name, value]) => (name + value).includes("@") && !isHarmlessExtra(name, value));
  return unexplained || (path + fragment).includes("@");
}

/** The parts of a URL. One that cannot be taken apart with certainty is hidden from its scheme on. */
export function urlParts(url: string): UrlPart[] {
  const sections = sectionsOf(url);
  if (!sections) return [{ text: url, place: "whole" }];
  const { start, scheme, authority, path, query, fragment } = sections;
  const rest = url.slice(start.length);
  if (isAmbiguous(url)) return [{ text: start }, { text: rest, place: "whole" }];
  const host = HOST_WITH_PROPERTIES.exec(authority)?.[1];
  if (host) return [{ text: start + host }, { text: rest.slice(host.length), place: "properties" }];
  const parts: UrlPart[] = [
    { text: start },
    ...authorityParts(authority, scheme),
    ...pathParts(path, scheme),
    ...queryParts(query),
    { text: fragment.slice(0, 1) },
    { text: fragment.slice(1), place: "fragment" },
  ];
  return parts.filter(({ text }) => text !== "");
}

const part = (text: string, isHarmless: boolean, place: NonNullable<UrlPart["place"]>): UrlPart =>
  isHarmless ? { text } : { text, place };

function authorityParts(authority: string, scheme: string): UrlPart[] {
  const at = authority.lastIndexOf("@");
  const host = authority.slice(at + 1);
  const isToken = !WEB.test(scheme) && !STORAGE.test(scheme) && /^(?=.*\d)[\w-]{20,}$/.test(host);
  // Airflow encodes a whole base URL as the host, and its path may be a webhook's secret.
  const hasPath = WEB.test(scheme) && /(?<![:/])\//.test(decodeUrlPart(host));
  const hostPart = part(host, !isToken && !hasPath && /^[\p{L}\p{N}_.,:%[\]-]*$/u.test(host), "host");
  if (at < 0) return [hostPart];
  const [, user = "", colon = "", password = ""] = /^([^:]*)(:?)(.*)$/s.exec(authority.slice(0, at))!;
  // Many services take a key as the user, with no password or a dummy one.
  const mayBeKey = !STORAGE.test(scheme) && /^(x|x-oauth-basic|api_token)?$/i.test(password);
  const isName = /^[a-z]{1,15}([_.@-][a-z]{1,15}){0,4}[_-]?\d{0,2}$/i.test(decodeUrlPart(user));
  const credentials = [part(user, isName && !mayBeKey, "user"), { text: colon }, part(password, false, "password")];
  return [...credentials, { text: "@" }, hostPart];
}

function pathParts(path: string, scheme: string): UrlPart[] {
  if (STORAGE.test(scheme) && /^(\/?:memory:|[^:;=&]*)$/.test(decodeUrlPart(path))) return [{ text: path }];
  if (STORAGE.test(scheme)) return [{ text: path.slice(0, 1) }, { text: path.slice(1), place: "properties" }];
  return path
    .split(/(\/)/)
    .map((text, index) => part(text, text === "/" || HARMLESS_SEGMENT.test(text), `path ${index}`));
}

function queryParts(query: string): UrlPart[] {
  return query.split(/(^\?|&)/).flatMap((text): UrlPart[] => {
    if (text === "?" || text === "&") return [{ text }];
    // Without a name and a value, the text may be a bare token, which base64 ends with "=".
    const [, name, value = ""] = /^([a-z_][\w.%[\]-]{0,59})=([^=].*)$/is.exec(text) ?? [];
    if (name === undefined) return [{ text, place: "extra " }];
    return [{ text: `${name}=` }, part(value, isHarmlessExtra(name, decodeUrlPart(value)), `extra ${name}`)];
  });
}
