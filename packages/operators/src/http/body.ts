/** Turns a response's bytes into what the caller gets. */
import { isUtf8 } from "node:buffer";
import { markedEncoding } from "@taskflow/sdk/byte-order-mark";
import { TaskflowError } from "@taskflow/sdk/errors";
import { parseExactJson } from "@taskflow/sdk/exact-json";
import type { Schema } from "@taskflow/sdk/schema";
import { checked } from "../checked.js";
import { mask } from "../masking.js";
import type { HttpOptions, HttpResponse } from "./http.js";

type Response = HttpResponse<Buffer>;
type ResponseType = NonNullable<HttpOptions["responseType"]>;

const CHARACTERS_SHOWN = 2000;
/** How XML and HTML name their own charset. */
const OWN_CHARSET = /(?:^<\?xml\s[^>]*\bencoding|<meta\s[^>]*\bcharset)\s*=\s*["']?([\w:.-]+)/i;
/** A NUL, which archives and images have near their start and text does not. */
const BINARY = /\0/;
/** The content encodings that `readBody` cannot undo. */
const STILL_COMPRESSED = /zstd|compress\b/i;
const JSON_TYPE = /[/+](x-)?json$/;
const TEXT_TYPE =
  /^text\/|[/+](x-)?(xml|yaml|toml|csv|sql|graphql|(java|ecma)script|www-form-urlencoded|ndjson|jsonl|jsonlines|json-seq)$|\/x-amz-json-/;

/** The start of a body, masked. */
export function excerpt(text: string): string {
  return mask(text.slice(0, 100_000)).slice(0, CHARACTERS_SHOWN) + (text.length > CHARACTERS_SHOWN ? "…" : "");
}

const contentType = ({ headers }: Response): string => String(headers["content-type"] ?? "").toLowerCase();

function typeOf(response: Response): ResponseType {
  const mediaType = contentType(response).replace(/\s*;.*/s, "");
  if (mediaType === "") return isUtf8(response.body) ? "text" : "bytes";
  return JSON_TYPE.test(mediaType) ? "json" : TEXT_TYPE.test(mediaType) ? "text" : "bytes";
}

/** The charset that a content type names, in lower case. */
export function charsetOf(type: string): string | undefined {
  return /;\s*charset\s*=\s*["']?([\w:.-]+)/.exec(type.toLowerCase())?.[1]?.replace(/^utf8mb[34]$/, "utf-8");
}

/** The charset of a body whose headers name none, or `undefined` if it is not text. */
function likelyCharset(body: Buffer, type: string): string | undefined {
  if (isUtf8(body)) return "utf-8";
  const start = body.toString("latin1", 0, 1024);
  const named = OWN_CHARSET.exec(start)?.[1];
  // `text/*` without a charset was Latin-1 before it was UTF-8, and Python still reads it so.
  return named ?? (type.startsWith("text/") && !BINARY.test(start) ? "latin1" : undefined);
}

/** The body's text, or `undefined` if its bytes are not text in its charset. */
export function textOf(response: Response): string | undefined {
  const type = contentType(response);
  const { body, headers } = response;
  // `TextDecoder` takes ASCII for windows-1252, which would garble the UTF-8 that servers often label so.
  const declared = charsetOf(type)?.replace(/^(us-)?ascii$/, () => (isUtf8(body) ? "utf-8" : "latin1"));
  const charset = markedEncoding(body) ?? declared ?? likelyCharset(body, type);
  if (!charset || (body.length > 0 && STILL_COMPRESSED.test(String(headers["content-encoding"])))) return undefined;
  try {
    const decoder = new TextDecoder(charset, { fatal: true });
    // Unless it streams, Node 20 reads windows-1252 as ISO-8859-1, which has no euro sign.
    return decoder.decode(response.body, { stream: decoder.encoding === "windows-1252" }) + decoder.decode();
  } catch {
    return undefined;
  }
}

function read(response: Response, type: ResponseType, title: string): unknown {
  if (type === "bytes") return new Uint8Array(response.body);
  const failure = (what: string): Error =>
    new TaskflowError("failed", `${title} answered ${response.status} with ${what}`);
  const text = textOf(response);
  if (text === undefined) {
    throw failure(
      `bytes that cannot be read as text of type "${contentType(response)}". Set \`responseType: "bytes"\`.`,
    );
  }
  try {
    return type === "text" ? text : parseExactJson(text);
  } catch {
    throw failure(`invalid JSON: ${excerpt(text)}`);
  }
}

/** Many servers mislabel a body, so a schema that refuses text or bytes is offered the body's other forms. */
function wantedType(issues: readonly object[]): ResponseType {
  const { expected, path } = issues[0] as { expected?: string; path: unknown[] };
  if (path.length > 0) return "json";
  return expected === "Uint8Array" ? "bytes" : expected === "string" ? "text" : "json";
}

/** The body, in the form that the options or its media type ask for. `title` names the request in errors. */
export async function bodyOf(
  response: Response,
  options: HttpOptions & { response?: Schema },
  title: string,
): Promise<unknown> {
  const { response: schema, responseType: asked } = options;
  const type = asked ?? typeOf(response);
  const isEmpty = response.body.length === 0 && (!asked || asked === "json");
  let body = isEmpty ? undefined : read(response, type, title);
  if (!schema) return body;
  if (!asked && !isEmpty && type !== "json") {
    const result = await schema.safeParseAsync(body);
    if (result.success) return result.data;
    body = read(response, wantedType(result.error.issues), title);
  }
  return checked(schema, body, `The response to ${title}`, "response");
}
