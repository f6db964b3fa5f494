/** What a schema found wrong with one field. */
export interface SchemaIssue {
  readonly path: readonly PropertyKey[];
  readonly message: string;
}

/** A schema of any zod 4. It lists only what Taskflow uses, as zod's own types refuse those of another minor version. */
export interface Schema<Output = unknown> {
  readonly _zod: { readonly output: Output; readonly optin?: string | undefined };
  safeParseAsync(
    data: unknown,
  ): Promise<{ success: true; data: unknown } | { success: false; error: { issues: readonly SchemaIssue[] } }>;
}

/** What a schema gives when it parses. */
export type Parsed<S extends Schema> = S["_zod"]["output"];
