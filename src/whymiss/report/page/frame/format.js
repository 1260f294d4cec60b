// Figures as they are shown. All but sizes agree with the terminal's (whymiss/text.py).

export const UNKNOWN = "–";
export const known = (value) => value != null && !Number.isNaN(value);
const orUnknown =
  (show) =>
  (value, ...rest) =>
    known(value) ? show(value, ...rest) : UNKNOWN;
const digits = (value) => String(Number(value.toPrecision(3)));

function scaled(value, base, units) {
  let step = 0;
  for (; Math.abs(value) >= 999.5 && step < units.length - 1; step++) value /= base;
  return `${digits(value)} ${units[step]}`;
}

/** 12.3 M */
export const count = orUnknown((value) =>
  Math.abs(value) < 10_000 ? String(Math.round(value)) : scaled(value, 1000, ["", ..."kMGTPE"]),
);

/** 12,345,678 */
export const exact = orUnknown((value) => Math.round(value).toLocaleString("en-US"));

/** To three digits. */
export const number = orUnknown(digits);

export const bytes = orUnknown((value) =>
  value < 1024
    ? `${Math.round(value)} B`
    : scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]),
);

export const duration = orUnknown((seconds) => {
  if (seconds === 0 || seconds >= 999.5) return `${seconds.toFixed(0)} s`;
  return scaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]);
});

/** Null if it cannot be told. */
export const ratio = (part, whole) => (known(part) && whole ? part / whole : null);

/** Of a share from 0 to 1. Rounding never turns some into none, or nearly all into all. */
export const percent = orUnknown((share) => {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share >= 0.9995 && share < 1 - 1e-6) return ">99.9%";
  return `${(100 * share).toFixed(1)}%`;
});

export const address = orUnknown((value) => `0x${value.toString(16)}`);

export const plural = (value, one, many = `${one}s`) =>
  `${count(value)} ${value === 1 ? one : many}`;

/** A speed-up of the whole run: 1.4–1.7× */
export function gain(low, high) {
  if (!known(low) || !known(high)) return UNKNOWN;
  const ends = [low, high].map((end) => end.toFixed(high < 1.5 ? 2 : 1));
  return `${[...new Set(ends)].join("–")}×`;
}

/** As words that a shell would take back. */
export const shell = (words) =>
  words
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`))
    .join(" ");
