// The list of tasks and Citadels.

import { h, painter } from "./dom.js";
import { get, repeat } from "./rest.js";
import { badge, empty, problem, table, taskLink, taskName, when } from "./widgets.js";

/** @param {AbortSignal} signal */
export async function tasksPage(signal) {
  const list = h("div", "stack");
  const paint = painter(list);
  repeat(signal, 3000, async () => {
    /** @type {[{tasks: List<Task>}, {sandboxes: List<Citadel>}]} */
    const [{ tasks }, { sandboxes }] = await Promise.all([get("/v1/tasks", signal), get("/v1/citadels", signal)]);
    paint([tasks, sandboxes], () => draw(tasks ?? [], sandboxes ?? []));
  }, (error) => paint(String(error), () => problem(error)));
  return list;
}

/** @param {Task[]} tasks @param {Citadel[]} citadels */
function draw(tasks, citadels) {
  const byID = new Map(tasks.map((task) => [task.id, task]));
  const onFolders = tasks.filter((task) => task.folder).sort((a, b) => Date.parse(b.created) - Date.parse(a.created));
  const others = citadels.filter((citadel) => !byID.get(citadel.id)?.folder);
  return [
    h("h1", "", "Tasks"),
    onFolders.length === 0 ? empty("No tasks yet", "In a project's folder, run `runeward run \"your prompt\"` or `runeward exec -- COMMAND`.")
      : table(["Task", "State", "Folder", "Id", "Created"], onFolders.map((task) => [
        h("a", { class: "name", href: taskLink(task.id, task.running ? "run" : "changes") }, taskName(task)),
        badge(task.running ? "running" : "idle"), h("code", "", task.folder), h("code", "muted", task.id), when(task.created),
      ])),
    others.length > 0 && [h("h2", "", "Citadels"), table(["Citadel", "State", "Charter", "Isolation", "Tenant"], others.map((citadel) => [
      h("a", { class: "name", href: taskLink(citadel.id, "chronicle") }, byID.get(citadel.id)?.name || citadel.id),
      badge(citadel.status), citadel.profile, citadel.isolation, citadel.owner,
    ]))],
  ];
}
