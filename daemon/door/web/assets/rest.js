// The REST API, and the token that opens it.

const tokenKey = "runeward-token";

export class Failure extends Error {
  /** @param {Problem} problem */
  constructor(problem, status = 0) {
    super(problem.error ?? problem.cause ?? `the server answered ${status}`);
    this.problem = problem;
    this.status = status;
  }
}

export const token = () => sessionStorage.getItem(tokenKey);

/** @param {string | null} value */
export function setToken(value) {
  if (value === null) sessionStorage.removeItem(tokenKey);
  else sessionStorage.setItem(tokenKey, value);
}

/** @param {string} route @param {RequestInit} options */
export async function send(route, options, bearer = token()) {
  if (!/^[ -~]*$/.test(bearer ?? "")) throw new Failure({ error: "that is no token", fix: "copy it again, and nothing else with it" });
  const response = await fetch(route, { ...options, headers: { Authorization: `Bearer ${bearer}` } }).catch(() => {
    options.signal?.throwIfAborted();
    throw new Failure({ error: "the server does not answer", fix: "run `runeward dashboard` again, or start `runeward serve`" });
  });
  if (response.ok) return response;
  const problem = await response.clone().json().catch(() => ({}));
  if (problem.held) return response; // a ruling, which is an answer
  const failure = new Failure(problem, response.status);
  if (response.status === 401 && bearer === token()) dispatchEvent(new CustomEvent("signed-out", { detail: failure }));
  throw failure;
}

/** @param {string} route @param {AbortSignal} [signal] */
export const get = async (route, signal) => (await send(route, { signal })).json();

/** @param {string} route */
export const post = async (route, body = {}) => (await send(route, { method: "POST", body: JSON.stringify(body) })).json();

/** Reads server-sent events to their end. EventSource could not send the token.
 * @param {Response} response @param {(data: any, event: string) => void} receive */
export async function readEvents(response, receive) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; (chunk = (await reader?.read())?.value) !== undefined; ) {
    const frames = (rest + chunk).split("\n\n");
    rest = frames.pop() ?? "";
    for (const frame of frames) {
      const field = (/** @type {string} */ name) => frame.split("\n").find((line) => line.startsWith(`${name}: `))?.slice(name.length + 2);
      const data = field("data");
      if (data) receive(JSON.parse(data), field("event") ?? "");
    }
  }
}

/** Runs work until the signal ends or the right is denied, with a pause after each round.
 * @param {AbortSignal} signal @param {number} pause @param {() => Promise<void>} work @param {(error: unknown) => void} failed */
export async function repeat(signal, pause, work, failed) {
  while (!signal.aborted) {
    try {
      await work();
    } catch (error) {
      if (!signal.aborted) failed(error);
      if (error instanceof Failure && error.status === 403) return;
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
