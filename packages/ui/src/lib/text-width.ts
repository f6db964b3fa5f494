const widths = new Map<string, number>();
let pen: OffscreenCanvasRenderingContext2D | undefined;

/** How many pixels a name takes in the page's font, in bold. */
export function textWidth(text: string): number {
  if (!pen) {
    pen = new OffscreenCanvas(1, 1).getContext("2d")!;
    const { fontSize, fontFamily } = getComputedStyle(document.body);
    pen.font = `600 ${fontSize} ${fontFamily}`;
  }
  if (!widths.has(text)) widths.set(text, Math.ceil(pen.measureText(text).width));
  return widths.get(text)!;
}
