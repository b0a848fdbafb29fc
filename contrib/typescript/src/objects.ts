// The main fields of the API's objects. Answers may hold more.

export interface Citadel {
  id: string;
  profile: string;
  backend: string;
  image: string;
  status: string;
  isolation: string;
  owner?: string;
  forked_from?: string;
}

export interface Result {
  verdict: string;
  exit_code: number;
  stdout: string;
  stderr: string;
  duration_ms: number;
}

export interface Usage {
  tokens: number;
  cost_usd: number;
}

export interface Approval {
  id: string;
  sandbox: string;
  tool: string;
  action: string;
  reason: string;
  created: string;
}

export interface Snapshot {
  id: string;
  name: string;
  profile: string;
  created: string;
}

export interface Session {
  id: string;
  citadel_id: string;
  status: string;
  turn: number;
  last_seq: number;
}

export interface SessionEvent {
  seq: number;
  time: string;
  stream: string;
  data: string;
}

export interface Task {
  id: string;
  name?: string;
  folder?: string;
  charter?: string;
  created: string;
  awake: boolean;
}

export interface Effect {
  path: string;
  change: string;
  kind: string;
}

export interface Changes {
  created: number;
  modified: number;
  deleted: number;
  moved: number;
  effects: Effect[] | null;
}

export interface Judgement {
  subject: string;
  verdict: string;
  rules: string[] | null;
}

export interface Ruling {
  verdict: string;
  judgements: Judgement[] | null;
}

export interface Status {
  task: Task;
  effects: Changes;
  ruling: Ruling;
  digest?: string;
}

export interface Diff {
  files: number;
  patch: string;
  truncated: boolean;
}

export interface Step {
  number: number;
  title: string;
  effects: Effect[] | null;
  total: number;
}

export interface Commit {
  checkpoint: number;
  effects: Changes;
  ruling: Ruling;
}

export interface Discard {
  task: Task;
  removed: boolean;
  changes: number;
}

export interface HistoryEntry {
  action: string;
  checkpoint: number;
  time: string;
}

export interface LogEvent {
  seq: number;
  time: string;
  kind: string;
  tool: string;
  action: string;
  verdict: string;
}

export interface Spent {
  runs: number;
  tokens: number;
  cost: number;
}

export interface SpendingPoint {
  time: string;
  tokens: number;
  cost_usd: number;
}

export interface Spending {
  spent: Spent;
  series: SpendingPoint[];
}

export interface Sync {
  taken?: string[];
  kept?: string[];
}
