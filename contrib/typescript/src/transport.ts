import { check, RunewardError } from "./errors.ts";

type Fields = Record<string, string | number | boolean | string[] | undefined>;

/** HTTP that follows no redirect, so a token reaches its server alone. */
export class Transport {
  readonly #base: string;
  readonly #headers: Record<string, string> = { "Content-Type": "application/json" };

  constructor(base: string, token = "") {
    if (!/^https?:\/\/./.test(base)) throw new TypeError(`"${base}" is no server's address; give one like http://127.0.0.1:8080`);
    this.#base = base.replace(/\/+$/, "") + "/v1";
    if (token) this.#headers.Authorization = `Bearer ${token}`;
  }

  /** Reaches any route beneath /v1. The fields are a GET's query, or else the body. */
  async request<T>(method: string, path: string, fields: Fields = {}, expected = 200): Promise<T> {
    return read<T>(await this.#open(method, path, fields), expected);
  }

  /** Yields the data of each server-sent event, which is one line of JSON. */
  protected async *stream<T>(path: string, fields: Fields): AsyncGenerator<T> {
    const response = await this.#open("GET", path, fields);
    if (response.status !== 200 || !response.body) return read(response, 200);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    try {
      let partial = "";
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
        const lines = (partial + chunk.value).split("\n");
        partial = lines.pop() ?? "";
        for (const line of lines) {
          if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
        }
      }
    } finally {
      await reader.cancel();
    }
  }

  #open(method: string, path: string, fields: Fields): Promise<Response> {
    const url = new URL(this.#base + path);
    const init: RequestInit = { method, headers: this.#headers, redirect: "manual" };
    if (method === "GET") {
      for (const [name, values] of Object.entries(fields)) {
        for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value));
      }
    } else if (Object.keys(fields).length > 0) {
      init.body = JSON.stringify(fields);
    }
    return fetch(url, init);
  }
}

async function read<T>(response: Response, expected: number): Promise<T> {
  const body = await response.json().catch(() => null);
  if (typeof body !== "object" || body === null) {
    throw new RunewardError(response.status, { error: `HTTP ${response.status}, with an answer that is not the API's` });
  }
  check(response.status, body, expected);
  return body;
}
