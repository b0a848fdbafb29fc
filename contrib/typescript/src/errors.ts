/** The fields by which an answer says that it is no success. */
export interface Answer {
  error?: string;
  code?: string;
  verdict?: string;
  reason?: string;
  approval_id?: string;
  refusal?: { reason: string; retryable: boolean; request_id: string; message: string };
  [more: string]: unknown;
}

/** A request has failed. `body` is the server's whole answer. */
export class RunewardError extends Error {
  readonly status: number;
  readonly body: Answer;
  readonly code: string;
  readonly approvalId: string;
  readonly retryable: boolean;

  constructor(status: number, body: Answer) {
    super(body.error || body.reason || `HTTP ${status}`);
    this.name = new.target.name;
    this.status = status;
    this.body = body;
    this.code = body.code ?? "";
    this.approvalId = body.approval_id ?? "";
    this.retryable = body.refusal?.retryable ?? false;
  }
}

/** The principal lacks the right. */
export class Forbidden extends RunewardError {}

/** Policy, a budget or an approver has said no. */
export class Denied extends RunewardError {}

/** The action waits for an approver, and has not run. */
export class Pending extends RunewardError {}

/** Nothing has run, for another reason. */
export class Refused extends RunewardError {}

/** Throws what an answer stands for. The order matters: the first three carry a refusal too. */
export function check(status: number, body: Answer, expected: number): void {
  if (body.code === "authz_denied") throw new Forbidden(status, body);
  if (body.verdict === "deny") throw new Denied(status, body);
  if (body.verdict === "require-approval" || (status === 202 && expected !== 202)) throw new Pending(status, body);
  if (body.refusal) throw new Refused(status, body);
  if (status !== expected) throw new RunewardError(status, body);
}
