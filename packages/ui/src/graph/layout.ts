import { graphlib, layout } from "@dagrejs/dagre";
import type { TreeNode } from "../tasks/tree.js";
import type { Edge, Shape } from "./shape.js";

export interface Point {
  x: number;
  y: number;
}

/** A rectangle, from its top left corner. */
export interface Box extends Point {
  width: number;
  height: number;
}

/** Where the nodes are, and the points at which edges turn to pass them. */
export interface Layout {
  boxes: ReadonlyMap<string, Box>;
  bends: ReadonlyMap<Edge, Point[]>;
}

/** The pixels that a node's name takes. */
type Measure = (node: TreeNode) => number;

const LEAST_WIDTH = 168;
const MOST_WIDTH = 520;
/** The room beside a name, for the state and the padding. */
const TRIM = 68;
const HEIGHT = 48;
const COLUMN_GAP = 48;
const ROW_GAP = 20;
/** The room for the title of an unfolded group, and around what it holds. */
const GROUP_TITLE = 30;
const GROUP_MARGIN = 10;

/**
 * Dagre's time grows faster than the nodes plus the columns that edges and groups span, and it recurses along chains.
 * Up to this many it takes a fraction of a second.
 */
const DAGRE_BUDGET = 400;

function around(boxes: Box[]): Box {
  const x = boxes.reduce((least, box) => Math.min(least, box.x), Infinity) - GROUP_MARGIN;
  const y = boxes.reduce((least, box) => Math.min(least, box.y), Infinity) - GROUP_TITLE;
  const right = boxes.reduce((most, box) => Math.max(most, box.x + box.width), -Infinity) + GROUP_MARGIN;
  const bottom = boxes.reduce((most, box) => Math.max(most, box.y + box.height), -Infinity) + GROUP_MARGIN;
  return { x, y, width: right - x, height: bottom - y };
}

/** The width of each column: that of its widest node. */
function columnWidths({ nodes, columns }: Shape, measure: Measure): number[] {
  const widths: number[] = [];
  for (const node of nodes) {
    const column = columns.get(node.id);
    if (column === undefined) continue;
    widths[column] = Math.min(MOST_WIDTH, Math.max(widths[column] ?? LEAST_WIDTH, measure(node) + TRIM));
  }
  return Array.from(widths, (width: number | undefined) => width ?? LEAST_WIDTH);
}

/** Fits each unfolded group around what it holds. */
function frameGroups({ nodes, open }: Shape, boxes: Map<string, Box>): void {
  for (const { id, children } of nodes.toReversed()) {
    if (open.has(id)) boxes.set(id, around(children.map((child) => boxes.get(child.id)!)));
  }
}

/** Whether most nodes lie above the one wired before them in their column, as dagre often leaves them. */
function isUpsideDown(centres: Iterable<Point>): boolean {
  const previous = new Map<number, number>();
  let votes = 0;
  for (const { x, y } of centres) {
    votes += Math.sign((previous.get(x) ?? y) - y);
    previous.set(x, y);
  }
  return votes > 0;
}

/** Few crossings, and edges that go around nodes. */
export function layOutWithDagre(shape: Shape, measure: Measure = () => 0): Layout {
  const widths = columnWidths(shape, measure);
  const widthOf = (id: string): number => widths[shape.columns.get(id)!]!;
  // Dagre keeps nodes in plain objects, where an id such as `constructor` is not safe.
  const names = new Map(shape.nodes.map(({ id }, index) => [id, `n${index}`]));
  const graph = new graphlib.Graph({ compound: true });
  graph.setGraph({ rankdir: "LR", ranksep: COLUMN_GAP, nodesep: ROW_GAP + 4, edgesep: GROUP_TITLE + 6 });
  for (const { id, parent } of shape.nodes) {
    graph.setNode(names.get(id)!, shape.open.has(id) ? {} : { width: widthOf(id), height: HEIGHT });
    if (parent) graph.setParent(names.get(id)!, names.get(parent.id)!);
  }
  for (const { from, to } of shape.edges) graph.setEdge(names.get(from)!, names.get(to)!, {});
  layout(graph);

  const centres = new Map([...shape.columns.keys()].map((id) => [id, graph.node(names.get(id)!) as Point]));
  const down = isUpsideDown(centres.values()) ? -1 : 1;
  const boxes = new Map<string, Box>();
  for (const [id, { x, y }] of centres)
    boxes.set(id, { x: x - widthOf(id) / 2, y: down * y - HEIGHT / 2, width: widthOf(id), height: HEIGHT });
  frameGroups(shape, boxes);
  // An edge has a point in each column that it passes; the curve stays level there for the width of a node.
  const middles = new Map<number, number>();
  for (const [id, { x }] of centres) middles.set(x, Math.max(middles.get(x) ?? 0, widthOf(id)));
  const bends = shape.edges.map((edge): [Edge, Point[]] => {
    const { points } = graph.edge(names.get(edge.from)!, names.get(edge.to)!) as { points: Point[] };
    const half = centres.get(edge.from)!.x < centres.get(edge.to)!.x ? 0.5 : -0.5;
    const passed = points.slice(1, -1).filter(({ x }) => middles.has(x));
    return [
      edge,
      passed.flatMap(({ x, y }) => [
        { x: x - half * middles.get(x)!, y: down * y },
        { x: x + half * middles.get(x)!, y: down * y },
      ]),
    ];
  });
  return { boxes, bends: new Map(bends) };
}

/** A task, a folded group or an unfolded one, with the columns that it covers. */
interface Block {
  node: TreeNode;
  first: number;
  last: number;
  height: number;
  /** From the top of what holds it. */
  y: number;
  inner: Block[];
}

/** Drops each block, left to right, onto the blocks that share its columns. */
function stack(nodes: TreeNode[], shape: Shape): Block[] {
  const blocks = nodes.map((node): Block => {
    const column = shape.columns.get(node.id);
    if (column !== undefined) return { node, first: column, last: column, height: HEIGHT, y: 0, inner: [] };
    const inner = stack(node.children, shape);
    const last = inner.reduce((most, block) => Math.max(most, block.last), 0);
    const height =
      inner.reduce((most, block) => Math.max(most, block.y + block.height), 0) + GROUP_TITLE + GROUP_MARGIN;
    return { node, first: inner[0]!.first, last, height, y: 0, inner };
  });
  const floors = new Map<number, number>();
  for (const block of blocks.sort((a, b) => a.first - b.first)) {
    for (let column = block.first; column <= block.last; column++) block.y = Math.max(block.y, floors.get(column) ?? 0);
    for (let column = block.first; column <= block.last; column++) floors.set(column, block.y + block.height + ROW_GAP);
  }
  return blocks;
}

/** Columns in the order of the wiring, with no attempt to untangle edges, in about linear time. */
export function layOutInColumns(shape: Shape, measure: Measure = () => 0): Layout {
  const deepest = shape.nodes.reduce((most, node) => Math.max(most, node.depth), 0);
  const widths = columnWidths(shape, measure);
  const lefts = [0];
  for (const width of widths) lefts.push(lefts.at(-1)! + width + COLUMN_GAP + 2 * GROUP_MARGIN * deepest);
  const boxes = new Map<string, Box>();
  const place = (blocks: Block[], top: number): void => {
    for (const { node, first, y, inner } of blocks) {
      if (inner.length > 0) place(inner, top + y + GROUP_TITLE);
      else boxes.set(node.id, { x: lefts[first]!, y: top + y, width: widths[first]!, height: HEIGHT });
    }
  };
  place(stack(shape.roots, shape), 0);
  frameGroups(shape, boxes);
  return { boxes, bends: new Map() };
}

/** Places a graph from left to right: with dagre where that is quick, and otherwise in plain columns. */
export function layOut(shape: Shape, measure?: Measure): Layout {
  const { nodes, edges, columns, open } = shape;
  const spans = edges.reduce((sum, { from, to }) => sum + Math.abs(columns.get(to)! - columns.get(from)!), 0);
  const nesting = 1 + nodes.reduce((most, node) => Math.max(most, node.depth), 0);
  if (nodes.length === 0 || (nodes.length + spans + open.size) * nesting > DAGRE_BUDGET)
    return layOutInColumns(shape, measure);
  return layOutWithDagre(shape, measure);
}
