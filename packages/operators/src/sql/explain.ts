/** What people are shown of a statement. Its text holds whole values, so its shape is shown instead. */
import { messageOf } from "@taskflow/sdk/errors";
import { toJson } from "../fragment.js";
import { mask } from "../masking.js";
import { USE_IDENT } from "./bind.js";
import { Constant, isList } from "./literals.js";
import type { Statement } from "./session.js";
import { SqlError } from "./sql.js";

const VALUES_SHOWN = 20;

function brief(value: unknown): string {
  if (value instanceof Constant) return value.text;
  if (value instanceof Uint8Array) return `${value.length} bytes`;
  if (isList(value)) return `${[...value].length} items`;
  return typeof value === "string" ? toJson(mask(value).slice(0, 200)) : mask(toJson(value)).slice(0, 200);
}

export function showStatement({ shape, values }: Statement): string {
  if (values.length === 0) return shape;
  const more = values.length > VALUES_SHOWN ? `, and ${values.length - VALUES_SHOWN} more` : "";
  return `${shape}\n-- values: ${values.slice(0, VALUES_SHOWN).map(brief).join(", ")}${more}\n`;
}

/** DuckDB and MySQL quote a stretch of the text, which may end within a secret, where no mask would find it. */
function withoutExcerpt(message: string): string {
  return message.replace(/\s*\nLINE \d+:[^]*/, "").replace(/( near '\w*)[^]*(' at line \d+)$/, "$1…$2");
}

export function sqlError(id: string, error: unknown, { shape, values }: Statement): SqlError {
  const { code, detail } = error as { code?: string; detail?: string };
  const message = messageOf(error) || String(code);
  const lines = [`The query on "${id}" failed: ${values.length > 0 ? withoutExcerpt(message) : message}`, detail];
  if (values.length > 0 && /syntax/i.test(message) && code !== "22P02") {
    lines.push(`A value is always a constant. ${USE_IDENT}`);
  }
  lines.push(`  in: ${mask(shape).slice(0, 500)}`);
  return new SqlError(lines.filter(Boolean).join("\n"), code);
}
