import { append, fill, h, lines, part } from "./dom.js";
import { Failure } from "./rest.js";

export const narrow = matchMedia("(max-width: 760px)");

/** @type {Record<string, string>} */
const tones = {
  allow: "good", approved: "good", completed: "good", created: "good", verified: "good",
  running: "live", moved: "live", waking: "live",
  ask: "warn", "require-approval": "warn", modified: "warn", interrupted: "warn",
  deny: "bad", denied: "bad", error: "bad", failed: "bad", deleted: "bad",
};

/** @param {string} state */
export const tone = (state) => tones[state] ?? "";
/** @param {string} state */
export const badge = (state, label = state) => h("span", `badge ${tone(state)}`, label);
/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
/** @param {string} text */
const withCode = (text) => text.split("`").map((piece, i) => (i % 2 ? h("code", "", piece) : lines(piece)));
/** @param {string} title */
export const empty = (title, hint = "") => h("div", "empty", h("strong", "", title), h("p", "", withCode(hint)));
/** @param {string} id */
export const taskLink = (id, tab = "changes") => `#/tasks/${encodeURIComponent(id)}/${tab}`;
/** @param {{id: string, name?: string, folder?: string, charter?: string}} task */
export const taskName = (task) => task.name || task.folder?.split("/").pop() || task.charter || task.id;

/** @param {string} time */
export function when(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return h("time", { datetime: time, title: time }, date.toLocaleString(undefined, today ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" }));
}

/** @param {unknown} error */
export function problem(error) {
  const { fix, conflicts, request_id } = error instanceof Failure ? error.problem : /** @type {Problem} */ ({});
  return h("div", { class: "notice bad", role: "alert" },
    h("strong", "", lines(error instanceof Error ? error.message : String(error))),
    conflicts && h("ul", "", conflicts.map((conflict) => h("li", "", h("code", "", conflict.path), " ", conflict.reason))),
    fix && h("p", "", withCode(fix)), request_id && h("p", "muted", `Request ${request_id}`));
}

/** Says how an action ended, until the next one or the next page.
 * @param {Child} message */
export function announce(message) {
  const outcome = part("#outcome");
  fill(outcome, typeof message === "string" ? h("div", "notice good", message) : message, message && button("Dismiss", () => fill(outcome), "quiet"));
}

/** Makes a button that ignores presses while it works, and announces a failure.
 * @param {string} label @param {() => unknown} act */
export function button(label, act, kind = "") {
  const element = h("button", { type: "button", class: kind }, label);
  element.onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await act();
    } catch (error) {
      announce(problem(error));
    }
    element.ariaBusy = null;
  };
  return element;
}

/** Asks before an action. The focus starts on Cancel.
 * @param {string} title @param {string} verb @param {...Child} body @returns {Promise<boolean>} */
export function confirmed(title, verb, ...body) {
  const dialog = h("dialog", { "aria-label": title });
  const cancel = button("Cancel", () => dialog.close());
  cancel.autofocus = true;
  append(dialog, [h("h2", "", title), body, h("div", "actions", cancel, button(verb, () => dialog.close("yes"), "primary"))]);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

/** At phone width each row folds into a few lines.
 * @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
  return h("div", "card", h("table", "list",
    h("thead", "", h("tr", "", headings.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", "", rows.map((cells) => h("tr", "", cells.map((cell) => h("td", "", cell)))))));
}

/** Draws items into parent a batch at a time, and returns the button for the next.
 * @template T @param {Element} parent @param {T[]} items @param {number} batch @param {string} noun @param {(item: T) => Child} draw */
export function inBatches(parent, items, batch, noun, draw) {
  let shown = 0;
  const more = button("", next, "more");
  function next() {
    append(parent, items.slice(shown, (shown += batch)).map(draw));
    more.hidden = shown >= items.length;
    fill(more, more.hidden ? "" : `Show more (${count(items.length - shown, noun)} left)`);
  }
  next();
  return more;
}

/** @param {string} href @param {boolean} current @param {...Child} label */
export const navLink = (href, current, ...label) => h("a", { href, "aria-current": current ? "page" : "" }, label);
