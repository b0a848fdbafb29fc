import type * as o from "./objects.ts";
import { Transport } from "./transport.ts";

function at(collection: string, id: string, rest = ""): string {
  if (["", ".", ".."].includes(id)) throw new TypeError(`"${id}" is no id`);
  return `/${collection}/${encodeURIComponent(id)}${rest}`;
}

/** Talks to one `runeward serve`, with one method for each route. */
export class Client extends Transport {
  // Citadels

  async createCitadel(profile: string): Promise<o.Citadel> {
    return this.request("POST", "/citadels", { profile }, 201);
  }

  async citadels(): Promise<o.Citadel[]> {
    return (await this.request<{ sandboxes: o.Citadel[] }>("GET", "/citadels")).sandboxes;
  }

  async citadel(citadel: string): Promise<o.Citadel> {
    return this.request("GET", at("citadels", citadel));
  }

  async kill(citadel: string): Promise<void> {
    await this.request("DELETE", at("citadels", citadel));
  }

  async fork(citadel: string, profile?: string): Promise<o.Citadel> {
    return this.request("POST", at("citadels", citadel, "/fork"), { profile }, 201);
  }

  async snapshot(citadel: string, name?: string): Promise<o.Snapshot> {
    return this.request("POST", at("citadels", citadel, "/snapshot"), { name }, 201);
  }

  async snapshots(): Promise<o.Snapshot[]> {
    return (await this.request<{ snapshots: o.Snapshot[] }>("GET", "/snapshots")).snapshots;
  }

  async restoreSnapshot(snapshot: string): Promise<o.Citadel> {
    return this.request("POST", at("snapshots", snapshot, "/restore"), {}, 201);
  }

  // Governed calls. A command that fails is no error; see its exit_code.

  async shell(citadel: string, command: string[], workdir?: string): Promise<o.Result> {
    return this.request("POST", at("citadels", citadel, "/shell/exec"), { command, workdir });
  }

  async python(citadel: string, code: string): Promise<o.Result> {
    return this.request("POST", at("citadels", citadel, "/code/python"), { code });
  }

  async node(citadel: string, code: string): Promise<o.Result> {
    return this.request("POST", at("citadels", citadel, "/code/node"), { code });
  }

  async readFile(citadel: string, path: string): Promise<string> {
    return (await this.request<{ content: string }>("POST", at("citadels", citadel, "/file/read"), { path })).content;
  }

  async writeFile(citadel: string, path: string, content: string): Promise<number> {
    return (await this.request<{ bytes: number }>("POST", at("citadels", citadel, "/file/write"), { path, content })).bytes;
  }

  async listFiles(citadel: string, path?: string): Promise<string> {
    return (await this.request<{ output: string }>("POST", at("citadels", citadel, "/file/list"), { path })).output;
  }

  async searchFiles(citadel: string, query: string, path?: string): Promise<string> {
    return (await this.request<{ output: string }>("POST", at("citadels", citadel, "/file/search"), { query, path })).output;
  }

  async reportUsage(citadel: string, tokens: number, costUsd: number): Promise<o.Usage> {
    return this.request("POST", at("citadels", citadel, "/usage"), { tokens, cost_usd: costUsd });
  }

  // Approvals

  async approvals(): Promise<o.Approval[]> {
    return (await this.request<{ approvals: o.Approval[] }>("GET", "/conclave")).approvals;
  }

  async approve(approval: string): Promise<void> {
    await this.request("POST", at("conclave", approval, "/approve"));
  }

  async deny(approval: string): Promise<void> {
    await this.request("POST", at("conclave", approval, "/deny"));
  }

  // Sessions

  async startSession(citadel: string, command: string[]): Promise<o.Session> {
    return this.request("POST", at("citadels", citadel, "/agent-sessions"), { command }, 202);
  }

  async nextTurn(session: string, command: string[]): Promise<o.Session> {
    return this.request("POST", at("agent-sessions", session, "/turns"), { command }, 202);
  }

  async session(session: string): Promise<o.Session> {
    return this.request("GET", at("agent-sessions", session));
  }

  /** Yields the events after a sequence number, until the turn ends. */
  events(session: string, after = 0): AsyncGenerator<o.SessionEvent> {
    return this.stream(at("agent-sessions", session, "/stream"), { after });
  }

  async cancel(session: string): Promise<boolean> {
    return (await this.request<{ canceled: boolean }>("POST", at("agent-sessions", session, "/cancel"))).canceled;
  }

  // Tasks. Each is a Citadel too, so the calls above take its id.

  async createTask(folder: string, options: { name?: string; profile?: string } = {}): Promise<o.Task> {
    return (await this.request<{ task: o.Task }>("POST", "/tasks", { folder, ...options }, 201)).task;
  }

  async tasks(): Promise<o.Task[]> {
    return (await this.request<{ tasks: o.Task[] }>("GET", "/tasks")).tasks;
  }

  async status(task: string): Promise<o.Status> {
    return this.request("GET", at("tasks", task));
  }

  async diff(task: string, options: { step?: number; paths?: string[] } = {}): Promise<o.Diff> {
    return this.request("GET", at("tasks", task, "/diff"), { step: options.step, path: options.paths });
  }

  async steps(task: string): Promise<o.Step[]> {
    return (await this.request<{ steps: o.Step[] }>("GET", at("tasks", task, "/steps"))).steps;
  }

  async log(task: string, options: { tail?: number; kinds?: string[] } = {}): Promise<o.LogEvent[]> {
    return (await this.request<{ events: o.LogEvent[] }>("GET", at("tasks", task, "/log"), { tail: options.tail, kind: options.kinds })).events;
  }

  async history(task: string): Promise<o.HistoryEntry[]> {
    return (await this.request<{ history: o.HistoryEntry[] }>("GET", at("tasks", task, "/history"))).history;
  }

  async spending(task: string): Promise<o.Spending> {
    return this.request("GET", at("tasks", task, "/spending"));
  }

  async run(task: string, prompt: string, options: { agent?: string; model?: string } = {}): Promise<o.Session> {
    return this.request("POST", at("tasks", task, "/run"), { prompt, ...options }, 202);
  }

  /** Writes the changes to the folder. `approved` is the digest of those that an approver has reviewed. */
  async commit(task: string, options: { paths?: string[]; approved?: string } = {}): Promise<o.Commit> {
    return this.request("POST", at("tasks", task, "/commit"), options);
  }

  /** Takes back the newest commit. Returns its checkpoint, or 0 if there was none. */
  async undo(task: string): Promise<number> {
    return (await this.request<{ checkpoint: number }>("POST", at("tasks", task, "/undo"))).checkpoint;
  }

  async rollback(task: string): Promise<o.Discard> {
    return this.request("POST", at("tasks", task, "/rollback"));
  }

  async restore(task: string): Promise<o.Discard> {
    return (await this.request<{ restored: o.Discard }>("POST", at("tasks", task, "/restore"))).restored;
  }

  async sync(task: string, options: { markers?: boolean } = {}): Promise<o.Sync> {
    return this.request("POST", at("tasks", task, "/sync"), options);
  }

  async rewind(task: string, step: number): Promise<o.Step> {
    return (await this.request<{ step: o.Step }>("POST", at("tasks", task, "/rewind"), { step })).step;
  }

  async forkTask(task: string, options: { step?: number; name?: string } = {}): Promise<o.Task> {
    return (await this.request<{ task: o.Task }>("POST", at("tasks", task, "/fork"), options, 201)).task;
  }

  async stop(task: string): Promise<o.Task> {
    return this.request("POST", at("tasks", task, "/stop"));
  }

  async remove(task: string): Promise<o.Discard> {
    return this.request("DELETE", at("tasks", task));
  }
}
