/** Builds a request from its options and its connection. */
import { validateHeaderName } from "node:http";
import { connection } from "@taskflow/sdk/connection";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Request as AnyRequest } from "@taskflow/sdk/http/send";
import { escapeUrl, urlValue } from "../escape.js";
import { toFaithfulJson } from "../fragment.js";
import { renderData, renderValue, toFragment, type Text } from "../template/template.js";
import { basicAuthorization } from "@taskflow/sdk/http/credentials";
import { charsetOf } from "./body.js";
import { endpointOf, type Endpoint, type Settings } from "./endpoint.js";
import type { HttpOptions } from "./http.js";
import { inUrl, renderBody } from "./text-body.js";

export type Request = AnyRequest<Settings>;

const invalid = (message: string): TaskflowError => new TaskflowError("invalid", message);

/** A value that begins a whole URL is its base, and so is not encoded. */
async function renderUrl(text: Text, isWhole = true): Promise<string> {
  const fragment = await toFragment(text);
  const query = fragment.parts.findIndex((part) => typeof part === "string" && part.includes("?"));
  const path = query < 0 ? fragment.parts : fragment.parts.slice(0, query);
  // No encoding keeps these from moving up the path, as a URL reads `%2E` as a dot.
  if (path.some((part) => typeof part !== "string" && /^(\.|%2e){1,2}$/i.test(urlValue(part)))) {
    throw invalid('A value in a URL cannot be "." or "..".');
  }
  return inUrl(fragment, isWhole ? fragment.parts[0] : undefined);
}

/** The URL that the request starts from, and the headers that its credentials become. */
async function baseOf({ connection: id, url: given }: HttpOptions): Promise<Endpoint & { url: URL }> {
  if (id === undefined && given === undefined) throw invalid("http needs a `connection` or a `url`.");
  const { url, headers, settings } =
    id === undefined
      ? { url: URL.parse(await renderUrl(given as Text)), headers: {}, settings: {} }
      : endpointOf(await connection(id));
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw invalid(`${id === undefined ? "`url`" : `Connection "${id}"`} must start with http:// or https://.`);
  }
  const authorization = basicAuthorization(url);
  url.username = url.password = "";
  return { url, headers: { ...(authorization && { authorization }), ...headers }, settings };
}

function addQuery(url: URL, query: string): void {
  url.search = [url.search.slice(1), query].filter(Boolean).join("&");
}

/** Adds `path` to the URL. A whole URL, such as an API's link to its next page, must be on the same server. */
function addPath(url: URL, path: string): void {
  if (!/^https?:\/\//i.test(path)) {
    const [, pathname = "", query = ""] = /^([^?]*)\??(.*)$/s.exec(path) ?? [];
    if (pathname) url.pathname = `${url.pathname.replace(/\/$/, "")}/${pathname.replace(/^\//, "")}`;
    return addQuery(url, query);
  }
  const target = URL.parse(path);
  if (target?.origin !== url.origin) {
    throw invalid(
      `${target?.origin ?? "This URL"} is not ${url.origin}, and credentials go only to their own host. Use \`url\` without \`connection\`.`,
    );
  }
  const own = new URLSearchParams([...url.searchParams].filter(([name]) => !target.searchParams.has(name)));
  Object.assign(url, { pathname: target.pathname, search: target.search });
  addQuery(url, own.toString());
}

/** The names and values of an object, or of a `Map`, `URLSearchParams` or `Headers`, which have no fields of their own. */
function entriesOf(fields: object): [string, unknown][] {
  return Symbol.iterator in fields ? [...(fields as Iterable<[string, unknown]>)] : Object.entries(fields);
}

async function encodeFields(fields: HttpOptions["query"] = {}): Promise<string> {
  const pairs: string[] = [];
  for (const [name, field] of entriesOf(fields)) {
    for (const value of field instanceof Set ? field : [field].flat())
      if (value !== undefined && value !== null)
        pairs.push(`${escapeUrl(name)}=${escapeUrl(await renderValue(value))}`);
  }
  return pairs.join("&");
}

async function bodyOf(
  { json, form, body }: HttpOptions,
  contentType = "",
): Promise<[type: string, body: string | Uint8Array] | undefined> {
  if ([json, form, body].filter((given) => given !== undefined).length > 1)
    throw invalid("http takes only one of `json`, `form` and `body`.");
  if (json !== undefined) return ["application/json", toFaithfulJson(await renderData(json))];
  if (form !== undefined) return ["application/x-www-form-urlencoded", await encodeFields(form)];
  if (body instanceof Uint8Array) return ["application/octet-stream", body];
  return body === undefined ? undefined : ["text/plain; charset=utf-8", await renderBody(body, contentType)];
}

/** Node sends a header's characters as single bytes, so other text goes as its UTF-8 bytes. */
function headerValue(name: string, value: string): string {
  validateHeaderName(name);
  if (/[^\t\x20-\x7e\x80-\uffff]/.test(value))
    throw invalid(`The header "${name}" cannot hold a line break or a control character.`);
  return Buffer.from(value).toString("latin1");
}

/** Text is sent as UTF-8, which a server that was told another charset would misread. */
function checkCharset(body: string, contentType = ""): void {
  const charset = charsetOf(contentType);
  if (!charset || /^utf-?8$/.test(charset) || (!charset.startsWith("utf") && /^\p{ASCII}*$/u.test(body))) return;
  throw invalid(`Text is sent as UTF-8, but the content-type says ${charset}. Pass \`body\` as bytes in that charset.`);
}

export async function buildRequest(options: HttpOptions): Promise<Request> {
  const { url, headers: credentials, settings } = await baseOf(options);
  if (options.connection !== undefined && options.url !== undefined) addPath(url, await renderUrl(options.url));
  if (options.path !== undefined) addPath(url, await renderUrl(options.path, false));
  addQuery(url, await encodeFields(options.query));

  const headers: Record<string, string> = { ...credentials };
  for (const [name, value] of entriesOf(options.headers ?? {})) {
    if (value !== undefined && value !== null) headers[name.toLowerCase()] = await renderValue(value);
  }
  const [type, body] = (await bodyOf(options, headers["content-type"])) ?? [];
  if (type) headers["content-type"] ??= type;
  if (typeof body === "string") checkCharset(body, headers["content-type"]);
  return {
    method: options.method?.toUpperCase() ?? (type ? "POST" : "GET"),
    url,
    headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, headerValue(name, value)])),
    body: typeof body === "string" ? Buffer.from(body) : body,
    settings,
  };
}
