// The open questions. While their stream is held, an action that asks waits for its answer.

import { fill, h, painter, part } from "./dom.js";
import { post, readEvents, repeat, send } from "./rest.js";
import { badge, button, empty, problem, table, taskLink, taskName } from "./widgets.js";

export const openCount = h("span", "badge warn");
const page = h("div", { class: "stack", id: "approvals" });
const paintPage = painter(page), paintTray = painter(part("#questions"));
/** @type {Map<string, Approval>} */
const open = new Map();
/** @type {Decision[]} */
let answered = [];
/** @type {unknown} */
let failure;

export const approvalsPage = async () => page;

/** @param {AbortSignal} signal */
export function watchApprovals(signal) {
  const reset = (/** @type {unknown} */ error) => {
    failure = error;
    open.clear();
    draw();
  };
  answered = [];
  reset(null);
  signal.addEventListener("abort", () => reset(null));
  repeat(signal, 2000, async () => {
    const stream = await send("/v1/conclave/stream", { signal });
    reset(null);
    await readEvents(stream, (data, event) => {
      if (event === "asked") open.set(data.id, data);
      if (event === "answered") {
        open.delete(data.approval.id);
        answered = [data, ...answered.slice(0, 49)];
      }
      draw();
    });
  }, reset);
}

function draw() {
  const questions = [...open.values()];
  fill(openCount, open.size > 0 && open.size);
  document.title = open.size ? `(${open.size}) Runeward` : "Runeward";
  // A commit is answered beside its diff.
  const urgent = questions.find(({ subject }) => subject !== "commit");
  paintTray(urgent?.id, () => urgent && question(urgent));
  paintPage([[...open.keys()], answered, String(failure)], () => [
    h("h1", "", "Approvals"),
    failure ? problem(failure) : questions.length ? questions.map(question)
      : empty("Nothing waits for you", "While the dashboard is open, a connection or command that needs approval waits here for your answer."),
    answered.length > 0 && [h("h2", "", "Answered"), table(["Action", "Answer", "Kind", "Task"], answered.map(({ approval, answer }) =>
      [h("code", "", approval.action), badge(answer), approval.subject, askedBy(approval)]))],
  ]);
}

/** @param {Approval} approval */
const askedBy = ({ task, folder }) => h("a", { href: taskLink(task) }, folder && `${taskName({ id: task, folder })} · `, task);

/** @param {Approval} approval */
function question(approval) {
  const answer = (/** @type {string} */ verb, body = {}) => () => post(`/v1/conclave/${encodeURIComponent(approval.id)}/${verb}`, body);
  const approvals = [approval.rememberable && button("Always allow", answer("approve", { remember: true })), button("Approve", answer("approve"), "primary")];
  // A click that was meant for the question before must not approve this one.
  for (const each of approvals) {
    if (!each) continue;
    each.disabled = true;
    setTimeout(() => (each.disabled = false), 500);
  }
  return h("div", "card question",
    h("div", "",
      h("p", "", badge("ask", approval.tool || approval.subject), " ", approval.program && [h("code", "", approval.program), " in "], askedBy(approval),
        approval.tenant && ` of ${approval.tenant}`),
      h("code", "action", approval.action), h("p", "", approval.detail), h("p", "muted", approval.reason),
      approval.by_other && h("p", "muted", "Only an administrator who is not the task's owner may approve.")),
    h("div", "actions", button("Deny", answer("deny")), approvals));
}
