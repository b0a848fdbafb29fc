// A shell in the sandbox. It starts only when asked, since a running command holds up a commit.

import { fill, h, part } from "./dom.js";
import { post } from "./rest.js";
import { button, empty } from "./widgets.js";

/** @param {TaskView} view */
export async function terminalTab(view) {
  if (!part("#xterm")) return empty("This build has no terminal", "Use `runeward exec -- bash`, or build again after `make xterm`.");
  const screen = h("div", "screen"), state = h("span", { class: "muted", role: "status" }, "A shell in the task's copy, under its policy. It ends when you leave this tab.");
  let dispose = () => {};
  view.signal.addEventListener("abort", () => dispose());
  const start = button("Open a shell", async () => {
    dispose();
    dispose = await connect(view, screen, start, (reason) => {
      fill(state, reason || "The shell has ended.");
      fill(start, "Open a shell");
    });
    if (view.signal.aborted) dispose();
    fill(state, "Connected. Shift+Escape moves the focus out.");
    fill(start, "Start over");
  }, "primary");
  return [h("div", "bar", state, start), h("div", "console", screen)];
}

/** xterm.js makes style elements, which the page's policy admits only with its nonce. */
function admitStyles() {
  document.createElement = /** @type {any} */ ((/** @type {string} */ tag) => {
    const element = Document.prototype.createElement.call(document, tag);
    if (tag === "style") element.nonce = part("#xterm").nonce;
    return element;
  });
}

/** @param {TaskView} view @param {HTMLElement} screen @param {HTMLElement} outside @param {(reason: string) => void} ended */
async function connect(view, screen, outside, ended) {
  const [{ Terminal }, { FitAddon }] = await Promise.all(["xterm", "addon-fit"].map((name) => import(`./xterm/${name}.mjs`)));
  const { ticket } = await post(`${view.citadel}/terminal-ticket`);
  admitStyles();
  const { fontFamily, backgroundColor } = getComputedStyle(screen);
  // A link that a sandbox prints leads nowhere.
  const terminal = new Terminal({ fontFamily, fontSize: 13, theme: { background: backgroundColor }, linkHandler: { activate() {} } });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(screen);
  terminal.attachCustomKeyEventHandler((/** @type {KeyboardEvent} */ event) => {
    const leaves = event.key === "Escape" && event.shiftKey;
    if (leaves) outside.focus();
    return !leaves;
  });

  const socket = new WebSocket(`${location.origin.replace("http", "ws")}${view.citadel}/terminal?ticket=${ticket}`);
  socket.binaryType = "arraybuffer";
  const send = (/** @type {string | Uint8Array<ArrayBuffer>} */ data) => socket.readyState === WebSocket.OPEN && socket.send(data);
  const sizes = new ResizeObserver(() => {
    fit.fit();
    send(JSON.stringify({ type: "resize", rows: terminal.rows, cols: terminal.cols }));
  });
  socket.onopen = () => {
    sizes.observe(screen);
    terminal.focus();
  };
  socket.onmessage = ({ data }) => terminal.write(typeof data === "string" ? data : new Uint8Array(data));
  socket.onclose = ({ reason, wasClean }) => ended(reason || (wasClean ? "" : "The connection was refused or lost. The Chronicle tab shows any refusal."));
  terminal.onData((/** @type {string} */ keys) => send(new TextEncoder().encode(keys)));
  return () => {
    socket.onclose = socket.onmessage = null;
    socket.close();
    sizes.disconnect();
    terminal.dispose();
  };
}
