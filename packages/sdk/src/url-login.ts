/** Finds the login of a URI that no parser has checked, whose password may hold an unescaped `/`, `?`, `#` or `@`. */
import { hasPlainPath } from "./url-parts.js";

const START = /^(?:\w+:)*([a-z][a-z\d+.-]*):\/\//i;
/** All before the `@` of the host. What starts like a port, or like SQL Server's `;name=value`, is no password. */
const LOGIN = /^(?![\w.-]*(?::\d+)?;\w+=)([^/?#]*|[^/?#:@[]*:(?!\d*[/?#])[^@]*)@/;
const HOST_AND_PORT = /^(\[[^\]]*\]|[^/?#:;]*)(?::([^/?#;]*))?/;
/** A host that is hardly a user's name or the end of a password. */
const EVIDENT_HOST =
  /^(localhost|\[.*\]|[\w-]+(\.[\w-]+){2,}|[\w-]+\.(com|org|net|edu|gov|io|dev|cloud|local|internal|corp|lan|[a-z]{2}))$/i;
/** The ports of the web and of file servers. */
const FILE_PORT = /^(2[12]|80|44[35]|3000|5000|8[0-4]\d\d|9[0-2]\d\d)$/;
/** The ports of common databases and brokers. */
const DATABASE_PORT = /^(1433|1521|3306|543\d|5672|6379|27017)$/;
/** A setting such as `?user=me@corp`, or `;principal=hive/host@REALM`. */
const SETTING = /[?&;][a-z][\w.-]{2,}=[^&;#]*/gi;
const SECOND_HOST_AND_PORT = /@[\w.-]+:\d{2,5}(?:[/?#;]|$)/;

/** A URI in the pieces around its login. */
export interface SplitUri {
  /** All up to and with `://`. */
  start: string;
  scheme: string;
  /** What stands before the host's `@`, if there is one. Where that is unclear, it is all up to the last `@`. */
  login: string | undefined;
  rest: string;
  /** Whether an `@` could end a password as well as belong to the path, as in `postgres://app:12/x@db/table`. */
  isUnclear: boolean;
}

/** Gives nothing for a text that does not start with a scheme and `://`. */
export function splitAtLogin(uri: string): SplitUri | undefined {
  const [start, scheme = ""] = START.exec(uri) ?? [];
  if (start === undefined) return undefined;
  const text = uri.slice(start.length);
  const plainEnd = LOGIN.exec(text)?.[1]!.length ?? -1;
  const hasPassword = text.slice(0, plainEnd + 1).includes(":");
  const isUnclear = mayHoldPassword(text.slice(plainEnd + 1), scheme, hasPassword);
  const end = isUnclear ? text.lastIndexOf("@") : plainEnd;
  return { start, scheme, login: end < 0 ? undefined : text.slice(0, end), rest: text.slice(end + 1), isUnclear };
}

/** Whether what reads as a host and a path could instead be a login, or the rest of the password before it. */
function mayHoldPassword(rest: string, scheme: string, followsPassword: boolean): boolean {
  if (!rest.includes("@") || /^(file|sqlite|duckdb)$/i.test(scheme)) return false;
  const [, host = "", port] = HOST_AND_PORT.exec(rest)!;
  if (port === undefined && !followsPassword) return false;
  if (host === "" || host.includes("@")) return true;
  const bare = rest.replaceAll(SETTING, "");
  const hasDatabasePort = DATABASE_PORT.test(port ?? "");
  if (bare.includes("@") && (hasPlainPath(scheme) || hasDatabasePort || SECOND_HOST_AND_PORT.test(bare))) return true;
  if (hasDatabasePort || FILE_PORT.test(port ?? "")) return false;
  if (port !== undefined && !(/^[1-9]\d{2,4}$/.test(port) && Number(port) <= 65_535)) return true;
  // On the web, a part of a path often starts with `@`, as in `/@scope/name`.
  const hasOnlyScopes = !followsPassword && /^https?$/i.test(scheme) && !/[^/]@/.test(rest);
  return !EVIDENT_HOST.test(host) && !hasOnlyScopes;
}
