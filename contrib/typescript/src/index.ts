export { Client } from "./client.ts";
export { Denied, Forbidden, Pending, Refused, RunewardError } from "./errors.ts";
export type * from "./objects.ts";
