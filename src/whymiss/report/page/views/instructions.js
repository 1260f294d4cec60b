import { card, dataTable } from "whymiss";
import { label, sampledColumns, SUMS } from "views/_sampled.js";

export default {
  title: "Instructions",
  group: "Samples",
  order: 0,
  isOfSamples: true,
  about: "Each instruction, by its address in its ELF file, with each variable that it used.",
  async render(page) {
    const rows = (await page.table("instructions")).groupBy(["instruction", "function", "line", "variable"], SUMS);
    const picks = ["line", "function", "variable"].map((pick) => ({ title: pick, pick }));
    const columns = [{ ...label("instruction"), text: true }, ...sampledColumns(page), ...picks];
    return card({}, dataTable(page, "instructions", { columns, rows, sort: "memory time" }));
  },
};
