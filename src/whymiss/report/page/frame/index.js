// What a view imports, as "whymiss".
export { addView, update } from "frame/app.js";
export { chart, colour, LEVELS, SEQUENTIAL } from "frame/chart.js";
export { choice, menu, numberInput, searchInput } from "frame/controls.js";
export { dataTable } from "frame/data_table.js";
export { h, svg } from "frame/dom.js";
export * as format from "frame/format.js";
export { plot } from "frame/plot.js";
export { scene } from "frame/scene.js";
export { bar, card, columns, command, legend, noData, note, stack, stats } from "frame/parts.js";
