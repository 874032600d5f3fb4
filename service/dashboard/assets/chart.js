// A small line chart, drawn at the size it is shown at so that its text stays the size of the page's.

import { fill, h, svg } from "./dom.js";
import { exact, figure, fixed, ticks } from "./format.js";
import { table } from "./widgets.js";

const HEIGHT = 200;
const MARGIN = { top: 10, right: 14, bottom: 40, left: 56 };

function extent(values, padding) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const room = (high - low) * padding || Math.abs(high) * 0.05 || 1;
  return [low - room, high + room];
}

/** The format that gives all the ticks of an axis the same number of decimals. */
const alike = (ticks) => fixed(Math.max(0, ...ticks.map((tick) => exact(tick).split(".")[1]?.length ?? 0)));

function draw(width, { title, x, points, reference, whole, isReversed }) {
  const all = [...points, ...(reference?.points ?? [])];
  const [xs, ys] = [
    extent(
      all.map(([x]) => x),
      0.04,
    ),
    extent(
      all.map(([, y]) => y),
      0.12,
    ),
  ];
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, HEIGHT - MARGIN.bottom];
  const [start, end] = isReversed ? [right, left] : [left, right];
  const across = (value) => start + ((value - xs[0]) / (xs[1] - xs[0])) * (end - start);
  const up = (value) => bottom - ((value - ys[0]) / (ys[1] - ys[0])) * (bottom - top);
  const line = (series) => series.map(([x, y]) => `${across(x)},${up(y)}`).join(" ");
  const xTicks = ticks(...xs, width / 50).filter((tick) => !whole || Number.isInteger(tick));
  const yTicks = ticks(...ys, 6);
  return svg(
    "svg",
    { width, height: HEIGHT, role: "img", "aria-label": title },
    yTicks.map((tick) => [
      svg("line.grid", { x1: left, x2: right, y1: up(tick), y2: up(tick) }),
      svg("text", { x: left - 8, y: up(tick) + 4, "text-anchor": "end" }, alike(yTicks)(tick)),
    ]),
    xTicks.map((tick) =>
      svg("text", { x: across(tick), y: bottom + 17, "text-anchor": "middle" }, alike(xTicks)(tick)),
    ),
    svg("text", { x: (left + right) / 2, y: HEIGHT - 4, "text-anchor": "middle" }, x),
    reference && svg("polyline.reference", { points: line(reference.points) }),
    svg("polyline.series", { points: line(points) }),
    points.map(([x, y]) =>
      svg("circle", { cx: across(x), cy: up(y), r: points.length > 30 ? 2 : 3.5 }, svg("title", figure(y))),
    ),
  );
}

/**
 * `points` are [x, y], and `x` and `y` name the axes. A `reference` has a `label` and `points`.
 * `whole` x are integers, and with `isReversed` they fall from left to right.
 */
export function chart(options) {
  const { title, x, y, points, reference, whole } = options;
  const canvas = h("div.canvas");
  const observer = new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width) fill(canvas, draw(contentRect.width, options));
  });
  observer.observe(canvas);
  const id = title.replace(/\W/g, "-");
  return h(
    "figure.chart",
    h("ul.legend", h("li", h("i.key.series"), y), reference && h("li", h("i.key.reference"), reference.label)),
    canvas,
    h(
      "details",
      { id },
      h("summary", { id: `${id}-summary` }, "Show as a table"),
      table(
        title,
        [x, y],
        points.map(([x, y]) => [whole ? exact(x + 0) : figure(x), figure(y)]),
      ),
    ),
  );
}
