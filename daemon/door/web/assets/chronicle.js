// The signed record: whether it verifies, and a task's events.

import { fill, h, painter } from "./dom.js";
import { get, send } from "./rest.js";
import { badge, button, empty, inBatches, problem, when } from "./widgets.js";

const kinds = ["command", "program", "connection", "request", "refusal", "approval", "secret", "port", "commit", "task"];
const tail = 1000;

/** @param {AbortSignal} signal */
function verification(signal) {
  const result = h("div", "", h("div", "notice", "Verifying the Chronicle…"));
  get("/v1/chronicle/verify", signal).then(({ ok, signed, error }) => fill(result, ok
    ? h("div", "notice good", h("strong", "", "Verified"), ` The daemon has checked every ${signed ? "hash, link and signature" : "hash and link"} of its Chronicle.`)
    : h("div", { class: "notice bad", role: "alert" }, h("strong", "", "The Chronicle does not verify"), h("p", "", error))),
  (error) => fill(result, problem(error)));
  return result;
}

/** @param {string} label @param {string} route @param {string} name */
function download(label, route, name) {
  return button(label, async () => {
    const href = URL.createObjectURL(await (await send(route, {})).blob());
    h("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  });
}

/** @param {AbortSignal} signal */
export async function chroniclePage(signal) {
  const key = await get("/v1/chronicle/pubkey", signal);
  return h("div", "stack",
    h("div", "bar", h("h1", "", "Chronicle"), download("Export all", "/v1/chronicle/export", "chronicle.json")), verification(signal),
    key.signed && h("dl", "card padded pairs", h("dt", "", "Key id"), h("dd", "", key.key_id), h("dt", "", "Public key"), h("dd", "", key.public_key)),
    h("p", "muted", "Each task's events are on its own Chronicle tab. An export can be verified with this key, on any machine."));
}

/** @param {TaskView} view */
export async function chronicleTab(view) {
  const filter = h("select", { "aria-label": "Kind of event" }, h("option", "", "all events"), kinds.map((kind) => h("option", "", kind)));
  filter.onchange = view.refresh;
  const list = h("div", "card");
  const paint = painter(list);
  /** @type {Set<number>} */
  const opened = new Set();
  await view.watch(async () => {
    /** @type {{events: List<LogEvent>}} */
    const { events } = await get(`${view.route}/log?tail=${tail}${filter.selectedIndex ? `&kind=${filter.value}` : ""}`, view.signal);
    paint(events, () => {
      const rows = h("div");
      return !events?.length ? empty("No such events") : [rows, inBatches(rows, events.toReversed(), 200, "event", (event) => drawEvent(event, opened)),
        events.length === tail && h("p", "padded muted", `These are the last ${tail}. The evidence has all.`)];
    });
  });
  return [verification(view.signal), h("div", "bar", filter, download("Export evidence", `${view.citadel}/evidence`, `evidence-${view.id}.json`)), list];
}

/** @param {LogEvent} event @param {Set<number>} opened */
function drawEvent(event, opened) {
  const details = h("details", "event",
    h("summary", "", when(event.time), h("span", "", event.tool), h("code", "", event.action, " ", h("span", "muted", event.meta?.title ?? (event.tool !== "shell" && event.args?.join(" ")))), badge(event.verdict)),
    h("dl", "pairs", Object.entries({ seq: event.seq, action: event.action, args: event.args?.join(" "), ...event.meta })
      .map(([name, value]) => !!value && [h("dt", "", name), h("dd", "", value)])));
  details.open = opened.has(event.seq);
  details.ontoggle = () => (details.open ? opened.add(event.seq) : opened.delete(event.seq));
  return details;
}
