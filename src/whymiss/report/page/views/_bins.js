// Equal bins of time, over which each interval is spread evenly.

export const BINS = 400;

/** It keeps a list of pieces: the `row` of an interval, a `bin`, and the interval's `share` in it. */
export class Bins {
  constructor(intervals, end) {
    this.width = end / BINS;
    const [from, to] = ["started", "ended"].map((name) => intervals.column(name).map((time) => time / this.width));
    const firsts = from.map((start) => Math.min(Math.floor(start), BINS - 1));
    const counts = firsts.map((first, row) => Math.max(Math.min(Math.ceil(to[row]), BINS) - first, 1));
    const length = counts.reduce((sum, count) => sum + count, 0);
    const [rows, bins, shares] = [new Uint32Array(length), new Uint16Array(length), new Float64Array(length)];
    for (let row = 0, piece = 0; row < counts.length; row++) {
      for (let bin = firsts[row]; bin < firsts[row] + counts[row]; bin++, piece++) {
        rows[piece] = row;
        bins[piece] = bin;
        shares[piece] = counts[row] > 1 ? (Math.min(to[row], bin + 1) - Math.max(from[row], bin)) / (to[row] - from[row]) : 1;
      }
    }
    Object.assign(this, { rows, bins, shares });
  }

  /** Of an amount for each interval. With each interval's group, it is BINS sums for each group. */
  sum(amounts, groups = null, groupCount = 1) {
    const { rows, bins, shares } = this;
    const sums = new Float64Array(BINS * groupCount);
    for (let piece = 0; piece < rows.length; piece++) {
      const row = rows[piece];
      sums[(groups ? BINS * groups[row] : 0) + bins[piece]] += shares[piece] * amounts[row];
    }
    return sums;
  }

  perSecond(...parts) {
    return this.sum(...parts).map((sum) => sum / this.width);
  }
}
