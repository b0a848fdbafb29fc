// Draws a patch: side by side where there is room, and only as much at once as stays quick.

import { append, h } from "./dom.js";
import { parsePatch, sideBySide } from "./patch.js";
import { badge, inBatches, narrow, tone } from "./widgets.js";

/** @import {FilePatch, Line} from "./patch.js" */

const openLines = 2000, linesAtOnce = 500, filesAtOnce = 100;
/** @type {Record<string, string>} */
const signs = { created: "+", deleted: "−", modified: "~" };

/** @param {Diff} diff @param {Status["outline"]} [outline] */
export function drawDiff(diff, outline) {
  const symbols = new Map(outline?.map((file) => [file.path, file.symbols]));
  const files = h("div", "stack");
  let room = openLines;
  const more = inBatches(files, parsePatch(diff.patch), filesAtOnce, "file", (file) => {
    room -= Math.min(file.lines.length, linesAtOnce);
    return drawFile(file, symbols.get(file.path) ?? [], room >= 0);
  });
  return [
    diff.truncated && h("div", "notice warn", "This is only the start of a very large patch. ", h("code", "", "runeward diff"), " gives all of it."),
    files, more,
    diff.omitted && h("div", "card padded", h("h2", "", "Changes that a patch cannot show"), diff.omitted.map(drawEffect)),
  ];
}

/** @param {Effect} effect */
export const drawEffect = (effect) => h("p", "", badge(effect.change), " ", h("code", "", effect.path), " ",
  h("span", "muted", effect.kind, effect.old_mode && `, mode ${effect.old_mode} → ${effect.mode}`));

/** @param {FilePatch} file @param {Definition[]} symbols @param {boolean} open */
function drawFile(file, symbols, open) {
  const details = h("details", "card file", h("summary", "",
    h("code", "path", file.from && [file.from, " → "], file.path), file.change !== "modified" && badge(file.change), file.notes.map((note) => badge("ask", note)),
    h("span", "tally", file.added > 0 && h("span", "good", `+${file.added}`), file.removed > 0 && h("span", "bad", `−${file.removed}`))));
  const drawBody = () => {
    details.ontoggle = null;
    const unified = narrow.matches || file.change !== "modified";
    const rows = h("div", `lines ${unified ? "unified" : "split"}`);
    append(details, [
      symbols.length > 0 && h("ul", { class: "symbols", "aria-label": "Changed symbols" }, symbols.map((symbol) =>
        h("li", "", h("b", tone(symbol.change), signs[symbol.change]), ` ${symbol.kind} `, h("code", "", symbol.name)))),
      rows,
      unified ? inBatches(rows, file.lines, linesAtOnce, "line", unifiedRow) : inBatches(rows, sideBySide(file.lines), linesAtOnce, "line", splitRow),
    ]);
  };
  details.open = open;
  if (open) drawBody();
  else details.ontoggle = drawBody;
  return details;
}

/** @param {Line | undefined} line */
const shade = (line) => (!line ? "absent" : line.sign === "+" ? "added" : line.sign === "-" ? "removed" : "");
/** @param {Line | undefined} line @param {number | undefined} n */
const number = (line, n) => h("span", `number ${shade(line)}`, n);
/** @param {Line | undefined} line @param {Child} text */
const code = (line, text) => h(line?.sign === "+" ? "ins" : line?.sign === "-" ? "del" : "span", `code ${shade(line)}`, text);

/** @param {Line} line */
function unifiedRow(line) {
  return line.sign === "@" ? h("span", "hunk", line.text) : [number(line, line.before), number(line, line.after), code(line, line.text)];
}

/** @param {[Line | undefined, Line | undefined]} row */
function splitRow([left, right]) {
  if (left?.sign === "@") return unifiedRow(left);
  return [number(left, left?.before), code(left, marked(left, right)), number(right, right?.after), code(right, marked(right, left))];
}

/** Marks what lies between the start and the end that two lines share.
 * @param {Line | undefined} line @param {Line | undefined} other @returns {Child} */
function marked(line, other) {
  if (!line || !other || line === other) return line?.text;
  const [own, theirs] = [line, other].map(({ text }) => text.match(/[\p{L}\p{N}_]+|./gsu) ?? []);
  const most = Math.min(own.length, theirs.length);
  let start = 0, end = 0;
  while (start < most && own[start] === theirs[start]) start++;
  while (start + end < most && own.at(-1 - end) === theirs.at(-1 - end)) end++;
  const [head, tail] = [own.slice(0, start).join(""), own.slice(own.length - end).join("")];
  return (head + tail).trim() ? [head, h("mark", "", own.slice(start, own.length - end).join("")), tail] : line.text;
}
