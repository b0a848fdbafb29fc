import { fill, h } from "./dom.js";
import { send, setToken } from "./rest.js";
import { problem } from "./widgets.js";

/** Swaps the code of a one-time link, if the URL has one, for a token. */
export async function spendLink() {
  const code = /^#code=(.*)/.exec(location.hash)?.[1];
  if (code === undefined) return;
  history.replaceState(null, "", "#/");
  setToken((await (await send("/dashboard/session", { method: "POST" }, code)).json()).token);
}

/** @param {() => void} signedIn @param {unknown} reason */
export function signInPage(signedIn, reason) {
  const failure = h("div", "", !!reason && problem(reason));
  const input = h("input", { id: "token", type: "password", autocomplete: "off", required: "required" });
  const form = h("form", "card sign-in", h("h1", "", "Sign in"), failure,
    h("p", "muted", "Run ", h("code", "", "runeward dashboard"), " for a link that signs you in, or paste a token."),
    h("label", { for: "token" }, "Token"), input, h("button", "primary", "Sign in"));
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      await send("/v1/whoami", {}, input.value.trim());
      setToken(input.value.trim());
      signedIn();
    } catch (error) {
      fill(failure, problem(error));
    }
  };
  return form;
}
