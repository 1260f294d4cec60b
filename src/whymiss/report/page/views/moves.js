import { card, chart, dataTable, format, h } from "whymiss";
import { needsTrace } from "views/_curves.js";
import { margins } from "views/_nodes.js";

export default {
  title: "Moves",
  group: "Machines",
  order: 25,
  about: "The pages and threads that a policy of whymiss balance would move, and why.",
  async render(page) {
    if (!page.has("balancing"))
      return needsTrace(
        page,
        "This profile tries no policy; a replay does.",
        "replay",
        "--balance default",
      );
    const [{ summary, count }] = (await page.whole("balancing")).rows();
    const heading = card({ title: "Policy", about: "The gain is under What if." }, h("p", summary));
    if (!count) return heading;
    const moves = (await page.whole("moves")).rows();
    return [
      heading,
      card("Over time", history(page, moves)),
      card(
        {
          title: "Moves",
          about: moves.length < count && `The first ${moves.length} of ${count}.`,
        },
        dataTable(page, "moves", {
          columns: [
            { title: "time", value: "time", show: format.duration },
            { title: "process", value: "process" },
            { title: "moved", value: "what" },
            { title: "where", value: "whither" },
            { title: "why", value: "reason" },
          ],
          rows: moves,
        }),
      ),
    ];
  },
};

/** Pages add up to a staircase, and each thread's move is a mark on it. */
function history(page, moves) {
  let total = 0;
  const points = moves.map((move) => ({ ...move, total: (total += move.bytes || 0) }));
  const trace = (name, kind, look) => {
    const own = points.filter((point) => point.kind === kind);
    return {
      name,
      x: own.map((point) => point.time),
      y: own.map((point) => point.total),
      hovertext: own.map((point) => `${point.what} ${point.whither}: ${point.reason}`),
      hovertemplate: "%{hovertext}",
      ...look,
    };
  };
  return chart(page, "history", {
    label: "The moves over time",
    height: 240,
    traces: [
      trace("pages", "pages", {
        mode: "lines+markers",
        line: { shape: "hv", color: "var(--series-0)" },
      }),
      trace("threads", "thread", {
        mode: "markers",
        marker: { symbol: "diamond", size: 9, color: "var(--series-1)" },
      }),
    ],
    layout: {
      margin: margins(),
      xaxis: { title: { text: "time" }, tickformat: "~s", ticksuffix: "s", rangemode: "tozero" },
      yaxis: { title: { text: "moved so far" }, tickformat: "~s", ticksuffix: "B", rangemode: "tozero" },
    },
  });
}
