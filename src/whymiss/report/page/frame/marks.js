// The ways to draw a series. `x` and `y` are scales.

const MANY_DOTS = 2000;
const REACH = 12; // pixels from the pointer, within which a dot is described

export const MARKS = {
  /** See `dots`. */
  dots: (pen, series, x, y) => dots(pen, series, pixelsOf(series.x, x), pixelsOf(series.y, y), x, y),

  line(pen, series, x, y) {
    const points = series.x.map((each, n) => ({ x: x.pixel(each), y: y.pixel(series.y[n]) }));
    pen.line(points, series.colour, { width: 2, style: series.style });
  },

  /** y[n] holds from x[n] to x[n + 1]. One that is `stacked` is filled, above its `base`. */
  steps(pen, series, x, y) {
    const outline = (height) =>
      Array.from(series.y, (_, bin) => [bin, bin + 1].map((edge) => ({ x: x.pixel(series.x[edge]), y: y.pixel(height(bin)) }))).flat();
    if (!series.stacked) return pen.line(outline((bin) => series.y[bin]), series.colour, { width: series.width ?? 1.5 });
    const [top, bottom] = [outline((bin) => series.base[bin] + series.y[bin]), outline((bin) => series.base[bin])];
    pen.fill([...top, ...bottom.reverse()], series.colour);
  },

  /** z[lane][bin] is an index into `colours`, or null. Bins are equally wide. */
  cells(pen, { x: edges, z, colours }, x, y) {
    const picture = new OffscreenCanvas(edges.length - 1, z.length);
    const image = new ImageData(picture.width, picture.height);
    const [pixels, palette] = [new Uint32Array(image.data.buffer), colours.map((each) => packed(pen.colour(each)))];
    z.forEach((cells, lane) => cells.forEach((cell, bin) => (pixels[lane * picture.width + bin] = cell === null ? 0 : palette[cell])));
    picture.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
    const [left, top] = [x.pixel(edges[0]), y.pixel(0)];
    pen.context.imageSmoothingEnabled = false;
    pen.context.drawImage(picture, left, top, x.pixel(edges.at(-1)) - left, y.pixel(z.length) - top);
  },
};

export function pixelsOf(values, scale) {
  const pixels = new Float64Array(values.length);
  for (let n = 0; n < values.length; n++) pixels[n] = scale.pixel(values[n]);
  return pixels;
}

/**
 * Dots of one `colour`, or each with its `shades[n]` of `colours`; a diamond where `isDiamond[n]`.
 * They are kept between `from` and `to` of `across` and `up`.
 */
export function dots(pen, series, xs, ys, across, up) {
  const { size, shades, isDiamond } = series;
  const colours = (series.colours ?? [series.colour]).map((each) => pen.colour(each));
  if (series.isDense ?? xs.length > MANY_DOTS) return stamp(pen, series, xs, ys, colours.map(packed), across, up);
  const { context } = pen;
  Object.assign(context, { strokeStyle: pen.colour("var(--card)"), lineWidth: 0.5 });
  context.setLineDash([]);
  xs.forEach((x, n) => {
    context.beginPath();
    if (isDiamond?.[n]) for (const [dx, dy] of [[1, 0], [0, 1], [-1, 0], [0, -1]]) context.lineTo(x + 0.65 * size * dx, ys[n] + 0.65 * size * dy);
    else context.arc(x, ys[n], size / 2, 0, 2 * Math.PI);
    context.fillStyle = colours[shades?.[n] ?? 0];
    context.fill();
    if (shades) context.stroke();
  });
}

/** Sets the pixels itself, which is twenty times as fast as the canvas's shapes. */
function stamp({ context, density }, { size, shades, isDiamond }, xs, ys, palette, across, up) {
  const { width, height } = context.canvas;
  const image = context.getImageData(0, 0, width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const radius = (size * density) / 2;
  const disc = offsets(radius, width, Math.hypot);
  const diamond = offsets(1.2 * radius, width, (dx, dy) => Math.abs(dx) + Math.abs(dy));
  for (let n = 0; n < xs.length; n++) {
    if (!(xs[n] >= across.from && xs[n] <= across.to && ys[n] <= up.from && ys[n] >= up.to)) continue;
    const centre = Math.floor(ys[n] * density) * width + Math.floor(xs[n] * density);
    const shape = isDiamond?.[n] ? diamond : disc;
    const colour = palette[shades ? shades[n] : 0];
    for (let k = 0; k < shape.length; k++) pixels[centre + shape[k]] = colour;
  }
  context.putImageData(image, 0, 0);
}

function offsets(radius, width, distance) {
  const steps = Array.from({ length: 2 * Math.floor(radius) + 1 }, (_, n) => n - Math.floor(radius));
  return Int32Array.from(steps.flatMap((dy) => steps.filter((dx) => distance(dx, dy) <= radius).map((dx) => dy * width + dx)));
}

/** rgb(r, g, b) as a pixel of an ImageData. */
const packed = (colour) => new Uint32Array(Uint8Array.of(...colour.match(/[\d.]+/g).slice(0, 3), 255).buffer)[0];

/** The index and distance of the dot nearest to a pixel, if it is within reach. */
export function nearest(xs, ys, at) {
  let [index, least] = [-1, REACH ** 2];
  for (let n = 0; n < xs.length; n++) {
    const distance = (xs[n] - at.x) ** 2 + (ys[n] - at.y) ** 2;
    if (distance <= least) [index, least] = [n, distance];
  }
  return index < 0 ? null : { index, distance: least };
}
