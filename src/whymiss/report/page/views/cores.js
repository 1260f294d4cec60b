import { card, dataTable, format, h, note } from "whymiss";
import { label, sampledColumns, SUMS } from "views/_sampled.js";

export default {
  title: "Cores and nodes",
  group: "Samples",
  order: 20,
  isOfSamples: true,
  about: "Where the samples were taken, who does the same work more slowly, and which node's memory served them.",
  async render(page) {
    const [groups, paces] = [await page.table("sample_groups"), await page.whole("paces")];
    const names = new Map((await page.whole("thread_names")).rows().map((row) => [row.thread, row.name]));
    const { sentences } = page.scope;
    const table = (name, keys, first, last) =>
      dataTable(page, name, { columns: [...first, ...sampledColumns(page), last], rows: groups.groupBy(keys, SUMS), sort: "memory time", limit: 16 });
    const node = { title: "node", pick: "node" };
    const thread = [{ title: "thread", pick: "thread" }, { title: "name", value: (row) => names.get(row.thread) ?? null }];
    return [
      sentences.slow.map((text) => note(text)),
      card({ title: "By CPU", about: sentences.cpu }, table("cpus", ["cpu", "core", "node"], [label("CPU", "cpu"), label("core"), node], pace(paces, "cpu"))),
      names.size > 0 && card({ title: "By thread", about: sentences.thread }, table("threads", ["thread"], thread, pace(paces, "thread"))),
      card("By memory node", table("nodes", ["node", "home", "remote"], [{ ...node, title: "CPU's node" }, { title: "memory", value: memory }])),
    ];
  },
};

function pace(paces, unit) {
  const own = new Map(paces.where({ unit }).rows().map((row) => [row.id, row]));
  const show = (slowdown, row) => {
    if (slowdown == null) return format.UNKNOWN;
    return own.get(row[unit]).is_slow ? h("b", `slow ${slowdown.toFixed(2)}×`) : `${slowdown.toFixed(2)}×`;
  };
  return own.size > 0 && { title: "vs. others", value: (row) => own.get(row[unit])?.slowdown, show };
}

function memory({ home, remote }) {
  if (home != null) return `node ${home}${remote ? ", remote" : ""}`;
  return remote ? "another node" : "a cache, or unknown";
}
