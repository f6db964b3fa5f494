import type { Viewport } from "@xyflow/react";
import type { Box } from "./layout.js";

export const LEAST_ZOOM = 0.15;
/** A graph opens at no less than this zoom, even if it then does not fit. */
export const READABLE_ZOOM = 0.7;
const MARGIN = 28;

type Size = Pick<Box, "width" | "height">;

/** Centres the boxes in the view. If they do not fit at `leastZoom`, it shows their start. */
export function frame(boxes: Box[], view: Size, leastZoom: number): Viewport {
  const first = boxes.reduce(
    (first, box) => (box.x < first.x ? box : first),
    boxes[0] ?? { x: 0, y: 0, width: 0, height: 0 },
  );
  const top = boxes.reduce((least, box) => Math.min(least, box.y), first.y);
  const width = boxes.reduce((most, box) => Math.max(most, box.x + box.width - first.x), 1);
  const height = boxes.reduce((most, box) => Math.max(most, box.y + box.height - top), 1);
  const zoom = Math.max(leastZoom, Math.min(1, (view.width - 2 * MARGIN) / width, (view.height - 2 * MARGIN) / height));
  const centred = (view.height - height * zoom) / 2;
  return {
    zoom,
    x: Math.max(MARGIN, (view.width - width * zoom) / 2) - first.x * zoom,
    y: centred > 0 ? centred - top * zoom : Math.min(MARGIN - top * zoom, view.height / 2 - first.y * zoom),
  };
}

/** Centres a box that is not wholly in view. */
export function reveal({ x, y, zoom }: Viewport, box: Box, view: Size): Viewport {
  const along = (offset: number, start: number, length: number, room: number): number => {
    const inView = offset + start * zoom >= 0 && offset + (start + length) * zoom <= room;
    return inView ? offset : room / 2 - (start + length / 2) * zoom;
  };
  return { zoom, x: along(x, box.x, box.width, view.width), y: along(y, box.y, box.height, view.height) };
}
