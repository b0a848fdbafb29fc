// Reads a patch in git's format.

/** @typedef {{sign: string, text: string, before?: number, after?: number}} Line  A sign of @ marks a heading or a remark. */
/** @typedef {{path: string, from?: string, change: string, notes: string[], lines: Line[], added: number, removed: number}} FilePatch */

/** @type {Record<string, string>} */
const escapes = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/** @param {string} name */
function unquote(name) {
  if (!name.startsWith('"')) return name;
  return name.slice(1, -1).replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_, /** @type {string | undefined} */ octal, letter) =>
    octal ? new TextDecoder("utf-8", { ignoreBOM: true }).decode(Uint8Array.from(octal.split("\\").slice(1), (byte) => parseInt(byte, 8))) : escapes[letter] ?? letter);
}

/** @param {string} patch */
export function parsePatch(patch) {
  /** @type {FilePatch[]} */
  const files = [];
  let before = 0, after = 0;
  for (const line of patch.split("\n")) {
    const file = files.at(-1);
    if (line.startsWith("diff --git ")) {
      // Both names are the same unless a rename follows, so the second half is one.
      const names = line.slice("diff --git ".length);
      files.push({ path: unquote(names.slice((names.length + 1) / 2)).slice(2), change: "modified", notes: [], lines: [], added: 0, removed: 0 });
    } else if (!file || line === "") {
      continue;
    } else if (line.startsWith("@@")) {
      [before, after] = (/-(\d+)\S* \+(\d+)/.exec(line) ?? []).slice(1).map(Number);
      file.lines.push({ sign: "@", text: line });
    } else if (file.lines.length === 0) {
      readHeader(file, line);
    } else if (line[0] === "\\") {
      file.lines.push({ sign: "@", text: line.slice(2) });
    } else {
      const sign = line[0];
      file.lines.push({ sign, text: line.slice(1), before: sign === "+" ? undefined : before++, after: sign === "-" ? undefined : after++ });
      if (sign === "+") file.added++;
      if (sign === "-") file.removed++;
    }
  }
  return files;
}

/** @param {FilePatch} file @param {string} line */
function readHeader(file, line) {
  const [, key, value] = /^(new file mode|deleted file mode|rename from|rename to) (.*)/s.exec(line) ?? [];
  if (key === "rename from") Object.assign(file, { from: unquote(value), change: "moved" });
  else if (key === "rename to") file.path = unquote(value);
  else if (key) {
    file.change = key === "new file mode" ? "created" : "deleted";
    if (value !== "100644") file.notes.push(value === "120000" ? "symbolic link" : `mode ${value}`);
  } else if (line.startsWith("Binary")) file.notes.push("binary");
  else if (line.startsWith("index ") && line.endsWith(" 120000")) file.notes.push("symbolic link");
  else if (!/^(index|similarity|---|\+\+\+) /.test(line)) file.notes.push(line);
}

/** Sets each run of removed lines beside the added lines that follow it.
 * @param {Line[]} lines */
export function sideBySide(lines) {
  /** @type {[Line | undefined, Line | undefined][]} */
  const rows = [];
  let unpaired = 0;
  for (const line of lines) {
    if (line.sign === "-") rows.push([line, undefined]);
    else if (line.sign === "+") (rows[unpaired++] ??= [undefined, undefined])[1] = line;
    else unpaired = rows.push([line, line]);
  }
  return rows;
}
