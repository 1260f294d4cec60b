// Dots and lines in a box of three axes, which turns.

import { figure } from "frame/figure.js";
import { dots, nearest } from "frame/marks.js";
import { Scale } from "frame/scale.js";

const SIZES = [1.9, 1.2, 1]; // across, deep and high
const FIRST_VIEW = { turn: -0.5, tilt: 0.3 }; // radians
const TURN = 0.008; // for a pixel of dragging
const KEYS = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] };

let view = FIRST_VIEW;

/**
 * `axes` are three, as Scale takes them. A series has x, y and z, and as its `mark` "dots", "line"
 * or "sheet", which is a polygon. `decorate(pen, project)` draws on top.
 */
export function scene(page, name, { axes, series, height, label, decorate }) {
  const scales = axes.map((axis, n) => new Scale(axis, axis.range, -SIZES[n] / 2, SIZES[n] / 2));
  let drawn = [];
  let grabbed;

  function draw(pen, shown) {
    const flatten = projection(pen);
    const project = (...values) => flatten(scales.map((scale, n) => scale.pixel(values[n])));
    drawBox(pen, scales, flatten);
    drawn = [];
    for (const each of shown) {
      const points = Array.from(each.x, (x, n) => project(x, each.y[n], each.z[n]));
      if (each.mark === "sheet") pen.fill(points, each.colour, 0.2);
      if (each.mark === "line") pen.line(points, each.colour, { width: 2, style: each.style });
      if (each.mark !== "dots") continue;
      const [xs, ys] = ["x", "y"].map((axis) => points.map((point) => point[axis]));
      dots(pen, each, xs, ys, { from: 0, to: pen.width }, { from: pen.height, to: 0 });
      drawn.push({ each, xs, ys });
    }
    decorate?.(pen, project);
  }

  function look(from, [across, down] = [0, 0]) {
    view = { turn: from.turn + TURN * across, tilt: Math.min(Math.max(from.tilt + TURN * down, 0), Math.PI / 2) };
    element.lastChild.redraw();
    return true;
  }

  const on = {
    drag: (from, to) => look((grabbed ??= view), [to.x - from.x, to.y - from.y]),
    drop: () => (grabbed = null),
    reset: () => look(FIRST_VIEW),
    key: (key) => key in KEYS && look(view, KEYS[key]),
  };
  function describe(at) {
    for (const { each, xs, ys } of drawn) {
      const near = nearest(xs, ys, at);
      if (near) return each.describe(near.index);
    }
  }
  const element = figure(page, name, { series, height, label, draw, describe, on });
  return element;
}

/** From a point of the box to a pixel and its depth. It is parallel, so that slopes stay true. */
function projection({ width, height }) {
  const [cos, sin, cosTilt, sinTilt] = [view.turn, view.tilt].flatMap((angle) => [Math.cos(angle), Math.sin(angle)]);
  const floor = Math.hypot(SIZES[0], SIZES[1]);
  const zoom = Math.min((width - 260) / floor, (height - 50) / (SIZES[2] * cosTilt + floor * sinTilt));
  return ([x, y, z]) => {
    const depth = x * sin + y * cos;
    return { x: width / 2 + zoom * (x * cos - y * sin), y: height / 2 - 20 - zoom * (z * cosTilt + depth * sinTilt), depth };
  };
}

/** Grids on the floor and the two far walls, and ticks along near edges. */
function drawBox(pen, scales, flatten) {
  const towards = (n) => (flatten([0, 0, 0].with(n, 1)).depth > 0 ? 1 : -1);
  const far = [towards(0), towards(1), -1].map((sign, n) => (sign * SIZES[n]) / 2);
  const [side] = [far.with(0, -far[0]), far.with(1, -far[1])].sort((a, b) => flatten(a).x - flatten(b).x);
  scales.forEach((scale, n) => {
    const [one, other] = [0, 1, 2].filter((each) => each !== n);
    const rib = (place) => [far.with(one, -far[one]), far, far.with(other, -far[other])].map((corner) => flatten(corner.with(n, place)));
    const edge = n === 2 ? side : far.with(one, -far[one]);
    const beside = (place, gap) => {
      const at = flatten(edge.with(n, place));
      const inner = n === 2 ? { x: at.x + 1, y: at.y } : flatten(far.with(n, place));
      const length = Math.hypot(at.x - inner.x, at.y - inner.y) || 1;
      return { x: at.x + (gap * (at.x - inner.x)) / length, y: at.y + (gap * (at.y - inner.y)) / length };
    };
    for (const end of [scale.from, scale.to]) pen.line(rib(end), "var(--faint)");
    for (const [value, text] of scale.ticks(0.2)) {
      pen.line(rib(scale.pixel(value)), "var(--line)");
      pen.text(text, beside(scale.pixel(value), 22));
    }
    const [from, to] = [beside(scale.from, 0), beside(scale.to, 0)];
    const angle = n === 2 ? -Math.PI / 2 : Math.atan((to.y - from.y) / (to.x - from.x));
    const [middle, outwards] = [beside(0, 22), Math.sign(Math.cos(angle) * (n === 2 ? -1 : 1))];
    pen.text(scale.axis.title, { x: middle.x - 28 * outwards * Math.sin(angle), y: middle.y + 28 * outwards * Math.cos(angle) }, { angle });
  });
}
