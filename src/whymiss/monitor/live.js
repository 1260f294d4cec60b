// What the served page has beyond the written one: the Live view, and the run's state in the header.

import { addView, bar, card, chart, colour, columns, command, dataTable, format, h, note, stats, update } from "whymiss";

const { bytes, count, percent, ratio } = format;
const HISTORY = 300; // readings
const RECENT = 3; // seconds that count as "now" for a variable
const REFRESH = 10; // seconds between snapshots, at least
const BUSY = 0.05; // the share of time that making them may take
const STATES = {
  starting: ["Starting", "muted"],
  running: ["● Live", "good"],
  paused: ["Paused", "warn"],
  saving: ["Saving the profile", "muted"],
  ended: ["The run has ended", "muted"],
  lost: ["The run was cut off", "warn"],
};
const MISSES = [
  ["L1 miss", "l1_misses"],
  ["last-level miss", "llc_misses"],
  ["TLB miss", "tlb_misses"],
  ["false sharing", "false_sharing_misses"],
];

const readings = [];
const snapshot = { seconds: 0, due: 0, isComing: false };
let isConnected = true;
let problem;

const latest = () => readings.at(-1);
const isOver = () => ["ended", "lost"].includes(latest().state);
const isShown = () => (new URLSearchParams(location.hash.slice(1)).get("view") ?? "live") === "live";
const accesses = (counts) => counts.loads + counts.stores;
const lines = (counts) => counts.local_dram + counts.remote_dram;
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const clock = (seconds) => `${format.exact(Math.floor(seconds))} s`;

/** `timing` is that of the snapshot that the page came with. */
async function watch(timing) {
  const updates = new EventSource("api/updates");
  const first = Promise.withResolvers();
  updates.onmessage = ({ data }) => {
    readings.push(JSON.parse(data));
    readings.splice(0, readings.length - HISTORY);
    isConnected = true;
    if (isOver()) updates.close();
    first.resolve();
    show();
  };
  updates.onerror = () => {
    isConnected = false; // it tries again by itself, as when a tunnel comes back
    if (latest()) show();
  };
  take(timing);
  await first.promise;
  addEventListener("hashchange", showStatus);
  await addView({ id: "live", title: "Live", group: "Answer", order: -1, hasOwnData: true, render });
}

function show() {
  showStatus();
  if (isShown()) update();
  const { state, seconds } = latest();
  const wants = { running: seconds >= snapshot.due, paused: !snapshot.due };
  if (wants[state] && !document.hidden) refresh();
}

/** Null if it fails, which the header then says. */
async function ask(path, method = "GET") {
  try {
    // Under the page's own policy, a browser may withhold the origin, which the server checks.
    const response = await fetch(path, { method, referrerPolicy: "same-origin" });
    const answer = await response.json();
    problem = answer.error;
    return response.ok ? answer : null;
  } catch {
    return null; // the updates will say why
  }
}

/** `seconds` is how far into the run a snapshot was taken, and `cost` how long it took to make. 0 is none. */
function take({ seconds, cost }) {
  Object.assign(snapshot, { seconds, due: seconds && seconds + Math.max(REFRESH, cost / BUSY) });
}

async function refresh() {
  if (snapshot.isComing) return;
  snapshot.isComing = true;
  showStatus();
  const data = await ask(snapshot.seconds ? "page.json" : "page.json?any");
  if (data) {
    take(data.timing);
    await update(data);
  } else snapshot.due = latest().seconds + REFRESH / BUSY;
  snapshot.isComing = false;
  showStatus();
}

// These stay in the document, so that an update takes neither the focus nor a click from them.
const detail = h("span", { class: "hint" });
const refreshButton = h("button", { onclick: refresh }, "Refresh");
const badge = h("b", { role: "status" });
const pauseButton = h("button", { onclick: () => ask(`api/${latest().state === "paused" ? "resume" : "pause"}`, "POST") });
document.getElementById("status").append(h("span", { class: "controls" }, detail, refreshButton, badge, pauseButton));
// The header's totals are the snapshot's, which would contradict the view's newer ones, or are blank.
document.head.append(h("style", "body:has([data-table=live-variables], .pending, .blank) #subject span { display: none; }"));

function showStatus() {
  const { state, seconds } = latest();
  const [words, tone] = isConnected ? STATES[state] : ["No connection", "warn"];
  const canSteer = isConnected && ["running", "paused"].includes(state);
  const asOf = snapshot.seconds ? `as of ${clock(snapshot.seconds)}${snapshot.isComing ? ", refreshing" : ""}` : "no snapshot yet";
  if (badge.textContent !== words) badge.textContent = words;
  badge.classList.toggle("blank", !snapshot.seconds);
  badge.style.color = `var(--${tone})`;
  detail.textContent = problem ?? (isShown() ? clock(seconds) : asOf);
  pauseButton.textContent = state === "paused" ? "Resume measuring" : "Pause measuring";
  pauseButton.hidden = !canSteer;
  refreshButton.hidden = !canSteer || isShown();
}

async function render(page) {
  const rank = page.chosen("rank");
  const job = latest();
  const own = job.ranks[rank] && isConnected && !isOver() && (await ask(`api/counters?rank=${rank}`));
  const reading = own || job;
  const { totals } = reading;
  const ranks = reading.ranks.map((each) => each.rank);
  if (!own) page.applied.delete("rank");
  if (job.sampler) return sampled(page, job, reading, !own);
  return [
    notice(job),
    stats(
      ["accesses", count(reading.accesses), reading.left_out > 0 && `${count(reading.left_out)} left out in pauses`],
      ["L1 miss", percent(ratio(totals.l1_misses, accesses(totals)))],
      ["last-level miss", percent(ratio(totals.llc_misses, accesses(totals)))],
      ["TLB miss", percent(ratio(totals.tlb_misses, accesses(totals)))],
      ["read from memory", bytes(lines(totals) * reading.line_size)],
      reading.nodes > 1 && ["of that, remote", percent(ratio(totals.remote_dram, lines(totals)))],
      ["threads running", count(sum(reading.ranks, (each) => each.threads))],
    ),
    card("Top variables", variables(page, reading, !own)),
    columns(card("Reads from memory", history(page, reading, ranks)), reading.nodes > 1 && card("Traffic between nodes", traffic(page, reading))),
    job.ranks.length > 1 && card("Ranks", rankTable(page, job)),
  ];
}

/** All counts are of samples, which know nothing of most misses. */
function sampled(page, job, reading, hasHistory) {
  const { totals } = reading;
  return [
    notice(job),
    stats(
      ["samples", count(reading.accesses), reading.left_out > 0 ? `${count(reading.left_out)} left out in pauses` : `by ${job.sampler}`],
      ["at a memory access", percent(ratio(accesses(totals), reading.accesses - reading.left_out))],
      reading.nodes > 1 && ["on a remote page", percent(ratio(totals.remote_dram, lines(totals)))],
      ["threads running", count(sum(reading.ranks, (each) => each.threads))],
    ),
    card("Top variables", variables(page, reading, hasHistory)),
    reading.nodes > 1 && card("Samples between nodes", traffic(page, reading)),
    job.ranks.length > 1 && card("Ranks", rankTable(page, job)),
  ];
}

function notice({ state, profile, ranks }) {
  if (!isConnected) return note("The server does not answer: the run was killed, or the tunnel has closed.");
  if (state === "paused") return note("Measuring is paused. The program runs on, and the profile will say what was left out.");
  if (!isOver()) return null;
  const failed = ranks.find((rank) => rank.exit_status)?.exit_status;
  const how = failed > 0 ? ` with status ${failed}` : failed ? ` on signal ${-failed}` : "";
  return note(
    state === "ended" ? `The run has ended${how}. These counters are final. ` : "The run was cut off before all of it was saved. ",
    snapshot.seconds ? `The other views show its first ${clock(snapshot.seconds)}` : "The other views got no snapshot of it",
    profile ? "; for all of it:" : ".",
    profile && command(`whymiss report ${format.shell([profile])} --html report.html`),
  );
}

function variables(page, { variables, totals, seconds, nodes, sampler }, hasHistory) {
  const earlier = hasHistory && !isOver() && readings.findLast((each) => each.seconds <= seconds - RECENT);
  const before = new Map((earlier?.variables ?? []).map(({ name, counts }) => [name, counts.memtime]));
  const lately = ({ name, memtime }) => ratio(memtime - before.get(name), totals.memtime - earlier.totals.memtime);
  const rate = (title, part, whole = accesses) => ({ title, value: (row) => ratio(part(row), whole(row)), show: percent });
  return dataTable(page, "live-variables", {
    rows: variables.map(({ name, counts }) => ({ name, ...counts })),
    columns: [
      { title: "variable", value: "name", show: (name) => page.link("variable", name, { view: "variables" }) },
      { title: "memory time", value: "memtime", show: (time) => bar(ratio(time, totals.memtime)) },
      earlier && { title: `last ${RECENT} s`, help: "Share of recent memory time", value: lately, show: percent },
      { title: sampler ? "samples" : "accesses", value: accesses },
      ...(sampler ? [] : MISSES.map(([title, name]) => rate(title, (row) => row[name]))),
      nodes > 1 && rate("remote", (row) => row.remote_dram, lines),
    ],
    sort: "memory time",
    limit: 6,
    empty: "No access has been measured yet.",
  });
}

/** In a very large run, adding up the totals takes more than one reading. */
const isStale = (rank, before) =>
  accesses(rank.totals) === accesses(before.totals) && rank.accesses - rank.left_out > before.accesses - before.left_out;

/** Ranks post at their own times, so each one's rate is from its own last two readings. */
function rates(ranks, name) {
  const last = new Map();
  const rate = (rank) => {
    const before = last.get(rank.rank);
    if (!before) last.set(rank.rank, { ...rank, rate: null });
    else if (rank.seconds - before.seconds > 0.5 && !isStale(rank, before)) {
      last.set(rank.rank, { ...rank, rate: (rank.totals[name] - before.totals[name]) / (rank.seconds - before.seconds) });
    }
    return rank.state === "running" ? last.get(rank.rank).rate : 0;
  };
  return readings.map((reading) => sum(ranks, (rank) => rate(reading.ranks[rank])));
}

function history(page, { nodes, line_size }, ranks) {
  const trace = (name, index) => ({
    name,
    x: readings.slice(1).map((reading) => reading.seconds),
    y: rates(ranks, `${name}_dram`).slice(1).map((rate) => rate * line_size),
    mode: "lines",
    line: { color: colour(index), dash: index ? "dash" : "solid" },
    hovertemplate: "%{y:.3s}B/s at %{x:.0f} s",
  });
  return chart(page, "live-history", {
    traces: ["local", "remote"].slice(0, nodes).map(trace),
    layout: {
      xaxis: { title: { text: "wall time (s)" } },
      yaxis: { title: { text: "bytes/s" }, rangemode: "tozero" },
    },
    height: 230,
    label: "Bytes read from local and remote memory in each second of the run",
  });
}

function traffic(page, { traffic, line_size, sampler }) {
  const node = page.chosen("node");
  const both = (row) => row.reads + row.writes;
  const total = sum(traffic, both);
  const size = (lines) => (sampler ? count(lines) : bytes(lines * line_size));
  return dataTable(page, "live-traffic", {
    rows: traffic.filter((row) => node == null || row.from_node === node),
    columns: [
      { title: "cores → memory", value: (row) => `node ${row.from_node} → ${row.from_node === row.to_node ? "its own" : `node ${row.to_node}`}` },
      { title: "read", value: "reads", show: size },
      { title: "written", value: "writes", show: size },
      { title: "share", value: both, show: (lines, row) => bar(lines / total, undefined, colour(+(row.from_node !== row.to_node))) },
    ],
    sort: "share",
    limit: 8,
    empty: "No line has reached memory yet.",
  });
}

function rankTable(page, { ranks, totals, sampler }) {
  return dataTable(page, "live-ranks", {
    rows: ranks,
    columns: [
      { title: "rank", pick: "rank" },
      { title: "host", value: "host" },
      { title: "state", value: "state" },
      { title: "threads", value: "threads" },
      { title: sampler ? "samples" : "accesses", value: "accesses" },
      { title: "left out", value: "left_out" },
      { title: "memory time", value: (rank) => rank.totals.memtime, show: (time) => bar(ratio(time, totals.memtime)) },
    ],
    sort: "rank",
  });
}
