// Works in a Citadel, then in a copy of a folder: example.ts URL CHARTER FOLDER, with RUNEWARD_TOKEN set.

import { Client, Denied, Pending } from "./src/index.ts";

declare const process: { argv: [string, string, string, string, string]; env: Record<string, string | undefined> };

const [, , base, charter, folder] = process.argv;
const client = new Client(base, process.env.RUNEWARD_TOKEN);

const citadel = (await client.createCitadel(charter)).id;
await client.writeFile(citadel, "greeting.txt", "hello");
console.log("shell:", (await client.shell(citadel, ["cat", "greeting.txt"])).stdout);
console.log(`tokens: ${(await client.reportUsage(citadel, 120, 0.01)).tokens}`);
try {
  await client.shell(citadel, ["rm", "greeting.txt"]);
} catch (error) {
  if (!(error instanceof Denied)) throw error;
  console.log("denied:", error.message);
}

const session = (await client.startSession(citadel, ["echo", "at work"])).id;
for await (const event of client.events(session)) {
  if (event.stream === "stdout") console.log("session:", event.data.trim());
}

const fork = (await client.fork(citadel)).id;
const restored = (await client.restoreSnapshot((await client.snapshot(citadel)).id)).id;
console.log("copies:", await client.readFile(fork, "greeting.txt"), "and", await client.readFile(restored, "greeting.txt"));
for (const each of [fork, restored, citadel]) await client.kill(each);

const task = (await client.createTask(folder)).id;
await client.writeFile(task, "package.json", "{}\n");
console.log((await client.diff(task)).patch.trimEnd());
try {
  await client.commit(task);
} catch (error) {
  if (!(error instanceof Pending)) throw error;
  console.log("pending:", error.message);
  await client.approve(error.approvalId);
  await client.commit(task);
}
console.log(`undone: ${await client.undo(task)}`);
await client.remove(task);
