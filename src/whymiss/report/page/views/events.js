import { card, dataTable, format } from "whymiss";
import { label } from "views/_sampled.js";

export default {
  title: "Raw samples",
  group: "Samples",
  order: 30,
  isOfSamples: true,
  about: "Each row is one sample. The SQL view `samples` has them all, with further columns.",
  async render(page) {
    const [events, all] = [await page.table("events"), await page.whole("events")];
    const columns = [
      { title: "time", value: "time", text: true, show: (seconds) => seconds?.toFixed(6) ?? format.UNKNOWN },
      { title: "thread", pick: "thread" },
      ...[["CPU", "cpu"], ["IP", "ip"], ["address"], ["latency"], ["kind"], ["level"], ["snoop"], ["TLB", "tlb"]].map((each) => label(...each)),
      ...["variable", "line"].map((pick) => ({ title: pick, pick })),
    ].filter(({ value, pick }) => all.column(value ?? pick).some(format.known));
    return card({}, dataTable(page, "events", { columns, rows: events.rows(), sort: "time", limit: 50 }));
  },
};
