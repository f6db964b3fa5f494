/** Who may do what. The server enforces it, and the web app hides what would be refused. */

/** Each role may do all that the one before it may. */
export const ROLES = ["viewer", "operator", "admin"] as const;
/** A viewer reads. An operator also triggers, repairs, pauses and approves. An admin also manages settings, tokens and deploys. */
export type Role = (typeof ROLES)[number];

/** A role for all DAGs or, with `tags`, for those that have at least one of the tags. An admin's has no tags. */
export interface Grant {
  role: Role;
  tags?: readonly string[] | undefined;
}

/** The grants that are for `role` or a higher one. */
export function grantsOf(grants: readonly Grant[], role: Role): Grant[] {
  return grants.filter((grant) => ROLES.indexOf(grant.role) >= ROLES.indexOf(role));
}

/** Whether the grants give `role` for a DAG with these tags. Without tags, it asks about all DAGs. */
export function allows(grants: readonly Grant[], role: Role, dagTags: readonly string[] = []): boolean {
  return grantsOf(grants, role).some(({ tags }) => tags === undefined || tags.some((tag) => dagTags.includes(tag)));
}

/** Such as `viewer, operator for sales or finance`. */
export function describeGrants(grants: readonly Grant[]): string {
  return grants.map(({ role, tags }) => (tags ? `${role} for ${tags.join(" or ")}` : role)).join(", ");
}
