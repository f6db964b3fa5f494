/** What the built-in notifiers and the worker that calls them tell each other, beyond the event. */

/** A notifier's method that gives its `Destination`. */
export const DESTINATION: unique symbol = Symbol.for("taskflow.destination");

/** A service that notifiers send to. A scheduler paces all deliveries that have the same `key` together. */
export interface Destination {
  key: string;
  /** The time between two deliveries, in milliseconds. */
  every: number;
}

export interface Paced {
  [DESTINATION]?(): Destination;
}

/** One receiver's delivery of one event, which the receiver's scope holds. */
export interface DeliveryState {
  /** The mail addresses that have the event already, from this try or an earlier one. */
  reached: Set<string>;
  /** Set when the failure is one that trying again cannot mend. */
  isFinal?: boolean;
}
