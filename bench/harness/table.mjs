// Medians, and the Markdown that shows them.

export function median(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Each field's median over objects of numbers. */
export const medians = (samples) =>
  Object.fromEntries(Object.keys(samples[0]).map((key) => [key, median(samples.map((sample) => sample[key]))]));

export const count = (number) => number.toLocaleString("en-US");

/** Three significant digits, or a dash for what was not measured. */
export const figure = (number) => number?.toLocaleString("en-US", { maximumSignificantDigits: 3 }) ?? "-";

export const duration = (seconds) => (seconds < 1 ? `${figure(seconds * 1000)} ms` : `${figure(seconds)} s`);

/** The first column is text, and the others are figures. */
export function table(header, rows) {
  const rule = header.map((_, column) => (column === 0 ? "---" : "---:"));
  return [header, rule, ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export function progress(name, sample) {
  const figures = Object.entries(sample).map(([key, number]) => `${key} ${figure(number)}`);
  console.error(`  ${name}: ${figures.join(", ")}`);
}

/** The medians of `times` calls of `measure`, which gives an object of numbers. */
export async function repeated(name, times, measure) {
  const samples = [];
  while (samples.length < times) {
    samples.push(await measure());
    progress(name, samples.at(-1));
  }
  return medians(samples);
}
