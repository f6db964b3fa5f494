import path from "node:path";
import type { TaskManifest } from "@taskflow/sdk/manifest";
import { ts } from "ts-morph";
import type { Span } from "../diagnostics/diagnostic.js";
import { spanOf } from "../diagnostics/span.js";
import { perNode } from "../evaluator/syntax.js";
import type { ExtractedDag } from "../evaluator/types.js";
import type { Place } from "../type-check/types.js";
import { findProperty } from "./find-property.js";

/** Finds where in the sources a DAG, a task or an option was declared. */
export class Places {
  constructor(private readonly root: string) {}

  of(node: ts.Node): Span {
    return spanOf(this.root, node);
  }

  /** The DAG's decorator, or one option in it. */
  dag({ decorator }: ExtractedDag, option?: string): Span {
    return this.of((option && findProperty(decorator, option)) || decorator);
  }

  /** The task's method, or the call that made it if it has none. */
  task(dag: ExtractedDag, id: string): Span {
    const syntax = dag.tasks.get(id);
    return syntax ? this.of(syntax.method?.name ?? syntax.call) : this.dag(dag);
  }

  /** The call that made the task. */
  call(dag: ExtractedDag, id: string): Span {
    const syntax = dag.tasks.get(id);
    return syntax ? this.of(syntax.call) : this.dag(dag);
  }

  /** Where a task's option is written: in an override, its decorator or the DAG's defaults; or else the task. */
  option(dag: ExtractedDag, { id, policy }: TaskManifest, option: string): Span {
    const { call, method } = dag.tasks.get(id) ?? {};
    const byPolicy = policy?.some((each) => each.option === option);
    const holders = [call?.expression, ...((method && ts.getDecorators(method)) ?? []), dag.decorator];
    const [written] = holders.flatMap((holder) => (holder && findProperty(holder, option)) ?? []);
    return written && !byPolicy ? this.of(written) : this.task(dag, id);
  }
}

/** A node as the type checker finds it. */
export const placeOf: (node: ts.Node) => Place = perNode((node) => ({
  file: path.resolve(node.getSourceFile().fileName),
  offset: node.getStart(),
}));
