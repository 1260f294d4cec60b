// What the views of time share.

import { noData } from "whymiss";

export const noHistory = (page, what) =>
  noData(`This profile has no ${what}: it was written before whymiss kept any, or nothing ran.`, page.rerun());

export const nothingChosen = (what) => noData(`No ${what} matches the selection.`);

/** The least and the greatest, of more values than Math.max takes. NaNs are passed over. */
export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (let n = 0; n < values.length; n++) {
    const value = values[n];
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return [low, high];
}

const unitFor = (units) => (most) => units.findLast(({ size }) => most >= 2 * size) ?? units[0];
const powers = (first, base, names) => names.map((name, n) => ({ name, size: first * base ** n }));

/** The { name, size } of a unit in which an axis up to some value reads well. */
export const timeUnit = unitFor(powers(1e-9, 1000, ["ns", "µs", "ms", "s"]));
export const byteUnit = unitFor(powers(1, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]));

export const timeTitle = (unit, page) => `${page.scope.sampler ? "time" : "simulated time"} (${unit.name})`;

export const HOW_TO_ZOOM = "Drag or press + to zoom, and double-click to go back.";
