/** The earliest and latest value of a date, as ISO strings. */
export interface DateRange {
  min?: string;
  max?: string;
}

/** The keywords that zod writes and Taskflow reads. */
export interface JsonSchema {
  $ref?: string;
  $defs?: Record<string, JsonSchema>;
  type?: string | string[];
  const?: unknown;
  enum?: unknown[];
  default?: unknown;
  /** From `.meta({ secret: true })`. */
  secret?: boolean;
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
  allOf?: JsonSchema[];
  items?: JsonSchema | boolean;
  prefixItems?: JsonSchema[];
  properties?: Record<string, JsonSchema>;
  required?: string[];
  additionalProperties?: JsonSchema | boolean;
  /** Present where the zod schema takes a `Date`. */
  "x-date"?: DateRange;
}

/** The schema that a `$ref` within `root` names. */
export function referenced(ref: string, root: JsonSchema): JsonSchema | undefined {
  return ref === "#" ? root : root.$defs?.[ref.replace("#/$defs/", "")];
}
