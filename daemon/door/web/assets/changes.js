// The review: what a commit would write, the ruling on it, and what can be done about it.

import { drawDiff, drawEffect } from "./diff.js";
import { fill, h, painter } from "./dom.js";
import { Failure, get, post } from "./rest.js";
import { announce, badge, button, confirmed, count, empty, inBatches, narrow, taskLink, tone } from "./widgets.js";

/** @type {Record<string, string>} */
const verdicts = { allow: "Passes on its own", ask: "Needs approval", deny: "Policy forbids this commit" };

/** @param {TaskView} view @param {string} step */
export async function changesTab(view, step) {
  if (step) {
    const diff = await get(`${view.route}/diff?step=${encodeURIComponent(step)}`, view.signal);
    return [h("div", "bar", h("h2", "", `What step ${step} changed`), h("a", { href: taskLink(view.id) }, "All changes")),
      diff.patch || diff.omitted ? drawDiff(diff) : empty("No file changes")];
  }
  const summary = h("div", "stack"), files = h("div", "stack");
  const paint = painter(summary);
  /** @type {string | undefined | null} */
  let digest = null;
  let draw = () => {};
  narrow.addEventListener("change", () => draw(), { signal: view.signal });
  await view.watch(async () => {
    // The status comes first, so that its digest never covers more than the diff shows.
    /** @type {Status} */
    const status = await get(`${view.route}?limit=1000`, view.signal);
    if (status.digest !== digest) {
      const diff = await get(`${view.route}/diff`, view.signal);
      draw = () => fill(files, status.digest || diff.patch ? drawDiff(diff, status.outline) : empty("No changes", "The copy is the same as its base."));
      draw();
      digest = status.digest;
    }
    paint(status, () => drawSummary(view, status));
  });
  return [summary, files];
}

/** @param {TaskView} view @param {Status} status */
function drawSummary(view, status) {
  const { effects, ruling, behind, overlap, digest } = status;
  const kinds = /** @type {const} */ (["created", "modified", "deleted", "moved"]);
  const action = (/** @type {string} */ label, /** @type {(view: TaskView, status: Status) => Promise<string | false>} */ act, kind = "") =>
    button(label, async () => announce(await act(view, status).finally(view.refresh)), kind);
  return [
    h("div", "bar",
      h("div", "", h("h2", "", count(kinds.reduce((sum, kind) => sum + effects[kind], 0), "file change")),
        h("span", "muted", [...kinds.filter((kind) => effects[kind]).map((kind) => `${effects[kind]} ${kind}`),
          ...(effects.ignored_count ? [`${effects.ignored_count} ignored, to stay in the copy`] : [])].join(" · "))),
      h("div", "actions", status.task.folder && action("Undo last commit", undo),
        digest ? [action("Roll back", rollBack), status.task.folder && action("Commit", commit, "primary")] : action("Restore", restore))),
    digest && h("div", `notice ${tone(ruling.verdict)}`, h("strong", "", verdicts[ruling.verdict]), grounds(ruling)),
    behind.both && h("div", "notice warn", h("strong", "", "The folder has changed these too; a commit merges them"), behind.both.map((path) => h("p", "", h("code", "", path)))),
    overlap && h("div", "notice", h("strong", "", "Other tasks have changed these too"),
      overlap.map(({ task, path }) => h("p", "", h("code", "", path), " in ", h("a", { href: taskLink(task) }, task)))),
    effects.repository && drawRepository(effects.repository),
  ];
}

/** @param {Ruling} ruling */
function grounds(ruling) {
  const list = h("ul", "grounds");
  return [list, inBatches(list, ruling.judgements?.filter(({ verdict }) => verdict !== "allow") ?? [], 20, "reason", (judgement) =>
    h("li", "", badge(judgement.verdict), " ", h("code", "", judgement.subject), " ", judgement.reason, " ", h("span", "muted", !!judgement.rules?.length && `(${judgement.rules.join(", ")})`)))];
}

/** @param {Repository} git */
function drawRepository(git) {
  const row = (/** @type {Child} */ name, /** @type {Child[]} */ ...rest) => h("p", "", h("code", "", name), " ", rest);
  const short = (value = "none") => value.replace(/^([0-9a-f]{8})[0-9a-f]{32,}$/, "$1");
  return h("div", "card padded", h("h2", "", "Git"),
    git.moves?.map((move) => row([move.in && `${move.in}: `, move.ref], `${short(move.old)} → ${short(move.new)} `,
      !!move.commits && badge("", count(move.commits, "commit")), move.rewritten && badge("deny", "rewritten"))),
    git.config?.map((setting) => row([setting.in && `${setting.in}: `, setting.key], setting.values ? ["= ", h("code", "", setting.values.join(", "))] : "is unset")),
    [git.hooks, git.other].map((effects) => effects?.map(drawEffect)),
    [git.staged, git.broken].map((findings) => findings?.map(({ path, reason }) => row(path, reason))),
    git.index && h("p", "muted", "The index has changed."), !!git.omitted && h("p", "muted", `And ${git.omitted} more.`));
}

/** @param {TaskView} view @param {Status} shown */
async function commit(view, shown) {
  if ((await get(`${view.route}?limit=1`)).digest !== shown.digest) {
    throw new Failure({ error: "the task has changed since this page was drawn", fix: "read the new diff, then commit" });
  }
  /** @type {CommitResult} */
  let result = await post(`${view.route}/commit`);
  if (result.held?.kind === "approval" && !result.held.by_other && result.ruling.verdict !== "deny") {
    const remember = h("input", { type: "checkbox" });
    if (!(await confirmed("Approve this commit?", "Approve and commit", grounds(result.ruling), h("label", "", remember, " Let changes like these pass from now on")))) return false;
    result = await post(`${view.route}/commit`, { approved: shown.digest, remember: remember.checked });
  }
  if (result.held) throw new Failure(result.held);
  return result.checkpoint ? `Committed, with checkpoint ${result.checkpoint}.` : "There was nothing to commit.";
}

/** @param {TaskView} view */
async function rollBack(view) {
  if (!(await confirmed("Roll back this task?", "Roll back", h("p", "", "Its changes are set aside, and Restore brings them back. Your folder is not touched.")))) return false;
  return `Set ${count((await post(`${view.route}/rollback`)).changes, "change")} aside.`;
}

/** @param {TaskView} view */
async function restore(view) {
  return `Restored ${count((await post(`${view.route}/restore`)).restored.changes, "change")}.`;
}

/** @param {TaskView} view */
async function undo(view) {
  if (!(await confirmed("Undo the last commit?", "Undo", h("p", "", "This takes the task's last commit back out of your folder.")))) return false;
  const { checkpoint, changes } = await post(`${view.route}/undo`);
  return checkpoint ? `Undid ${count(changes, "change")} of checkpoint ${checkpoint}.` : "There is no commit to undo.";
}
