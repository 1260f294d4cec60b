import { card, dataTable, format, h, legend, menu, noData, note, stats } from "whymiss";
import { accesses, breakdown, costColumns, measures } from "views/_costs.js";

const { bytes, count, percent, ratio } = format;
const HOT = 0.15; // of the accesses to the most used field
const CONTENDED = 0.01; // of a field's accesses miss because another thread wrote to the line
const FEW_MISSES = 100;
const LEAST_LINES = 2; // of an array, to show an element beside its neighbours
const MOST_LINES = 48;
const LONGEST_MENU = 100; // cheaper structs are reached by selecting their variable
const NARROWEST_LABEL = 3; // bytes
const uses = (row) => row.samples ?? accesses(row);
const STATES = {
  contended: "contended between threads",
  hot: "hot",
  cold: "seldom used",
  unused: "unused",
  padding: "padding",
};

export default {
  title: "Struct layout",
  group: "Code and data",
  order: 50,
  async render(page) {
    const layouts = await page.whole("layouts");
    if (!layouts.length) {
      return noData(
        "No variable in this profile is known to be a struct. Layouts need a program that was built with -g, and a new run:",
        page.rerun(),
      );
    }
    const wanted = page.chosen("variable");
    const struct = layouts.where({ variable: wanted }).rows(1)[0] ?? layouts.rows(1)[0];
    const costs = (await page.table("costs", { except: ["variable"] })).where({
      variable: struct.variable,
    });
    const { fields, untied } = measured(struct, costs);
    const line = page.scope.description.caches?.[0].line ?? 64;
    const names = new Set([...layouts.column("variable").slice(0, LONGEST_MENU), struct.variable]);
    const picker = menu("struct", names.entries(), struct.variable, (variable) =>
      page.select({ variable }),
    );
    const share = (...states) =>
      percent(
        ratio(covered(fields.filter(({ state }) => states.includes(state))), struct.element_size),
      );
    return [
      wanted != null &&
        wanted !== struct.variable &&
        note(
          `${wanted} is not known to be a struct, so this is the costliest variable that is one.`,
        ),
      page.scope.sampler &&
        note("A field that is drawn as unused had no sample, and may still be used."),
      page.scope.hasChanges &&
        note("This is the layout in the source, before the what-if changes."),
      card(
        { title: `${struct.variable}: ${struct.type}`, controls: [picker] },
        stats(
          [
            "Element",
            bytes(struct.element_size),
            `${format.number(struct.element_size / line)} lines of ${line} B`,
          ],
          ["Hot", share("hot", "contended"), "of its bytes"],
          [page.scope.sampler ? "Not sampled" : "Unused", share("unused"), "of its bytes"],
          [
            "Padding",
            percent(ratio(struct.element_size - covered(fields), struct.element_size)),
            "of its bytes",
          ],
        ),
        diagram(struct, fields, line),
        legend(Object.entries(STATES).map(([state, label]) => [`var(--${state})`, label])),
        h(
          "p",
          { class: "about" },
          struct.address == null
            ? "Its address is not known, so it is drawn from the start of a line."
            : `Drawn as its first block lay, at ${format.address(struct.address)}.`,
          untied > 0 &&
            ` ${percent(untied)} of its accesses, such as those of memset, span many fields and are counted for none.`,
        ),
      ),
      card("Fields", fieldTable(page, fields, costs)),
    ];
  },
};

/** An access that spans fields, as in "x+y", or a whole inner struct, is divided evenly among them. */
function measured(struct, costs) {
  const names = measures(costs);
  const fields = struct.fields.map((field) => ({
    ...field,
    ...Object.fromEntries(names.map((name) => [name, 0])),
  }));
  const holds = (outer, inner) =>
    inner.startsWith(outer) && /^($|[.%[(])/.test(inner.slice(outer.length));
  let [all, untied] = [0, 0];
  for (const row of breakdown(costs, ["field"])) {
    const named = row.field?.split("+") ?? [];
    const touched = fields.filter(({ field }) =>
      named.some((name) => holds(field, name) || holds(name, field)),
    );
    for (const field of touched)
      for (const name of names) field[name] += row[name] / touched.length;
    all += uses(row);
    if (!touched.length) untied += uses(row);
  }
  const most = Math.max(...fields.map(uses));
  for (const field of fields) field.state = stateOf(field, most);
  return { fields, untied: ratio(untied, all) };
}

function stateOf(field, most) {
  if (!uses(field)) return "unused";
  const shared = field.false_sharing_misses + field.true_sharing_misses;
  if (shared >= Math.max(FEW_MISSES, CONTENDED * accesses(field))) return "contended";
  return uses(field) >= HOT * most ? "hot" : "cold";
}

/** The bytes that some fields take. Those of a union overlap. */
function covered(fields) {
  let [total, reach] = [0, 0];
  for (const { start, size } of fields) {
    total += Math.max(0, start + size - Math.max(start, reach));
    reach = Math.max(reach, start + size);
  }
  return total;
}

/** A row for each cache line. Lines that lie wholly inside one field are drawn once. */
function diagram(struct, fields, line) {
  const size = struct.element_size ?? line;
  const skew = (struct.address ?? 0) % line;
  const room = Math.max(1, Math.floor((struct.bytes ?? size) / size));
  const elements = Math.min(room, Math.max(2, Math.ceil((LEAST_LINES * line) / size)));
  const pieces = Array.from({ length: elements }, (_, element) =>
    fields.map((field) => ({
      field,
      element,
      start: skew + element * size + field.start,
      end: skew + element * size + field.start + field.size,
    })),
  ).flat();
  const end = Math.max(skew + elements * size, pieces.at(-1).end);
  const rows = [];
  let at = 0;
  while (at < end && rows.length < MOST_LINES) {
    const own = pieces.filter((piece) => piece.start < at + line && piece.end > at);
    const lines =
      own.length === 1 && own[0].start <= at
        ? Math.max(1, Math.floor((own[0].end - at) / line))
        : 1;
    const place = (from, to) => ({
      left: `${(100 * (Math.max(from, at) - at)) / line}%`,
      width: `${(100 * (Math.min(to, at + line) - Math.max(from, at))) / line}%`,
    });
    const busiestLast = own.sort((a, b) => uses(a.field) - uses(b.field));
    const label = lines > 1 ? `lines ${at / line}–${at / line + lines - 1}` : `line ${at / line}`;
    const blocks = busiestLast.map((piece) =>
      block(piece, room > 1, place(piece.start, piece.end)),
    );
    rows.push([
      h("span", label),
      h(
        "div",
        { class: "cache-line" },
        h("span", { class: "padding", style: place(skew, end) }),
        blocks,
      ),
    ]);
    at += lines * line;
  }
  const ticks = Array.from({ length: 8 }, (_, n) => h("span", `${(n * line) / 8}`));
  return [
    h(
      "div",
      {
        class: "layout",
        role: "img",
        "aria-label": "The fields over cache lines; the table below lists them",
      },
      h("span", "byte"),
      h("div", { class: "ruler" }, ticks),
      rows,
    ),
    at < end && h("p", { class: "about" }, `${bytes(end - at)} more are not drawn.`),
  ];
}

function block({ field, element }, isArray, style) {
  const name = isArray ? `[${element}].${field.field}` : field.field;
  const title = `${name}: ${field.type}, ${bytes(field.size)}, ${STATES[field.state]}, ${count(uses(field))} ${field.samples == null ? "accesses" : "samples"} in all elements`;
  return h("span", { class: field.state, style, title }, field.size >= NARROWEST_LABEL && name);
}

function fieldTable(page, fields, costs) {
  const state = (value) =>
    h(
      "span",
      { class: "state" },
      h("i", { style: { background: `var(--${value})` } }),
      value === "cold" ? STATES.cold : value,
    );
  return dataTable(page, "fields", {
    columns: [
      { title: "field", value: "field", show: (name) => h("code", { title: name }, name) },
      { title: "type", value: "type" },
      { title: "offset", value: "start", show: format.exact },
      { title: "size", value: "size", show: bytes },
      { title: "use", value: "state", show: state },
      ...costColumns(page, costs),
    ],
    rows: fields,
  });
}
