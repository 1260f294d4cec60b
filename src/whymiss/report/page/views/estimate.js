import { card, dataTable, format } from "whymiss";
import { samplesColumn } from "views/_sampled.js";

const RATES = [["L1 miss", "l1_misses"], ["LLC miss", "llc_misses"], ["TLB miss", "tlb_misses"], ["first seen", "llc_cold"]];

export default {
  title: "Cache estimate",
  group: "Samples",
  order: 40,
  isOfSamples: true,
  async render(page) {
    const rows = (await page.table("estimates", { except: ["variable"] })).rows();
    const rates = RATES.map(([title, name]) => ({ title, value: (row) => format.ratio(row[name], row.samples), show: (rate) => `~${format.percent(rate)}` }));
    const columns = [{ title: "variable", pick: "variable" }, samplesColumn, ...rates];
    return card({ about: page.scope.sentences.estimate }, dataTable(page, "estimates", { columns, rows, sort: "samples" }));
  },
};
