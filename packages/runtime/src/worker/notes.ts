import type { ErrorInfo } from "@taskflow/sdk/errors";
import type { MapIndex } from "@taskflow/sdk/states";
import { instanceKey, mapKey } from "../graph/map-key.js";
import type { InstanceId } from "../graph/types.js";
import type { Notes } from "../runners/types.js";
import { shorten } from "./errors.js";
import type { WorkScope } from "./scope.js";

const MOST_LINKS = 50;
const MOST_RENDERED = 20;
const MOST_PULLS = 100;
const LONGEST_TITLE = 200;
const LONGEST_TEXT = 16_000;

/** Collects what an attempt says about itself, within limits that keep its row small. */
export class NoteTaker {
  /** Hears each change. One that `isUrgent` must be recorded before the attempt goes on. */
  onChange: ((isUrgent: boolean) => void) | undefined;
  private taken: Notes | undefined;
  /** What `Notes.pulled` lists, by `instanceKey`. */
  private readonly sources = new Map<string, InstanceId>();
  /** How many of `sources` `takeNewPulls` has given. */
  private takenPulls = 0;
  private pulls = 0;

  constructor(private readonly scope: WorkScope) {}

  called(): void {
    this.change({ called: true });
  }

  /** Gives what was pulled since the last call. If there is any, `onChange` hears of it at once. */
  takeNewPulls(): InstanceId[] {
    if (this.sources.size === this.takenPulls) return [];
    const pulls = [...this.sources.values()].slice(this.takenPulls);
    this.takenPulls = this.sources.size;
    this.change({}, true);
    return pulls;
  }

  label(text: string): void {
    this.change({ label: `${text}` });
  }

  link(title: string, url: string): void {
    const links = this.taken?.links ?? [];
    if (links.length < MOST_LINKS) this.change({ links: [...links, { title: `${title}`, url: `${url}` }] });
  }

  rendered(title: string, text: string): void {
    const rendered = this.taken?.rendered ?? [];
    if (rendered.length < MOST_RENDERED) this.change({ rendered: [...rendered, { title, text }] });
  }

  /** A later call for the same asset replaces the earlier. */
  attach(asset: string, metadata: string): void {
    const others = this.taken?.attached?.filter((each) => each.asset !== asset) ?? [];
    this.change({ attached: [...others, { asset, metadata }] });
  }

  /** Past `MOST_PULLS`, a pull counts as one of the whole task. Nobody hears of it before the attempt ends. */
  pulled(taskId: string, at: MapIndex): void {
    if (this.hasPulled({ taskId, mapIndex: at })) return;
    this.pulledAll([{ taskId, mapIndex: this.pulls++ < MOST_PULLS ? [...at] : [] }]);
  }

  /** As `pulled`, for sources whose number the DAG limits. */
  pulledAll(sources: readonly InstanceId[]): void {
    for (const source of sources)
      if (!this.hasPulled(source)) this.sources.set(instanceKey(source.taskId, mapKey(source.mapIndex)), source);
  }

  /** Nobody hears of it before the attempt ends. */
  cache(cache: NonNullable<Notes["cache"]>): void {
    this.taken = { ...this.taken, cache };
  }

  callbackError(error: ErrorInfo): void {
    this.change({ callbackError: this.taken?.callbackError ?? error });
  }

  /** The notes so far. They are masked only now, because a secret may become known after it was noted. */
  read(): Notes | undefined {
    if (!this.taken && this.sources.size === 0) return undefined;
    const short = (text: string): string => shorten(this.scope.mask(text), LONGEST_TITLE);
    const long = (text: string): string => shorten(this.scope.mask(text), LONGEST_TEXT);
    const { label, links, rendered } = this.taken ?? {};
    return {
      ...this.taken,
      ...(this.sources.size > 0 && { pulled: [...this.sources.values()] }),
      ...(label !== undefined && { label: short(label) }),
      ...(links && { links: links.map(({ title, url }) => ({ title: short(title), url: long(url) })) }),
      ...(rendered && { rendered: rendered.map(({ title, text }) => ({ title: short(title), text: long(text) })) }),
    };
  }

  private hasPulled({ taskId, mapIndex }: InstanceId): boolean {
    for (let depth = 0; depth <= mapIndex.length; depth++)
      if (this.sources.has(instanceKey(taskId, mapKey(mapIndex.slice(0, depth))))) return true;
    return false;
  }

  private change(notes: Notes, isUrgent: boolean = false): void {
    this.taken = { ...this.taken, ...notes };
    if (!this.scope.ended) this.onChange?.(isUrgent);
  }
}
