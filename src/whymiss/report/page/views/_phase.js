// Costs are not counted by phase, so those of the chosen phase are estimated from the samples.

import { bar, card, dataTable, format } from "whymiss";

const { count, percent, ratio } = format;

/** For the title of a card whose exact costs stand beside those of one phase. */
export const overAllPhases = (page, title) =>
  page.selection.phase == null ? title : `${title}, over all phases`;

/** A card with a row for each value of `key`, if a phase is chosen. */
export async function phaseCosts(page, key) {
  if (page.selection.phase == null || !page.has("samples")) return null;
  const rows = estimates(await page.table("samples", { except: [key] }), key);
  const total = rows.reduce((sum, row) => sum + row.cycles, 0);
  return card(
    {
      title: `In phase ${page.phaseName(page.selection.phase)}, estimated`,
      about: "These are estimates from the sampled accesses, so a row with few samples is rough. The Timeline has the phase's exact totals.",
    },
    dataTable(page, "phase-costs", {
      columns: [
        {
          title: key,
          pick: key,
          show: (value) => page.link(key, value, { text: value ?? `no ${key}` }),
        },
        { title: "memory time", value: "cycles", show: (cycles) => bar(ratio(cycles, total)) },
        { title: "accesses", value: "accesses", show: (accesses) => count(Math.round(accesses)) },
        { title: "beyond L1", value: (row) => row.beyond / row.accesses, show: percent },
        { title: "samples", value: "samples" },
      ],
      rows,
      sort: "memory time",
      limit: 6,
      empty: "No access was sampled in this phase.",
    }),
  );
}

function estimates(samples, key) {
  const [values, levels, weights, latencies] = [key, "level", "weight", "latency"].map((name) =>
    samples.column(name),
  );
  const rows = new Map();
  values.forEach((value, n) => {
    if (!rows.has(value))
      rows.set(value, { [key]: value, samples: 0, accesses: 0, beyond: 0, cycles: 0 });
    const row = rows.get(value);
    row.samples++;
    row.accesses += weights[n];
    row.cycles += weights[n] * (latencies[n] || 0);
    if (levels[n] !== "L1") row.beyond += weights[n];
  });
  return [...rows.values()];
}
