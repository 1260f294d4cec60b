// What a view is given to draw from.

import { h } from "frame/dom.js";
import { shell, UNKNOWN } from "frame/format.js";
import { adjust, href, parameters, select, selection } from "frame/state.js";
import { Table, unpack } from "frame/table.js";

const unpacked = new WeakMap();

export class Page {
  selection = selection();
  /** The keys of the selection that the view has obeyed; the bar marks the others. */
  applied = new Set();
  /** What the tables that were read have given up to fit. */
  folds = new Set();
  /** Functions to call once the view is in the document. */
  whenShown = [];
  href = href;
  select = select;
  #parameters = parameters();

  constructor(view, views, scopes) {
    this.view = view;
    this.views = views;
    /** One for each machine of the profile, then of the one that it is compared with. */
    this.scopes = scopes;
    const isOther = this.#parameters.has("other") && scopes.some((scope) => scope.isOther);
    const own = scopes.filter((scope) => scope.isOther === isOther);
    this.scope = own.find((scope) => scope.machine === this.#parameters.get("machine")) ?? own[0];
  }

  /** Whether a table has any rows, whatever is selected. */
  has(name, scope = this.scope) {
    return name in scope.tables;
  }

  /** A table, whatever is selected. It is empty if the page lacks it. */
  async whole(name, scope = this.scope) {
    const packed = scope.tables[name];
    if (!packed) return new Table();
    if (packed.folded) this.folds.add(packed.folded);
    if (!unpacked.has(packed)) unpacked.set(packed, unpack(packed));
    return unpacked.get(packed);
  }

  /** The rows that match the selection, in those of its keys that the table has columns for. */
  async table(name, { except = [], scope = this.scope } = {}) {
    const table = await this.whole(name, scope);
    const filters = Object.entries(this.selection).filter(
      ([key]) => table.has(key) && !except.includes(key),
    );
    for (const [key] of filters) this.applied.add(key);
    return table.where(Object.fromEntries(filters));
  }

  /** The selected value of a key, for a view that obeys it in its own way. */
  chosen(key) {
    this.applied.add(key);
    return this.selection[key];
  }

  /** A link that selects a value, or drops it if it is selected. With `view`, it leads there. */
  link(key, value, { text = value, view } = {}) {
    if (value == null) return text ?? UNKNOWN;
    const isSelected = this.selection[key] === value;
    const changes = view ? { [key]: value, view } : { [key]: isSelected ? null : value };
    const title = String(text).length > 30 ? text : null;
    return h(
      "a",
      { href: href(changes), class: `pick ${key}`, "aria-current": isSelected, title },
      text,
    );
  }

  /** A setting of this view, kept in the URL. It has the type of its default. */
  option(name, fallback) {
    const text = this.#parameters.get(this.optionKey(name));
    if (text === null) return fallback;
    if (typeof fallback !== "number") return text;
    return text.trim() && Number.isFinite(Number(text)) ? Number(text) : fallback;
  }

  optionKey(name) {
    return `${this.view}.${name}`;
  }

  setOption(name, value) {
    adjust({ [this.optionKey(name)]: value });
  }

  /** As in "2: solve.c:40". */
  phaseName(phase) {
    return phase < 0
      ? "several"
      : [phase, this.scope.phaseNames[phase]].filter((part) => part != null).join(": ");
  }

  /** The command that would profile this program again, with some options. */
  rerun(options = "", verb = "run") {
    const { source, sampler, command } = this.scope;
    const isProgram = (sampler || ["simulation", "replay"].includes(source)) && command.length;
    return ["whymiss", verb, options, "--", isProgram ? shell(this.scope.command) : "COMMAND"]
      .filter(Boolean)
      .join(" ");
  }
}
