// One task's page: its heading, its tabs, and what keeps them current.

import { changesTab } from "./changes.js";
import { chronicleTab } from "./chronicle.js";
import { connectionsTab } from "./connections.js";
import { fill, h, painter } from "./dom.js";
import { get, readEvents, repeat, send } from "./rest.js";
import { runTab } from "./run.js";
import { spendingTab } from "./spending.js";
import { terminalTab } from "./terminal.js";
import { badge, empty, navLink, problem, taskLink, taskName } from "./widgets.js";

/** @type {Map<string, (view: TaskView, detail: string) => Promise<Child>>} */
const tabs = new Map(Object.entries({
  Changes: changesTab, Run: runTab, Connections: connectionsTab, Spending: spendingTab, Terminal: terminalTab, Chronicle: chronicleTab,
}));

/** @param {string} id @param {string} tab @param {string} detail @param {AbortSignal} signal */
export async function taskPage(id, tab, detail, signal) {
  const heading = h("div", "heading");
  const trouble = h("div");
  const view = follow(id, signal, trouble);
  const paint = painter(heading);
  const open = [...tabs].find(([name]) => name.toLowerCase() === tab)?.[1];
  const [content] = await Promise.all([open?.(view, detail).catch(problem) ?? empty("No such page"), view.watch(async () => {
    /** @type {{tasks: List<Task>}} */
    const { tasks } = await get("/v1/tasks", signal);
    const task = tasks?.find((each) => each.id === id);
    paint(task, () => [h("h1", "", taskName(task ?? { id })), task && badge(task.running ? "running" : "idle"),
      h("code", "muted", id), h("code", "muted", task?.folder)]);
  })]);
  return h("div", "stack", heading,
    h("nav", { class: "tabs", "aria-label": "Task" }, [...tabs.keys()].map((name) => navLink(taskLink(id, name.toLowerCase()), name.toLowerCase() === tab, name))),
    trouble, content);
}

/** Reloads what is watched after the task's events, one round at a time however many there are.
 * @param {string} id @param {AbortSignal} signal @param {Element} trouble @returns {TaskView} */
function follow(id, signal, trouble) {
  const route = `/v1/tasks/${encodeURIComponent(id)}`;
  /** @type {(() => Promise<void>)[]} */
  const loads = [];
  let due = 0;
  // A second round catches what settles just after its event, such as a command's end.
  const refresh = () => void (due = 2);
  const failed = (/** @type {unknown} */ error) => fill(trouble, problem(error));
  repeat(signal, 2000, async () => readEvents(await send(`${route}/log/stream?tail=1`, { signal }), refresh), failed);
  repeat(signal, 600, async () => {
    if (document.hidden || due === 0) return;
    due--;
    await Promise.all(loads.map((load) => load()));
    fill(trouble);
  }, failed);
  return {
    id, route, citadel: `/v1/citadels/${encodeURIComponent(id)}`, signal, refresh,
    watch: (load) => load().finally(() => loads.push(load)),
  };
}
