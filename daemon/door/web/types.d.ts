// The parts of the REST API's JSON that the pages read. A list may be null when it is empty.

type List<T> = T[] | null | undefined;
type Child = Node | string | number | false | null | undefined | Child[];

interface Task { id: string; name?: string; folder?: string; charter?: string; created: string; running: number }
interface Citadel { id: string; profile: string; status: string; isolation: string; owner?: string }
interface Effect { path: string; from?: string; change: string; kind: string; mode?: string; old_mode?: string }
interface Definition { change: string; kind: string; name?: string }
interface Finding { path: string; reason: string }
interface Repository {
  moves?: { in?: string; ref: string; old?: string; new?: string; commits?: number; rewritten?: boolean }[];
  config?: { in?: string; key: string; values?: string[] }[];
  hooks?: Effect[]; other?: Effect[]; staged?: Finding[]; broken?: Finding[]; index: boolean; omitted?: number;
}
interface Changes { created: number; modified: number; deleted: number; moved: number; ignored_count: number; repository?: Repository }
interface Ruling { verdict: string; judgements: List<{ subject: string; verdict: string; rules: List<string>; reason?: string }> }
interface Status {
  task: Task; effects: Changes; ruling: Ruling; digest?: string; behind: { both?: string[] };
  outline: List<{ path: string; symbols?: Definition[] }>; overlap?: { task: string; path: string }[];
}
interface Diff { patch: string; truncated: boolean; omitted?: Effect[] }
interface Problem { error?: string; cause?: string; fix?: string; conflicts?: Finding[]; request_id?: string }
interface CommitResult { checkpoint: number; ruling: Ruling; held?: Problem & { kind: string; by_other?: boolean } }
interface Step { number: number; title: string; total: number }
interface Session { id: string; citadel_id: string; status: string; agent: string; model?: string; turn: number; last_seq: number; started_at: string }
interface SessionEvent { seq: number; stream: string; data: string }
interface Approval {
  id: string; task: string; folder?: string; subject: string; action: string; program?: string; reason?: string;
  tool?: string; detail?: string; tenant?: string; rememberable: boolean; by_other?: boolean;
}
interface Decision { approval: Approval; answer: string }
interface Connection { timestamp: string; host: string; port?: number; ip: string; allow: boolean; reason: string; program?: string; method?: string; path?: string }
interface LogEvent { seq: number; time: string; kind: string; tool: string; action: string; args?: string[]; verdict: string; meta?: Record<string, string> }
interface Charge { time: string; tokens: number; cost_usd: number }
interface Spending {
  spent: { runs: number; tokens: number; cost: number; unpriced_tokens: number };
  budget: { cost_left: number | null; tokens_left: number | null } | null; series: List<Charge>;
}

/** What a tab of a task's page is given. */
interface TaskView {
  id: string;
  /** The task's route, and its Citadel's. */
  route: string; citadel: string;
  /** Ends when the user leaves. */
  signal: AbortSignal;
  /** Runs load now, and again whenever the task may have changed. */
  watch(load: () => Promise<void>): Promise<void>;
  refresh(): void;
}
