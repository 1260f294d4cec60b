// From an axis's values to pixels and back, and its ticks.

import { count } from "frame/format.js";

/** An axis has a `range`, and may be `log`arithmetic or have `names` for lanes that are 1 wide. */
export class Scale {
  constructor(axis, [low, high], from, to) {
    Object.assign(this, { axis, low, high, from, to });
    this.origin = this.#straight(low);
    this.slope = (to - from) / (this.#straight(high) - this.origin || 1);
  }

  pixel(value) {
    return this.from + (this.#straight(value) - this.origin) * this.slope;
  }

  value(pixel) {
    const straight = this.origin + (pixel - this.from) / this.slope;
    return this.axis.log ? 10 ** straight : straight;
  }

  /** Pairs of a value and its text, about `spacing` pixels apart or more. */
  ticks(spacing) {
    const [low, high] = [this.low, this.high].sort((a, b) => a - b);
    const most = Math.max(Math.abs(this.to - this.from) / spacing, 2);
    const { names, log, isCount } = this.axis;
    if (names) {
      const step = Math.ceil((high - low) / most);
      const lanes = names.map((name, lane) => [lane + 0.5, name]);
      return lanes.filter(([middle], lane) => middle > low && middle < high && lane % step === 0);
    }
    const values = log && high > 5 * low ? decades(low, high, most) : evenSteps(low, high, most);
    const text = (value) => (isCount && value >= 10_000 ? count(value) : String(value));
    return values.map((value) => Number(value.toPrecision(12))).map((value) => [value, text(value)]);
  }

  #straight(value) {
    return this.axis.log ? Math.log10(value) : value;
  }
}

function evenSteps(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((times) => (high - low) / (times * power) <= most * 1.2);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

function decades(low, high, most) {
  const [first, last] = [low, high].map((end) => Math.floor(Math.log10(end)));
  const times = 3 * Math.log10(high / low) <= most ? [1, 2, 5] : [1];
  const powers = Array.from({ length: last - first + 1 }, (_, n) => 10 ** (first + n));
  return powers.flatMap((power) => times.map((each) => each * power)).filter((value) => value >= low && value <= high);
}
