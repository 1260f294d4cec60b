// The tables that report/page/packing.py packed, and queries over them.

const ARRAYS = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};

export async function inflate(base64) {
  const stream = new Blob([fromBase64(base64)]).stream();
  const inflated = stream.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(inflated).arrayBuffer());
}

function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

export async function unpack({ length, bytes: text }) {
  const bytes = await inflate(text);
  let at = bytes.indexOf(0);
  const headers = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at++)));
  const columns = new Map();
  for (const { name, type, values } of headers) {
    const size = length * ARRAYS[type].BYTES_PER_ELEMENT;
    columns.set(name, new Column(ARRAYS[type], bytes.subarray(at, (at += size)), values));
  }
  const everyRow = new Uint32Array(length);
  for (let row = 0; row < length; row++) everyRow[row] = row;
  return new Table(columns, everyRow);
}

/** Numbers, with NaN for NULL; or indexes into `values`. */
class Column {
  #type;
  #planes;
  #numbers;

  constructor(type, planes, values) {
    [this.#type, this.#planes, this.values] = [type, planes, values];
  }

  get numbers() {
    return (this.#numbers ??= new this.#type(
      interleave(this.#planes, this.#type.BYTES_PER_ELEMENT),
    ));
  }

  at(row) {
    const number = this.numbers[row];
    if (this.values) return this.values[number];
    return Number.isNaN(number) ? null : number;
  }
}

function interleave(planes, width) {
  const bytes = new Uint8Array(planes.length);
  for (let plane = 0, from = 0; plane < width; plane++) {
    for (let to = plane; to < bytes.length; to += width) bytes[to] = planes[from++];
  }
  return bytes.buffer;
}

/** Some rows of a table. A column that it lacks reads as null. */
export class Table {
  #columns;
  #rows;

  constructor(columns = new Map(), rows = new Uint32Array()) {
    [this.#columns, this.#rows] = [columns, rows];
  }

  get length() {
    return this.#rows.length;
  }

  get names() {
    return [...this.#columns.keys()];
  }

  has(name) {
    return this.#columns.has(name);
  }

  /** An array of values; for numbers, a Float64Array with NaN for NULL. */
  column(name) {
    const [column, rows] = [this.#columns.get(name), this.#rows];
    if (!column) return new Array(rows.length).fill(null);
    const { numbers, values } = column;
    const picked = values ? new Array(rows.length) : new Float64Array(rows.length);
    if (values) for (let i = 0; i < rows.length; i++) picked[i] = values[numbers[rows[i]]];
    else for (let i = 0; i < rows.length; i++) picked[i] = numbers[rows[i]];
    return picked;
  }

  /** Does now what the first use of each column would. */
  decode() {
    for (const column of this.#columns.values()) column.numbers;
  }

  /** The rows at some indexes. */
  take(indexes) {
    const [rows, taken] = [this.#rows, new Uint32Array(indexes.length)];
    for (let i = 0; i < indexes.length; i++) taken[i] = rows[indexes[i]];
    return new Table(this.#columns, taken);
  }

  /** An object for each combination of `keys`, and the number of each row's. */
  groups(keys) {
    const { groups, firsts } = this.#number(keys);
    return { numbers: groups, values: firsts.map((row) => this.#object(row, keys)) };
  }

  /** Pairs of a value and the indexes of the rows that have it. */
  indexesBy(name) {
    const { numbers, values } = this.groups([name]);
    const indexes = values.map(() => []);
    for (let i = 0; i < numbers.length; i++) indexes[numbers[i]].push(i);
    return values.map((value, group) => [value[name], indexes[group]]);
  }

  /** As objects, which is for thousands of rows and not for millions. */
  rows(limit = this.length) {
    const { names } = this;
    return Array.from(this.#rows.subarray(0, limit), (row) => this.#object(row, names));
  }

  row(index) {
    return this.#object(this.#rows[index], this.names);
  }

  /** The rows that equal all of { column: value }. */
  where(values) {
    return Object.entries(values).reduce(
      (table, [name, wanted]) => table.filter(name, (value) => value === wanted),
      this,
    );
  }

  filter(name, test) {
    const [column, rows] = [this.#columns.get(name), this.#rows];
    if (!column) return test(null) ? this : new Table(this.#columns);
    const [numbers, passes] = [column.numbers, column.values?.map((value) => test(value))];
    const kept = new Uint32Array(rows.length);
    let length = 0;
    for (let i = 0; i < rows.length; i++) {
      const number = numbers[rows[i]];
      if (passes ? passes[number] : test(Number.isNaN(number) ? null : number))
        kept[length++] = rows[i];
    }
    return new Table(this.#columns, kept.subarray(0, length));
  }

  /** An object for each combination of `keys`, with the sums of columns. As in SQL, NULLs sum to null. */
  groupBy(keys, sums = []) {
    const rows = this.#rows;
    const { groups, firsts } = this.#number(keys);
    const result = firsts.map((row) => this.#object(row, keys));
    for (const name of sums) {
      const totals = addUp(this.#columns.get(name)?.numbers, rows, groups, firsts.length);
      result.forEach(
        (row, group) => (row[name] = Number.isNaN(totals[group]) ? null : totals[group]),
      );
    }
    return result;
  }

  sum(name) {
    return this.groupBy([], [name])[0]?.[name] ?? null;
  }

  /** In order, and without null. */
  distinct(name) {
    const values = this.groupBy([name]).map((row) => row[name]);
    return values.filter((value) => value != null).sort(compare);
  }

  #object(row, names) {
    const object = {};
    for (const name of names) object[name] = this.#columns.get(name)?.at(row) ?? null;
    return object;
  }

  /** Each row's group, and each group's first row. */
  #number(keys) {
    const rows = this.#rows;
    const groups = new Uint32Array(rows.length);
    let firsts = rows.length ? [rows[0]] : [];
    for (const key of keys.filter((key) => this.has(key))) {
      const numbers = this.#columns.get(key).numbers;
      const parts = firsts.map(() => new Map());
      firsts = [];
      for (let i = 0; i < rows.length; i++) {
        const part = parts[groups[i]];
        const value = numbers[rows[i]];
        let group = part.get(value);
        if (group === undefined) part.set(value, (group = firsts.push(rows[i]) - 1));
        groups[i] = group;
      }
    }
    return { groups, firsts };
  }
}

function addUp(numbers, rows, groups, length) {
  const totals = new Float64Array(length).fill(NaN);
  for (let i = 0; numbers && i < rows.length; i++) {
    const value = numbers[rows[i]];
    if (!Number.isNaN(value)) totals[groups[i]] = (totals[groups[i]] || 0) + value;
  }
  return totals;
}

const collator = new Intl.Collator("en", { numeric: true });

export const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
