import { h, painter } from "./dom.js";
import { get } from "./rest.js";
import { badge, empty, table, when } from "./widgets.js";

/** @param {TaskView} view */
export async function connectionsTab(view) {
  const list = h("div");
  const paint = painter(list);
  await view.watch(async () => {
    /** @type {{decisions: List<Connection>}} */
    const { decisions } = await get(`${view.citadel}/perimeter`, view.signal);
    paint(decisions, () => !decisions?.length ? empty("No connections", "Each one that the task attempts shows here, with its verdict.")
      : table(["Destination", "Verdict", "Program", "Reason", "Time"], decisions.toReversed().map((each) => [
        h("code", "", each.method && `${each.method} `, each.host || each.ip, !!each.port && `:${each.port}`, each.path),
        each.allow ? badge("allow", "allowed") : badge("deny", "refused"), h("code", "", each.program), each.reason, when(each.timestamp),
      ])));
  });
  return list;
}
