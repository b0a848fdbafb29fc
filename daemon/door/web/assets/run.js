// An agent's latest session as it happens, beside the task's steps.

import { append, fill, h, lines, painter } from "./dom.js";
import { get, post, readEvents, send } from "./rest.js";
import { announce, badge, button, confirmed, count, empty, taskLink } from "./widgets.js";

const keptEntries = 2000;

/** @param {TaskView} view */
export async function runTab(view) {
  const header = h("div", "bar"), steps = h("div"), busy = h("p", "busy muted");
  const transcript = h("div", { class: "transcript", role: "log", tabindex: "0", "aria-label": "Transcript" },
    empty("No agent has worked here", "Give one a prompt below, or with `runeward run`."));
  const paintHeader = painter(header), paintSteps = painter(steps);
  /** @type {Session | undefined} */
  let session;
  let seen = 0, following = false;
  keepAtEnd(transcript);

  await view.watch(async () => {
    /** @type {[{sessions: List<Session>}, {steps: List<Step>}]} */
    const [{ sessions }, stored] = await Promise.all([get("/v1/agent-sessions", view.signal), get(`${view.route}/steps`, view.signal)]);
    paintSteps(stored, () => drawSteps(view, stored.steps ?? []));
    const latest = sessions?.filter((each) => each.citadel_id === view.id).sort((a, b) => Date.parse(a.started_at) - Date.parse(b.started_at)).at(-1);
    if (!latest) return;
    const route = `/v1/agent-sessions/${latest.id}`, running = latest.status === "running";
    paintHeader([latest.id, latest.turn, latest.status], () => [
      h("div", "heading", h("h2", "", latest.agent), badge(latest.status), h("span", "muted", latest.model), h("span", "muted", `turn ${latest.turn}`)),
      running ? button("Cancel the turn", () => post(`${route}/cancel`)) : h("a", { href: taskLink(view.id) }, "Review the changes"),
    ]);
    if (following) return;
    if (latest.id !== session?.id) {
      seen = 0;
      fill(transcript);
    }
    session = latest;
    if (!running && seen >= latest.last_seq) return;
    const stream = await send(`${route}/stream?after=${seen}`, { signal: view.signal });
    following = true;
    readEvents(stream, (/** @type {SessionEvent} */ event) => {
      if (!event.seq) return;
      seen = event.seq;
      fill(busy, event.stream === "busy" && event.data);
      record(view, transcript, event);
    }).catch(() => {}).finally(() => { // the next round goes on from what was seen
      following = false;
      if (running) view.refresh();
    });
  });
  return h("div", "run", h("section", "card", header, transcript, busy, promptForm(view)), h("section", "card padded", h("h2", "", "Steps"), steps));
}

/** Scrolls along with new entries, unless the reader has scrolled back.
 * @param {HTMLElement} transcript */
function keepAtEnd(transcript) {
  let atEnd = true, top = 0;
  const follow = () => void (atEnd && transcript.scrollTo(0, transcript.scrollHeight));
  transcript.onscroll = () => {
    atEnd = transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight < 40 || (atEnd && transcript.scrollTop >= top);
    top = transcript.scrollTop;
  };
  new ResizeObserver(follow).observe(transcript);
  new MutationObserver(follow).observe(transcript, { childList: true, subtree: true });
}

/** @param {TaskView} view @param {HTMLElement} transcript @param {SessionEvent} event */
function record(view, transcript, { stream, data }) {
  if (stream === "busy" || (stream === "status" && data === "running")) return;
  const last = transcript.lastElementChild;
  if (stream === "tool") {
    /** @type {{title: string, failed?: boolean, step?: Step}} */
    const { title, failed, step } = JSON.parse(data);
    append(transcript, h("div", "tool", h("b", failed ? "bad" : "good", failed ? "✗" : "✓"), h("code", "", title),
      !!step?.total && h("a", { href: taskLink(view.id, `changes/${step.number}`) }, `step ${step.number}`)));
  } else if (stream === "status") append(transcript, h("div", "", badge(data)));
  else if (stream === "stdout" && last?.className === "said stdout") append(last, lines(data));
  else append(transcript, h("div", `said ${stream}`, lines(data)));
  if (transcript.childElementCount > keptEntries) {
    transcript.firstElementChild?.remove();
    transcript.classList.add("shortened");
  }
}

/** @param {TaskView} view @param {Step[]} steps */
function drawSteps(view, steps) {
  if (steps.length === 0) return h("p", "muted", "Each piece of an agent's work becomes a step that you can go back to.");
  return h("ol", "steps", [{ number: 0, title: "Before the first step", total: 0 }, ...steps.filter((step) => step.number > 0)].map(({ number, title, total }) => {
    const rewind = button("Rewind", async () => {
      if (!(await confirmed(`Rewind to step ${number}?`, "Rewind", h("p", "", "The copy goes back to how it was then. Later steps are kept, so you can return.")))) return;
      await post(`${view.route}/rewind`, { step: number });
      announce(`Rewound to step ${number}.`);
      view.refresh();
    }, "quiet");
    rewind.ariaLabel = `Rewind to step ${number}`;
    return h("li", "", h("span", "muted", number),
      h("div", "", h("div", "title", title), total > 0 && h("a", { href: taskLink(view.id, `changes/${number}`) }, count(total, "change"))), rewind);
  }));
}

/** @param {TaskView} view */
function promptForm(view) {
  const prompt = h("textarea", { rows: "2", placeholder: "Tell the agent what to do next", "aria-label": "Prompt" });
  const run = button("Run", async () => {
    await post(`${view.route}/run`, { prompt: prompt.value });
    prompt.value = "";
    view.refresh();
  });
  prompt.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run.click();
  };
  return h("div", "prompt", prompt, run);
}
