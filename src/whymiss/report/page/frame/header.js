// What was profiled, and the selection that all views share.

import { menu } from "frame/controls.js";
import { h } from "frame/dom.js";
import { plural, shell } from "frame/format.js";
import { href, NUMBERS, select } from "frame/state.js";

export function subject({ scope }) {
  const { accesses, threads, ranks } = scope.totals;
  const [program = scope.profile, ...rest] = scope.command;
  const facts = [
    scope.sampler ? plural(scope.samples, "sample") : plural(accesses ?? 0, "access", "accesses"),
    scope.choices.thread.length > 0 && plural(threads, "thread"),
    ranks > 1 && plural(ranks, "rank"),
    scope.sampler
      ? `source: ${scope.source}`
      : `simulated on ${scope.machine}${scope.hasChanges ? " with what-if changes" : ""}`,
    scope.estimation,
  ];
  const words = shell([program.split("/").at(-1), ...rest]);
  return [
    h("code", { title: shell(scope.command) }, words),
    h("span", facts.filter(Boolean).join(" · ")),
  ];
}

export function selectionBar(page) {
  const { selection, scope } = page;
  const offered = NUMBERS.filter((key) => scope.choices[key].length > 1);
  const chips = Object.keys(selection).filter((key) => !offered.includes(key));
  const nothing = Object.fromEntries(Object.keys(selection).map((key) => [key, null]));
  const ignored = Object.keys(selection).filter((key) => !page.applied.has(key));
  return [
    scopeMenus(page),
    offered.map((key) => numberMenu(page, key)),
    chips.map((key) => chip(page, key)),
    Object.keys(selection).length
      ? h("a", { class: "clear", href: href(nothing), title: "Escape" }, "Clear")
      : h(
          "span",
          { class: "hint" },
          "Click a variable, function or line to follow it through every view.",
        ),
    ignored.length > 0 &&
      h("span", { class: "hint" }, `This view is not divided by ${ignored.join(" or ")}.`),
  ];
}

function scopeMenus({ scope, scopes }) {
  const profiles = new Map(scopes.map((each) => [each.isOther ? "1" : "", each.profile]));
  const machines = scopes
    .filter((each) => each.isOther === scope.isOther)
    .map(({ machine }) => [machine, machine]);
  return [
    profiles.size > 1 &&
      menu("profile", profiles, scope.isOther ? "1" : "", (other) =>
        select({ other: other || null }),
      ),
    machines.length > 1 &&
      menu("machine", machines, scope.machine, (machine) => select({ machine })),
  ];
}

const state = (page, key) => (page.applied.has(key) ? "chosen" : "ignored");

function numberMenu(page, key) {
  const chosen = page.selection[key];
  const values = new Set([...page.scope.choices[key], ...(chosen == null ? [] : [chosen])]);
  const options = [...values].map((value) => [
    value,
    key === "phase" ? page.phaseName(value) : value,
  ]);
  const element = menu(key, [[null, "all"], ...options], chosen ?? null, (value) =>
    select({ [key]: value }),
  );
  if (chosen != null) element.classList.add(state(page, key));
  return element;
}

function chip(page, key) {
  const value = page.selection[key];
  return h(
    "a",
    {
      class: `chip ${state(page, key)}`,
      href: href({ [key]: null }),
      title: `Drop ${key} ${value}`,
    },
    h("span", key),
    h("code", value),
    h("span", { "aria-hidden": true }, "×"),
  );
}
