// Series of marks on two axes, which zoom. For data too dense for `chart` to draw at once.

import { h } from "frame/dom.js";
import { figure } from "frame/figure.js";
import { MARKS, nearest, pixelsOf } from "frame/marks.js";
import { Scale } from "frame/scale.js";

const MARGIN = { top: 7, right: 16, left: 64, bottom: 42 };
const LEAST_SPAN = 1e-9; // of the values, below which ticks could not be told apart
// Where the ends of the axes go, as shares of their lengths.
const KEYS = {
  "+": { x: [0.25, 0.75], y: [0.25, 0.75] },
  "-": { x: [-0.5, 1.5], y: [-0.5, 1.5] },
  ArrowLeft: { x: [-0.25, 0.75] },
  ArrowRight: { x: [0.25, 1.25] },
  ArrowUp: { y: [0.25, 1.25] },
  ArrowDown: { y: [-0.25, 0.75] },
};

const zooms = new Map(); // kept, so that new data leaves them as they are

/**
 * `x` and `y` are axes as Scale takes them, with a `title`. Without a `range`, y fits the steps in
 * view; without a title, x has no ticks. A series has a `mark` of MARKS and perhaps a `name` for
 * the legend; `describe(n)` gives a dot's or step's tooltip. Plots of one `group` zoom together.
 * `decorate(pen, x, y)` draws on top, and `onClick` gets { x, y }.
 */
export function plot(page, name, { x, y, series, height, label, group = name, margin, decorate, onClick }) {
  const zoomKey = JSON.stringify([page.optionKey(group), page.selection, page.scope.machine, page.scope.isOther, x.unit ?? x.title, y.zooms && y.title]);
  const box = h("div", { class: "box", hidden: true });
  const reset = h("button", { class: "reset", onclick: () => zoomTo(null) }, "Zoom out");
  let scales;
  let shown;

  function draw(pen, chosen) {
    const zoom = zooms.get(zoomKey);
    const { top, right, left, bottom } = { ...MARGIN, ...(x.title ? {} : { bottom: MARGIN.top }), ...margin };
    const across = new Scale(x, zoom?.x ?? x.range, left, pen.width - right);
    shown = stack(chosen);
    const up = new Scale(y, zoom?.y ?? y.range ?? [0, tallest(shown, across)], pen.height - bottom, top);
    scales = { x: across, y: up };
    reset.hidden = !zoom || !x.title;
    drawAxes(pen, across, up);
    pen.context.save();
    pen.context.beginPath();
    pen.context.rect(left, top, across.to - left, up.from - top);
    pen.context.clip();
    for (const each of shown) MARKS[each.mark](pen, each, across, up);
    drawLanes(pen, across, up);
    pen.context.restore();
    decorate?.(pen, across, up);
  }

  /** `pixels` has the new ends of either axis; null shows all. */
  function zoomTo(pixels) {
    const range = (axis) => narrowed(scales[axis], pixels[axis]);
    if (pixels) zooms.set(zoomKey, { x: range("x"), y: y.zooms ? range("y") : null });
    else zooms.delete(zoomKey);
    for (const other of document.querySelectorAll(".figure .area")) if (other.zoomKey === zoomKey) other.redraw();
  }

  const dragged = (from, to) => ({
    x: [Math.min(from.x, to.x), Math.max(from.x, to.x)],
    y: y.zooms && Math.abs(to.y - from.y) > MARGIN.top ? [Math.max(from.y, to.y), Math.min(from.y, to.y)] : [scales.y.from, scales.y.to],
  });
  const on = {
    drag(from, to) {
      const { x: [left, right], y: [bottom, top] } = dragged(from, to);
      Object.assign(box.style, { left: `${left}px`, top: `${top}px`, width: `${right - left}px`, height: `${bottom - top}px` });
      box.hidden = false;
    },
    drop(from, to) {
      box.hidden = true;
      zoomTo(dragged(from, to));
    },
    click: (at) => isInside(at, scales) && onClick?.({ x: scales.x.value(at.x), y: scales.y.value(at.y) }),
    reset: () => zoomTo(null),
    key(key) {
      const ends = (axis) => KEYS[key][axis]?.map((share) => scales[axis].from + share * (scales[axis].to - scales[axis].from));
      if (key in KEYS) zoomTo({ x: ends("x"), y: ends("y") });
      return key in KEYS;
    },
  };
  const describe = (at) => isInside(at, scales) && tooltip(shown, at, scales);
  const element = figure(page, name, { series, height, label, draw, describe, on });
  Object.assign(element.lastChild, { zoomKey, ranges: () => [scales.x, scales.y].map(({ low, high }) => [low, high]) }).append(box, reset);
  return element;
}

const isInside = (at, { x, y }) => at.x >= x.from && at.x < x.to && at.y < y.from && at.y > y.to;

/** The range between two pixels, within the whole; the present one if that would be next to none. */
function narrowed(scale, pixels) {
  const [least, most] = scale.axis.range;
  const [low, high] = (pixels ?? []).map((pixel) => Math.min(Math.max(scale.value(pixel), least), most));
  return high - low > LEAST_SPAN * Math.abs(high) ? [low, high] : [scale.low, scale.high];
}

/** Gives each stacked series the sum of those before it as its base. */
function stack(series) {
  let sums;
  return series.map((each) => {
    if (!each.stacked) return each;
    const base = sums ?? new Float64Array(each.y.length);
    sums = base.map((sum, bin) => sum + each.y[bin]);
    return { ...each, base };
  });
}

function tallest(series, across) {
  let most = 0;
  for (const { x, y, base } of series) {
    y.forEach((value, bin) => {
      const top = value + (base?.[bin] ?? 0);
      if (top > most && x[bin + 1] > across.low && x[bin] < across.high) most = top;
    });
  }
  return 1.05 * most || 1;
}

const crisp = (pixel) => Math.floor(pixel) + 0.5;
const upright = (pixel, y) => [y.from, y.to].map((end) => ({ x: crisp(pixel), y: end }));
const level = (pixel, x) => [x.from, x.to].map((end) => ({ x: end, y: crisp(pixel) }));

function drawAxes(pen, x, y) {
  const room = x.axis.names && Math.abs(x.slope) - 4;
  for (const [value, text] of x.ticks(room ? 20 : 80)) {
    if (!room) pen.line(upright(x.pixel(value), y), "var(--line)");
    if (x.axis.title) pen.text(fitted(pen, text, room ?? Infinity), { x: x.pixel(value), y: y.from + 12 });
  }
  for (const [value, text] of y.ticks(y.axis.names ? 13 : 40)) {
    if (!y.axis.names) pen.line(level(y.pixel(value), x), "var(--line)");
    pen.text(fitted(pen, text, x.from - (y.axis.title ? 22 : 6)), { x: x.from - 6, y: y.pixel(value) }, { align: "right" });
  }
  pen.line(level(y.from, x), "var(--faint)");
  if (x.axis.title) pen.text(x.axis.title, { x: (x.from + x.to) / 2, y: y.from + 32 });
  if (y.axis.title) pen.text(y.axis.title, { x: 8, y: (y.from + y.to) / 2 }, { angle: -Math.PI / 2 });
}

/** The borders between lanes, if those are wide enough. */
function drawLanes(pen, x, y) {
  for (const [scale, border] of [[x, (pixel) => upright(pixel, y)], [y, (pixel) => level(pixel, x)]]) {
    if (!scale.axis.names || Math.abs(scale.slope) < 6) continue;
    for (let lane = 1; lane < scale.axis.names.length; lane++) pen.line(border(scale.pixel(lane)), scale.axis.border ?? "var(--faint)");
  }
}

/** With its start left out if need be, since the names of fields differ at their ends. */
function fitted(pen, text, room) {
  let fit = text;
  for (let kept = Math.min(text.length - 1, 40); kept > 0 && pen.measure(fit) > room; kept--) fit = `…${text.slice(-kept)}`;
  return fit;
}

/** Of the nearest dot, or else of all the steps and cells at the pointer. */
function tooltip(series, at, { x, y }) {
  const described = series.filter((each) => each.describe);
  const near = described
    .filter((each) => each.mark === "dots")
    .map((each) => ({ each, ...nearest(pixelsOf(each.x, x), pixelsOf(each.y, y), at) }))
    .filter(({ index }) => index != null)
    .sort((a, b) => a.distance - b.distance)[0];
  if (near) return near.each.describe(near.index);
  const [across, lane] = [x.value(at.x), Math.floor(y.value(at.y))];
  const lines = described
    .filter((each) => each.mark !== "dots")
    .map((each) => [each, each.x.findIndex((edge) => edge > across) - 1])
    .map(([each, bin]) => bin >= 0 && each.describe(bin, lane));
  return [x.axis.names?.[Math.floor(across)], ...lines].filter(Boolean).join("\n");
}
