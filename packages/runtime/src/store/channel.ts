/** The `NOTIFY` channel of one scheduler or worker, or of the store's tickets. */
export function channelOf(id: string): string {
  return `taskflow_${id}`;
}
