import { bar, card, dataTable, format, searchInput } from "whymiss";
import {
  accesses,
  breakdown,
  costTable,
  metricsChoice,
  splitChoice,
  within,
} from "views/_costs.js";
import { errorColumn } from "views/_errors.js";
import { overAllPhases, phaseCosts } from "views/_phase.js";

const { percent, ratio } = format;

export default {
  title: "Functions",
  group: "Code and data",
  order: 20,
  async render(page) {
    const costs = await page.table("costs", { except: ["function"] });
    const search = searchInput(page, "find", "Find a function");
    const split = splitChoice(page, ["variable", "line", "thread", ""]);
    const metrics = metricsChoice(page);
    const keep = (row) => search.matches(row.function);
    const title = overAllPhases(page, "Each function's own cost");
    return [
      await phaseCosts(page, "function"),
      card(
        { title, controls: [search, split, metrics] },
        costTable(page, costs, "function", {
          metrics: metrics.value,
          split: split.value,
          hottest: "line",
          error: await errorColumn(page, costs, "function"),
          keep,
          limit: 6,
        }),
      ),
      within(page, costs, "function", ["variable", "line"]),
      page.has("inclusive") && (await withCallees(page, keep)),
    ];
  },
};

async function withCallees(page, keep) {
  const inclusive = await page.table("inclusive", { except: ["function"] });
  const except = ["function", ...Object.keys(page.selection).filter((key) => !inclusive.has(key))];
  const total = (await page.table("costs", { except })).sum("memtime");
  const rate = (title, name) => ({
    title,
    value: (row) => ratio(row[name], accesses(row)),
    show: percent,
  });
  return card(
    {
      title: overAllPhases(page, "With callees"),
      about:
        "Over all variables and lines. Inlined code counts towards the function that it was compiled into.",
    },
    dataTable(page, "inclusive", {
      columns: [
        { title: "function", pick: "function" },
        { title: "memory time", value: "memtime", show: (seconds) => bar(ratio(seconds, total)) },
        { title: "accesses", value: accesses },
        rate("L1 miss", "l1_misses"),
        rate("LLC miss", "llc_misses"),
        rate("TLB miss", "tlb_misses"),
      ],
      rows: breakdown(inclusive, ["function"]).filter((row) => row.function != null && keep(row)),
      sort: "memory time",
      limit: 10,
    }),
  );
}
