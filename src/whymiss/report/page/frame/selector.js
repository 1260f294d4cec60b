// The selection as a probe's selector, in the grammar of probes/selector.py.

import { h } from "frame/dom.js";

const PLAIN = /^[A-Za-z_][\w.]*(:\d+)?$/;
const KEYWORD = /^(to|of|on|from|in|at|by|once|and|passes)$/i;

const quoted = (name) => (PLAIN.test(name) && !KEYWORD.test(name) ? name : `"${name.replaceAll('"', '""')}"`);

/** A line for a probe's file, if something is chosen that a selector can name. */
export async function probeOffer(page) {
  const { variable, function: inFunction, line, thread } = page.selection;
  // A label may be shortened, or have something added that tells it from a namesake.
  const [relabelled] = variable == null ? [] : (await page.whole("relabelled")).where({ variable }).rows();
  const clauses = [
    variable != null && `to ${quoted(relabelled?.object ?? variable)}`,
    inFunction != null && `in ${quoted(inFunction)}`,
    line != null && `at ${quoted(line)}`,
    thread != null && `by thread ${thread}`,
  ].filter(Boolean);
  if (!clauses.length) return null;
  // JSON's strings are Python's too, so no name can end this one.
  const code = h("code", `@probe(${JSON.stringify(["accesses", ...clauses].join(" "))})`);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(code); // for Ctrl-C, where the clipboard is closed to pages
    const isCopied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    target.textContent = isCopied ? "Copied" : "Press Ctrl-C";
  };
  const title = "Put this above a Python function in FILE, and run whymiss run --probe FILE";
  return h("span", { class: "selector", title }, code, h("button", { onclick: copy }, "Copy"));
}
