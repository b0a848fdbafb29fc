// Signs in, and shows the page that the URL's fragment names.

import { approvalsPage, openCount, watchApprovals } from "./approvals.js";
import { chroniclePage } from "./chronicle.js";
import { fill, h, part } from "./dom.js";
import { get, send, setToken, token } from "./rest.js";
import { signInPage, spendLink } from "./signin.js";
import { taskPage } from "./task.js";
import { tasksPage } from "./tasks.js";
import { announce, button, navLink, problem } from "./widgets.js";

const main = part("main");
let page = new AbortController();
/** @type {AbortController | undefined} */
let session;

/** @param {unknown} [reason] */
function signOut(reason) {
  setToken(null);
  page.abort();
  session?.abort();
  session = undefined;
  for (const selector of ["#sections", "#account", "#outcome"]) fill(part(selector));
  fill(main, signInPage(route, reason));
}

async function startSession() {
  const { principal } = await get("/v1/whoami");
  session?.abort();
  session = new AbortController();
  fill(part("#account"), h("span", "muted", principal.name), button("Sign out", async () => {
    await send("/dashboard/session", { method: "DELETE" }).finally(signOut);
  }, "quiet"));
  watchApprovals(session.signal);
}

async function route() {
  page.abort();
  const { signal } = (page = new AbortController());
  announce(null);
  try {
    await spendLink();
  } catch (error) {
    if (!token()) return signOut(error);
  }
  if (!token()) return signOut();
  try {
    if (!session) await startSession();
    const [, section = "", id = "", tab = "changes", detail = ""] = location.hash.split("/").map(decodeURIComponent);
    const elsewhere = section === "approvals" || section === "chronicle";
    fill(part("#sections"), navLink("#/", !elsewhere, "Tasks"),
      navLink("#/approvals", section === "approvals", "Approvals", openCount), navLink("#/chronicle", section === "chronicle", "Chronicle"));
    const content = await (section === "approvals" ? approvalsPage()
      : section === "chronicle" ? chroniclePage(signal)
      : id ? taskPage(id, tab, detail, signal) : tasksPage(signal));
    signal.throwIfAborted();
    const inTabs = document.activeElement?.closest(".tabs");
    fill(main, content);
    ((inTabs && part(".tabs [aria-current]")) || main).focus({ preventScroll: true });
    scrollTo(0, 0);
  } catch (error) {
    if (!signal.aborted) fill(main, problem(error));
  }
}

addEventListener("hashchange", route);
addEventListener("signed-out", (event) => signOut(/** @type {CustomEvent} */ (event).detail));
route();
