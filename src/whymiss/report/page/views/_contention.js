// Contended lines, as samples show them.

import { card, dataTable, format, noData } from "whymiss";
import { label, sampledColumns } from "views/_sampled.js";

export async function contendedLines(page) {
  const method = page.scope.sentences.contention;
  if (!page.has("contention")) return noData(`No contended line was seen. ${method}`, page.rerun());
  const uses = await page.table("contention");
  const [time, samples] = sampledColumns(page);
  const orBlank = (column) => ({ ...column, show: (value, row) => (row.byte == null ? "" : column.show(value, row)) });
  const member = (use) => `${use.variable}${use.element == null ? "" : `[${use.element}]`}${use.field ? `.${use.field}` : ""}`;
  const columns = [
    { title: "cache line", value: "cache_line", text: true, show: (line, row) => (row.byte == null ? format.address(line) : page.link("variable", row.variable, { text: member(row) })) },
    orBlank(label("byte")),
    orBlank(label("thread")),
    orBlank({ title: "does", value: "is_writer", text: true, show: (writes) => (writes ? "writes" : "reads") }),
    orBlank({ ...label("sharing", "verdict"), text: true }),
    time,
    samples,
    orBlank({ title: "line", value: "line", text: true, show: (line) => page.link("line", line) }),
  ];
  const rows = uses.groupBy(["process", "cache_line"], ["memtime", "samples"]);
  const parts = ({ process, cache_line }) => uses.where({ process, cache_line }).rows(16);
  return card({ title: "Contended lines", about: method }, dataTable(page, "lines", { columns, rows, parts, sort: "memory time", limit: 10 }));
}
