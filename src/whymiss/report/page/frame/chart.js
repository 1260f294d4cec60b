// Plotly charts in the page's theme. Plotly is unpacked once the first view is drawn.

import { h } from "frame/dom.js";
import { inflate } from "frame/table.js";
import { resolve } from "frame/theme.js";

/** The nth of eight colours that colour-blind readers can tell apart. */
export const colour = (n) => `var(--series-${n % 8})`;

/** For what served an access: the nearest cache first, remote memory last. */
export const LEVELS = [0, 1, 2, 3, 4, 5].map((n) => `var(--level-${n})`);

/** A Plotly colour scale from little to much. */
export const SEQUENTIAL = [0, 1, 2, 3, 4].map((n) => [n / 4, `var(--heat-${n})`]);

const AXIS = {
  gridcolor: "var(--line)",
  linecolor: "var(--line)",
  zeroline: false,
  automargin: true,
  exponentformat: "SI",
};
const SCENE_AXIS = { gridcolor: "var(--faint)", showbackground: false };
const TEMPLATE = {
  layout: {
    font: { family: "system-ui, sans-serif", size: 12, color: "var(--text)" },
    paper_bgcolor: "var(--card)",
    plot_bgcolor: "var(--card)",
    colorway: [0, 1, 2, 3, 4, 5, 6, 7].map(colour),
    margin: { l: 56, r: 16, t: 28, b: 44 },
    xaxis: { ...AXIS, title: { standoff: 10 } },
    yaxis: { ...AXIS, title: { standoff: 10 } },
    scene: { xaxis: SCENE_AXIS, yaxis: SCENE_AXIS, zaxis: SCENE_AXIS },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hoverlabel: {
      bgcolor: "var(--card)",
      bordercolor: "var(--faint)",
      font: { color: "var(--text)" },
      namelength: -1,
    },
    modebar: { bgcolor: "var(--card)", color: "var(--faint)", activecolor: "var(--accent)" },
  },
};
const CONFIG = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  modeBarButtonsToRemove: ["select2d", "lasso2d", "autoScale2d"],
};

let loading;
const plots = new Map(); // those of the present view, kept so that drawing again leaves their zoom

/**
 * `traces` and `layout` are Plotly's. Every string in them is shown as text, with \n for a new
 * line, except under keys that end in "template": keep names out of those, and use %{text}.
 * Colours may be written var(--name). `label` describes the chart to a screen reader.
 * `on` maps Plotly's events, such as plotly_relayout, to functions; `onClick` gets the point.
 */
export function chart(page, name, { traces, layout = {}, height = 340, label, onClick, on = {} }) {
  const holder = h("div", {
    class: "chart",
    role: "figure",
    "aria-label": label,
    "data-chart": name,
    style: { height: `${height}px` },
  });
  const handlers = onClick ? { ...on, plotly_click: (event) => onClick(event.points[0]) } : on;
  page.whenShown.push(async () => {
    const Plotly = await (loading ??= load());
    if (!holder.isConnected) return;
    const plot = holder.appendChild(plotFor(Plotly, page, name));
    const uirevision = JSON.stringify([page.selection, page.scope.machine, page.scope.isOther]);
    const colours = new Map();
    const whole = {
      uirevision,
      height,
      ...prepared(layout, colours),
      template: prepared(TEMPLATE, colours),
    };
    await Plotly.react(plot, prepared(traces, colours), whole, CONFIG);
    for (const [event, handler] of Object.entries(handlers)) {
      plot.removeAllListeners(event);
      plot.on(event, handler);
    }
  });
  return holder;
}

/** Plotly takes a second to load and to draw its first chart, which need not follow a click. */
export async function warmUp() {
  if (loading) return;
  const Plotly = await (loading = load());
  const plot = document.body.appendChild(h("div", { style: { position: "fixed", left: "200vw" } }));
  const traces = ["bar", "bar", "scatter"].map((type) => ({ type, y: [...Array(99).keys()] }));
  const layout = { template: prepared(TEMPLATE, new Map()), xaxis: { title: { text: "x" } } };
  Plotly.purge(await Plotly.newPlot(plot, traces, layout, CONFIG));
  plot.remove();
}

async function load() {
  const code = new Blob([await inflate(document.getElementById("plotly").textContent)], {
    type: "text/javascript",
  });
  await new Promise((onload, onerror) =>
    document.head.append(h("script", { src: URL.createObjectURL(code), onload, onerror })),
  );
  return window.Plotly;
}

function plotFor(Plotly, page, name) {
  for (const [key, plot] of plots) {
    if (key.startsWith(page.optionKey(""))) continue;
    Plotly.purge(plot); // a browser allows only a few WebGL contexts
    plots.delete(key);
  }
  const key = page.optionKey(name);
  if (!plots.has(key)) plots.set(key, h("div"));
  return plots.get(key);
}

/** A copy with colours resolved and markup disarmed: Plotly reads HTML tags in any label. */
function prepared(value, colours) {
  if (typeof value === "string") {
    if (!/^var\(--[\w-]+\)$/.test(value)) return asText(value);
    if (!colours.has(value)) colours.set(value, resolve(value));
    return colours.get(value);
  }
  if (Array.isArray(value)) return value.map((each) => prepared(each, colours));
  if (value?.constructor !== Object) return value;
  const entries = Object.entries(value).map(([key, each]) => [
    key,
    key.endsWith("template") ? each : prepared(each, colours),
  ]);
  return Object.fromEntries(entries);
}

const ESCAPES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": "<br>" };
const asText = (text) => text.replace(/[&<>\n]/g, (character) => ESCAPES[character]);
