import { useViewport, ViewportPortal } from "@xyflow/react";
import { memo, useMemo, type ReactNode } from "react";
import type { Box, Layout, Point } from "./layout.js";
import type { Edge } from "./shape.js";

const ARROW = 6;
/** The part of the graph whose edges are drawn moves in steps of this many pixels of the graph. */
const TILE = 1000;
/** An edge that climbs more than this is drawn with corners, so that a wide fan shares one line. */
const STEEPEST_CURVE = 600;

function route(from: Box, bends: Point[], to: Box): Point[] {
  return [
    { x: from.x + from.width, y: from.y + from.height / 2 },
    ...bends,
    { x: to.x - ARROW, y: to.y + to.height / 2 },
  ];
}

/** The strokes of an edge, each a path of its own so that edges can share them. */
function strokes(points: Point[], area: Box): string[] {
  const clamp = (y: number): number => Math.min(area.y + area.height, Math.max(area.y, y));
  return points.slice(1).flatMap((to, index) => {
    const from = points[index]!;
    if (Math.abs(to.y - from.y) > STEEPEST_CURVE) {
      const x = to.x - 20;
      const level = [from, to].filter(({ y }) => y === clamp(y)).map((end) => `M${end.x} ${end.y}H${x}`);
      return [...level, `M${x} ${clamp(from.y)}V${clamp(to.y)}`];
    }
    const pull = to.x === from.x || to.y === from.y ? 0 : Math.max(24, Math.abs(to.x - from.x) / 2);
    return `M${from.x} ${from.y}C${from.x + pull} ${from.y} ${to.x - pull} ${to.y} ${to.x} ${to.y}`;
  });
}

function crosses(points: Point[], { x, y, width, height }: Box): boolean {
  return (
    points.some((p) => p.x >= x) &&
    points.some((p) => p.x <= x + width) &&
    points.some((p) => p.y >= y) &&
    points.some((p) => p.y <= y + height)
  );
}

interface Props {
  edges: Edge[];
  layout: Layout;
  selected: string | undefined;
}

const Paths = memo(function Paths({ edges, layout, selected, ...area }: Props & Box): ReactNode {
  const routes = useMemo(
    () =>
      edges.map((edge) => ({
        edge,
        points: route(layout.boxes.get(edge.from)!, layout.bends.get(edge) ?? [], layout.boxes.get(edge.to)!),
      })),
    [edges, layout],
  );
  const near = routes.filter(({ points }) => crosses(points, area));
  return [false, true].map((lit) => {
    const shown = near.filter(({ edge }) => lit === (edge.from === selected || edge.to === selected));
    const path = (data: boolean): string =>
      [...new Set(shown.flatMap(({ edge, points }) => (edge.data === data ? strokes(points, area) : [])))].join("");
    const arrows = new Set(
      shown.map(({ points }) => `M${points.at(-1)!.x} ${points.at(-1)!.y - 3.5}l${ARROW} 3.5l-${ARROW} 3.5z`),
    );
    return (
      <g key={String(lit)} data-lit={lit}>
        <path className="edge-order" d={path(false)} />
        <path className="edge-data" d={path(true)} />
        <path className="edge-arrows" d={[...arrows].join("")} />
      </g>
    );
  });
});

/** The edges near the view, as a handful of paths: an element for each would not scale to a wide fan. */
export function Edges(props: Props): ReactNode {
  const { x, y, zoom } = useViewport();
  const corner = (offset: number): number => Math.floor(-offset / zoom / TILE) * TILE;
  const extent = (pixels: number): number => (Math.ceil(pixels / zoom / TILE) + 1) * TILE;
  return (
    <ViewportPortal>
      <svg className="edges" aria-hidden>
        <Paths {...props} x={corner(x)} y={corner(y)} width={extent(innerWidth)} height={extent(innerHeight)} />
      </svg>
    </ViewportPortal>
  );
}
