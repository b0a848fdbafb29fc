"""Works in a Citadel, then in a copy of a folder: example.py URL CHARTER FOLDER, with RUNEWARD_TOKEN set."""

import os
import sys

from runeward import Client, Denied, Pending

base, charter, folder = sys.argv[1:]
client = Client(base, os.environ["RUNEWARD_TOKEN"])

citadel = client.create_citadel(charter)["id"]
client.write_file(citadel, "greeting.txt", "hello")
print("shell:", client.shell(citadel, ["cat", "greeting.txt"])["stdout"])
print("tokens:", client.report_usage(citadel, 120, 0.01)["tokens"])
try:
    client.shell(citadel, ["rm", "greeting.txt"])
except Denied as denial:
    print("denied:", denial)

session = client.start_session(citadel, ["echo", "at work"])["id"]
print("session:", "".join(event["data"] for event in client.events(session) if event["stream"] == "stdout").strip())

fork = client.fork(citadel)["id"]
restored = client.restore_snapshot(client.snapshot(citadel)["id"])["id"]
print("copies:", client.read_file(fork, "greeting.txt"), "and", client.read_file(restored, "greeting.txt"))
for each in (fork, restored, citadel):
    client.kill(each)

task = client.create_task(folder)["id"]
client.write_file(task, "package.json", "{}\n")
print(client.diff(task)["patch"], end="")
try:
    client.commit(task)
except Pending as held:
    print("pending:", held)
    client.approve(held.approval_id)
    client.commit(task)
print("undone:", client.undo(task))
client.remove(task)
