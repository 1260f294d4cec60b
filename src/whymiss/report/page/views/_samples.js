// Levels and addresses of sampled accesses, as axes and colours.

import { choice, LEVELS } from "whymiss";
import { byteUnit, extent } from "views/_time.js";

const BEYOND_CACHES = new Map([
  ["other core", LEVELS[3]],
  ["other cache", LEVELS[3]],
  ["beyond L3", LEVELS[4]],
  ["DRAM", LEVELS[4]],
  ["remote DRAM", LEVELS[5]],
  ["non-temporal", "var(--series-2)"],
]);
const BETWEEN_CACHES = new Map([["fill buffer", 1.5], ["beyond L1", 1.7], ["beyond L2", 2.5]]);
const MOST_LANES = 8;
/** The room for a variable has this many parts, of which the first and last stay empty. */
export const LANE_PARTS = 12;
const LEAST_SHARE = 0.001; // of memory time, for a lane
const SMALL_BLOCK = 4096;

/** 1 for L1, and so on outwards. */
export const depth = (level) =>
  Number(/^L(\d)$/.exec(level)?.[1] ?? BETWEEN_CACHES.get(level) ?? (BEYOND_CACHES.has(level) ? 10 + [...BEYOND_CACHES.keys()].indexOf(level) : 99));

export const levelColour = (level) =>
  BEYOND_CACHES.get(level) ?? (BETWEEN_CACHES.has(level) ? "var(--series-2)" : depth(level) < 10 ? LEVELS[Math.min(depth(level), 3) - 1] : "var(--accent)");

/** Pairs of a level and the indexes of its samples, the nearest level first. */
export const byLevel = (samples) => samples.indexesBy("level").sort(([a], [b]) => depth(a) - depth(b));

/**
 * Puts samples on an axis: the offsets of the selected variable, or else a lane for each of the
 * costliest. Gives each sample's position (NaN for none), their `end`, and the `axis`.
 */
export function addressAxis(page, samples, { isUpright = false } = {}) {
  return page.selection.variable == null ? inLanes(samples, isUpright) : inOneVariable(page, samples);
}

function inOneVariable(page, samples) {
  const options = [["block", "its block"], ["lowest", "the lowest address"]];
  const origin = choice(page, "origin", "Offset from", options, naturalOrigin(samples));
  const bytes = offsets(samples, origin.value);
  const size = Math.max(extent(bytes)[1], 0) + 1;
  const unit = byteUnit(size);
  const text = `offset from ${origin.value === "block" ? "the start of the block" : "the lowest address"} (${unit.name})`;
  const positions = bytes.map((each) => each / unit.size);
  return { positions, end: size / unit.size, unit, control: origin, axis: { title: text, range: [0, size / unit.size] } };
}

function inLanes(samples, isUpright) {
  const [weights, latencies] = [samples.column("weight"), samples.column("latency")];
  const cost = (indexes) => indexes.reduce((sum, index) => sum + weights[index] * (latencies[index] || 1), 0);
  const all = samples.indexesBy("variable").map(([name, indexes]) => ({ name, indexes, cost: cost(indexes) }));
  const least = LEAST_SHARE * all.reduce((sum, each) => sum + each.cost, 0);
  const lanes = all.filter((each) => each.name != null && each.cost >= least).sort((a, b) => b.cost - a.cost).slice(0, MOST_LANES);
  if (isUpright) lanes.reverse(); // the costliest on top

  const positions = new Float64Array(samples.length).fill(NaN);
  lanes.forEach(({ indexes }, lane) => {
    const own = samples.take(indexes);
    const bytes = offsets(own, naturalOrigin(own));
    const size = extent(bytes)[1] + 1;
    indexes.forEach((index, n) => (positions[index] = lane + (1 + ((LANE_PARTS - 2) * (bytes[n] + 0.5)) / size) / LANE_PARTS));
  });
  const names = lanes.map(({ name }) => name);
  const axis = { title: "address, within each variable", names, range: [0, names.length] };
  return { positions, end: names.length, names, axis };
}

/** Where a list's nodes lie says more than which of their fields was used. */
function naturalOrigin(samples) {
  const inBlock = samples.column("block_offset");
  const [[low, high], [, furthest]] = [extent(samples.column("address")), extent(inBlock)];
  const isScattered = furthest < SMALL_BLOCK && high - low > 2 * SMALL_BLOCK;
  return isScattered || !inBlock.every(Number.isFinite) ? "lowest" : "block";
}

function offsets(samples, origin) {
  if (origin === "block") return samples.column("block_offset");
  const addresses = samples.column("address");
  const [lowest] = extent(addresses);
  return addresses.map((address) => address - lowest);
}
