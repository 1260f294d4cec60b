// Draws the view that the URL names, again whenever the URL, the theme or the data changes.

import { warmUp } from "frame/chart.js";
import { h, keepingPlace, nodes } from "frame/dom.js";
import { selectionBar, subject } from "frame/header.js";
import { Page } from "frame/page.js";
import { noData, note } from "frame/parts.js";
import { probeOffer } from "frame/selector.js";
import { href, parameters } from "frame/state.js";
import { themeButton } from "frame/theme.js";

const GROUPS = ["Answer", "Code and data", "Threads and nodes", "Time", "Samples", "Machines"];
const element = (id) => document.getElementById(id);

let views;
let data;
let latest; // the page that is being drawn; an earlier one that finishes later is dropped
let shownView;
let isPressed = false;

export async function start(modules, firstData) {
  const load = async (name) => ({
    id: name.match(/(\w+)\.js$/)[1],
    ...(await import(name)).default,
  });
  views = inOrder(await Promise.all(modules.map(load)));
  data = firstData;
  addEventListener("hashchange", draw);
  addEventListener("keydown", onKey);
  element("skip").onclick = () => element("view").focus(); // a link would replace the URL's state
  addEventListener("pointerdown", () => (isPressed = true), true);
  for (const type of ["pointerup", "pointercancel", "blur"])
    addEventListener(type, () => (isPressed = false), true);
  element("settings").append(
    themeButton(draw),
    h("p", h("kbd", "["), " ", h("kbd", "]"), " change view"),
  );
  await draw();
  (window.requestIdleCallback ?? setTimeout)(() => prepare(latest));
}

/** For a view that only some pages have. It needs an `id`, which the others take from their files. */
export async function addView(view) {
  views = inOrder([...views, view]);
  await draw();
}

function inOrder(some) {
  const rank = (view) => [...GROUPS, view.group].indexOf(view.group);
  return some.sort((a, b) => rank(a) - rank(b) || a.order - b.order);
}

/** Takes what `page_data` gives. The selection, focus, scrolling and zoom stay as they are. */
export async function update(fresh = data) {
  data = fresh;
  // Drawing now would spoil a drag or close a menu. The next drawing shows the new data.
  const isChoosing = CSS.supports("selector(:open)") && document.querySelector("select:open");
  if (!isPressed && !isChoosing) await draw();
}

async function draw() {
  const main = element("view");
  const view = views.find(({ id }) => id === parameters().get("view")) ?? views[0];
  const page = (latest = new Page(view.id, views, data.scopes));
  main.ariaBusy = true;
  const content = await render(view, page);
  const offer = await probeOffer(page);
  if (page !== latest) return;
  const folds = [...page.folds].map((text) => note(h("b", "Folded to fit. "), text));
  document.title = `${view.title} · ${page.scope.profile} · whymiss`;
  keepingPlace(() => {
    element("views").replaceChildren(...navigation(view));
    element("subject").replaceChildren(...nodes(subject(page)));
    element("selection").replaceChildren(...nodes([selectionBar(page), offer]));
    main.replaceChildren(
      ...nodes([
        h("h1", view.title),
        view.about && h("p", { class: "about" }, view.about),
        folds,
        content,
      ]),
    );
  });
  if (shownView !== view) scrollTo(0, 0);
  shownView = view;
  for (const action of page.whenShown) if (page === latest) await action();
  if (page === latest) main.ariaBusy = false;
}

/** The rest of opening, done while the first view is being read, so that no click pays for it. */
async function prepare(page) {
  document.body.classList.add("opening");
  const decode = async (name) => (await page.whole(name)).decode();
  await Promise.all([
    warmUp(),
    ...page.scopes.map((scope) => page.whole("costs", scope)),
    ...Object.keys(page.scope.tables).map(decode),
  ]);
  document.body.classList.replace("opening", "open");
}

async function render(view, page) {
  // With no data yet, a view would blame the program for what it lacks.
  if (data.pending && !view.hasOwnData) return h("div", { class: "pending" }, noData(data.pending));
  if (page.scope.lacks?.[view.id]) return noData(...page.scope.lacks[view.id]);
  if (view.isOfSamples && !page.scope.sampler)
    return noData("This profile is of a simulation.", page.rerun("", "sample"));
  try {
    return await view.render(page);
  } catch (error) {
    console.error(error);
    return note(`This view could not be drawn: ${error.message}`);
  }
}

const offered = () =>
  views.filter((view) => !view.isOfSamples || data.scopes.some((scope) => scope.sampler));

function navigation(current) {
  const link = (view) =>
    h(
      "a",
      { href: href({ view: view.id }), "aria-current": view === current && "page" },
      view.title,
    );
  return [...Map.groupBy(offered(), (view) => view.group)].map(([group, members]) =>
    h("div", group !== GROUPS[0] && h("h2", group), members.map(link)),
  );
}

function onKey(event) {
  if (event.metaKey || event.ctrlKey !== event.altKey || event.target.matches("input, select"))
    return;
  const step = { "[": -1, "]": 1 }[event.key];
  const some = offered();
  if (step) location.hash = href({ view: some.at((some.indexOf(shownView) + step) % some.length).id });
  if (event.key === "Escape") document.querySelector("#selection .clear")?.click();
}
