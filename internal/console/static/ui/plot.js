// A line plot over time. Its legend gives the latest values, or those under the pointer.

import { html, patch, svg } from "./dom.js";
import { brief, clock } from "./format.js";

const margin = { top: 22, right: 10, bottom: 22, left: 48 };
const minSpan = 60_000;
const timeSteps = [10_000, 15_000, 30_000, 60_000, 120_000, 300_000];
const timeLabelWidth = 80;

// A series is {name, tone, dashed, value}, where value(point) is undefined in a gap.
// One that never leaves zero is in the legend alone.
export function plot({ title, unit, height, series }) {
  const legend = html.div({ class: "legend" });
  const canvas = svg.svg({
    class: "plot", height, role: "img", "aria-label": `${title}, in ${unit}`,
    pointermove: ({ clientX }) => hover(clientX - canvas.getBoundingClientRect().left),
    pointerleave: () => hover(undefined),
  });
  let points = [];
  let pointer;

  function hover(at) {
    pointer = at;
    draw(points);
  }

  function draw(latest) {
    points = latest;
    const end = points.at(-1)?.time ?? Date.now();
    const start = Math.min(points[0]?.time ?? end, end - minSpan);
    const levels = levelsUpTo(Math.max(0, ...series.flatMap(({ value }) => points.map((point) => value(point) ?? 0))));
    const [right, bottom] = [canvas.getBoundingClientRect().width - margin.right, height - margin.bottom];
    const x = scale(start, end, margin.left, right);
    const y = scale(0, levels.at(-1), bottom, margin.top);
    const distance = ({ time }) => Math.abs(x(time) - pointer);
    const chosen = pointer === undefined ? points.at(-1) : points.toSorted((a, b) => distance(a) - distance(b))[0];

    patch(canvas,
      svg.text({ x: 0, y: 10 }, unit),
      levels.map((level) => [
        svg.line({ class: "grid", x1: margin.left, x2: right, y1: y(level), y2: y(level) }),
        svg.text({ class: "level", x: margin.left - 8, y: y(level) + 4 }, brief(level)),
      ]),
      timesWithin(start, end, right - margin.left).map((time) => [
        svg.line({ class: "grid", x1: x(time), x2: x(time), y1: bottom, y2: bottom + 4 }),
        x(time) < right - 16 && svg.text({ class: "time", x: x(time), y: height - 4 }, clock(time)),
      ]),
      series.filter(({ value }) => points.some(value)).map((one) => [
        svg.path({ class: `line ${look(one)}`, d: trace(points, one.value, x, y) }),
        one.value(chosen) !== undefined && svg.circle({ class: `mark ${one.tone}`, r: 2.5, cx: x(chosen.time), cy: y(one.value(chosen)) }),
      ]),
      pointer !== undefined && chosen && [
        svg.line({ class: "cursor", x1: x(chosen.time), x2: x(chosen.time), y1: margin.top, y2: bottom }),
        svg.text({ class: "level", x: right, y: 10 }, clock(chosen.time)),
      ]);
    patch(legend, series.map((one) => {
      const value = chosen && one.value(chosen);
      return html.span({ class: look(one), "data-series": one.name }, one.name, " ", html.strong(value === undefined ? "–" : brief(value)));
    }));
  }

  return { element: html.div({ class: "figure" }, canvas, legend), draw };
}

const look = ({ tone, dashed }) => (dashed ? `${tone} dashed` : tone);

const scale = (from, to, low, high) => (value) => Math.round(10 * (low + ((value - from) / (to - from)) * (high - low))) / 10;

// levelsUpTo returns a few round values, from zero to at least top.
function levelsUpTo(top) {
  const rough = (top || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  return Array.from({ length: Math.ceil((top || 1) / step) + 1 }, (_, i) => i * step);
}

function timesWithin(start, end, width) {
  const step = timeSteps.find((step) => (step / (end - start)) * width >= timeLabelWidth) ?? timeSteps.at(-1);
  const first = Math.ceil(start / step);
  return Array.from({ length: Math.floor(end / step) - first + 1 }, (_, i) => (first + i) * step);
}

// A point between two gaps is a line of no length, which its round cap makes a dot.
function trace(points, value, x, y) {
  return points.map((point, i) => {
    if (value(point) === undefined) return "";
    const at = `${x(point.time)} ${y(value(point))}`;
    return i > 0 && value(points[i - 1]) !== undefined ? `L${at}` : `M${at}h0`;
  }).join("");
}
