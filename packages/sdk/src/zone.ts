/** Whether this is the name of an IANA time zone. */
export function isZone(timeZone: string): boolean {
  try {
    new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions();
    return true;
  } catch {
    return false;
  }
}
