// A canvas with a legend and a tooltip. Plotly needs several tenths of a second for what the views
// of time show, so `plot` and `scene` draw on this.

import { h } from "frame/dom.js";
import { resolve } from "frame/theme.js";

const LEAST_DRAG = 5; // pixels

/**
 * `draw(pen, shown)` gets the series that are not switched off in the legend, and `describe(at)`
 * gives the tooltip for a pixel. `on` may have drag(from, to), drop(from, to), click(at), reset()
 * and key(name), which is true if it used the key.
 */
export function figure(page, name, { series, height, label, draw, describe, on }) {
  const canvas = h("canvas", { tabindex: 0, role: "img", "aria-label": label, "data-key": name });
  const tip = h("div", { class: "tip", hidden: true });
  const area = h("div", { class: "area", style: { height: `${height}px` } }, canvas, tip);
  const hidden = new Set();
  let pen;
  const redraw = () => {
    if (!area.clientWidth) return;
    pen = new Pen(canvas, area.clientWidth, height, pen?.colours);
    draw(pen, series.filter((each) => !hidden.has(each)));
  };
  const toggle = (each, button) => {
    if (!hidden.delete(each)) hidden.add(each);
    button.ariaPressed = !hidden.has(each);
    redraw();
  };
  listen(canvas, on, (at) => showTip(tip, at, at && pen && describe(at), pen));
  page.whenShown.push(() => {
    redraw();
    new ResizeObserver(() => area.clientWidth !== pen?.width && redraw()).observe(area);
  });
  Object.assign(area, { data: series, redraw });
  return h("figure", { class: "figure", "data-chart": name }, switches(series, toggle), area);
}

function switches(series, toggle) {
  const entry = (each) =>
    h(
      "button",
      { "aria-pressed": true, title: "Hide or show", onclick: (event) => toggle(each, event.currentTarget) },
      h("i", { class: each.style, style: { color: each.colour } }),
      each.name,
    );
  const named = series.filter((each) => each.name);
  return named.length > 0 && h("figcaption", named.map(entry));
}

function listen(canvas, on, hover) {
  const at = (event) => ({ x: event.offsetX, y: event.offsetY });
  let from;
  let isDragging = false;
  canvas.onpointerdown = (event) => {
    if (event.button) return;
    [from, isDragging] = [at(event), false];
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const to = at(event);
    isDragging = from && (isDragging || Math.hypot(to.x - from.x, to.y - from.y) >= LEAST_DRAG);
    hover(isDragging ? null : to);
    if (isDragging) on.drag(from, to);
  };
  canvas.onpointerup = (event) => {
    if (isDragging) on.drop(from, at(event));
    else if (from) on.click?.(from);
    from = null;
  };
  canvas.onpointercancel = () => (from = null);
  canvas.onpointerleave = () => hover(null);
  canvas.ondblclick = on.reset;
  canvas.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "0") on.reset();
    else if (on.key(event.key)) event.preventDefault();
  };
}

function showTip(tip, at, text, pen) {
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const shift = (isPastMiddle) => (isPastMiddle ? "calc(-100% - 12px)" : "12px");
  const translate = `${shift(at.x > pen.width / 2)} ${shift(at.y > pen.height / 2)}`;
  Object.assign(tip.style, { left: `${at.x}px`, top: `${at.y}px`, translate });
}

/** Clears a canvas and draws on it, in CSS's pixels and colours. Points are { x, y }. */
class Pen {
  constructor(canvas, width, height, colours = new Map()) {
    Object.assign(this, { width, height, colours, density: devicePixelRatio });
    [canvas.width, canvas.height] = [width, height].map((size) => Math.round(size * this.density));
    // The option keeps it off the GPU, which takes long to start and which a login node lacks.
    this.context = canvas.getContext("2d", { willReadFrequently: true });
    this.context.scale(this.density, this.density);
    this.context.font = "12px system-ui, sans-serif";
  }

  /** As rgb(r, g, b). */
  colour(name) {
    if (!name.startsWith("var(")) return name;
    if (!this.colours.has(name)) this.colours.set(name, resolve(name));
    return this.colours.get(name);
  }

  line(points, colour, { width = 1, style } = {}) {
    const { context } = this;
    Object.assign(context, { strokeStyle: this.colour(colour), lineWidth: width });
    context.setLineDash(style === "dashed" ? [7, 5] : []);
    context.stroke(pathThrough(points));
  }

  fill(points, colour, opacity = 1) {
    Object.assign(this.context, { fillStyle: this.colour(colour), globalAlpha: opacity });
    this.context.fill(pathThrough(points));
    this.context.globalAlpha = 1;
  }

  /** With `halo`, it can be read over marks. */
  text(text, { x, y }, { align = "center", colour = "var(--text)", angle = 0, halo = false } = {}) {
    const { context } = this;
    context.save();
    context.translate(x, y);
    context.rotate(angle);
    context.setLineDash([]);
    Object.assign(context, { textAlign: align, textBaseline: "middle", lineJoin: "round", lineWidth: 5 });
    Object.assign(context, { fillStyle: this.colour(colour), strokeStyle: this.colour("var(--card)") });
    if (halo) context.strokeText(text, 0, 0);
    context.fillText(text, 0, 0);
    context.restore();
  }

  measure(text) {
    return this.context.measureText(text).width;
  }
}

/** It has a gap wherever a point is unknown. */
function pathThrough(points) {
  const path = new Path2D();
  let isDown = false;
  for (const { x, y } of points) {
    if (isDown) path.lineTo(x, y);
    else path.moveTo(x, y);
    isDown = Number.isFinite(x + y);
  }
  return path;
}
