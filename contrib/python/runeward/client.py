"""One method for each route."""

from collections.abc import Iterator
from typing import cast
from urllib.parse import quote

from . import objects as o
from .transport import Transport


def _at(collection: str, id: str, rest: str = "") -> str:
    if id in ("", ".", ".."):
        raise ValueError(f"{id!r} is no id")
    return f"/{collection}/{quote(id, safe='')}{rest}"


class Client:
    """Talks to one `runeward serve`. The default timeout outlasts a call's wait for an approver."""

    def __init__(self, base: str, token: str = "", timeout: float = 330) -> None:
        transport = Transport(base, token, timeout)
        self.request = transport.request
        self._stream = transport.stream

    # Citadels

    def create_citadel(self, profile: str) -> o.Citadel:
        return cast(o.Citadel, self.request("POST", "/citadels", 201, profile=profile))

    def citadels(self) -> list[o.Citadel]:
        return list(self.request("GET", "/citadels")["sandboxes"])

    def citadel(self, citadel: str) -> o.Citadel:
        return cast(o.Citadel, self.request("GET", _at("citadels", citadel)))

    def kill(self, citadel: str) -> None:
        self.request("DELETE", _at("citadels", citadel))

    def fork(self, citadel: str, profile: str | None = None) -> o.Citadel:
        return cast(o.Citadel, self.request("POST", _at("citadels", citadel, "/fork"), 201, profile=profile))

    def snapshot(self, citadel: str, name: str | None = None) -> o.Snapshot:
        return cast(o.Snapshot, self.request("POST", _at("citadels", citadel, "/snapshot"), 201, name=name))

    def snapshots(self) -> list[o.Snapshot]:
        return list(self.request("GET", "/snapshots")["snapshots"])

    def restore_snapshot(self, snapshot: str) -> o.Citadel:
        return cast(o.Citadel, self.request("POST", _at("snapshots", snapshot, "/restore"), 201))

    # Governed calls. A command that fails is no error; see its exit_code.

    def shell(self, citadel: str, command: list[str], workdir: str | None = None) -> o.Result:
        path = _at("citadels", citadel, "/shell/exec")
        return cast(o.Result, self.request("POST", path, command=command, workdir=workdir))

    def python(self, citadel: str, code: str) -> o.Result:
        return cast(o.Result, self.request("POST", _at("citadels", citadel, "/code/python"), code=code))

    def node(self, citadel: str, code: str) -> o.Result:
        return cast(o.Result, self.request("POST", _at("citadels", citadel, "/code/node"), code=code))

    def read_file(self, citadel: str, path: str) -> str:
        return str(self.request("POST", _at("citadels", citadel, "/file/read"), path=path)["content"])

    def write_file(self, citadel: str, path: str, content: str) -> int:
        return int(self.request("POST", _at("citadels", citadel, "/file/write"), path=path, content=content)["bytes"])

    def list_files(self, citadel: str, path: str | None = None) -> str:
        return str(self.request("POST", _at("citadels", citadel, "/file/list"), path=path)["output"])

    def search_files(self, citadel: str, query: str, path: str | None = None) -> str:
        return str(self.request("POST", _at("citadels", citadel, "/file/search"), query=query, path=path)["output"])

    def report_usage(self, citadel: str, tokens: int, cost_usd: float) -> o.Usage:
        return cast(o.Usage, self.request("POST", _at("citadels", citadel, "/usage"), tokens=tokens, cost_usd=cost_usd))

    # Approvals

    def approvals(self) -> list[o.Approval]:
        return list(self.request("GET", "/conclave")["approvals"])

    def approve(self, approval: str) -> None:
        self.request("POST", _at("conclave", approval, "/approve"))

    def deny(self, approval: str) -> None:
        self.request("POST", _at("conclave", approval, "/deny"))

    # Sessions

    def start_session(self, citadel: str, command: list[str]) -> o.Session:
        return cast(o.Session, self.request("POST", _at("citadels", citadel, "/agent-sessions"), 202, command=command))

    def next_turn(self, session: str, command: list[str]) -> o.Session:
        return cast(o.Session, self.request("POST", _at("agent-sessions", session, "/turns"), 202, command=command))

    def session(self, session: str) -> o.Session:
        return cast(o.Session, self.request("GET", _at("agent-sessions", session)))

    def events(self, session: str, after: int = 0) -> Iterator[o.SessionEvent]:
        """Yield the events after a sequence number, until the turn ends."""
        return self._stream(_at("agent-sessions", session, "/stream"), after=after)

    def cancel(self, session: str) -> bool:
        return bool(self.request("POST", _at("agent-sessions", session, "/cancel"))["canceled"])

    # Tasks. Each is a Citadel too, so the calls above take its id.

    def create_task(self, folder: str, name: str | None = None, profile: str | None = None) -> o.Task:
        return cast(o.Task, self.request("POST", "/tasks", 201, folder=folder, name=name, profile=profile)["task"])

    def tasks(self) -> list[o.Task]:
        return list(self.request("GET", "/tasks")["tasks"])

    def status(self, task: str) -> o.Status:
        return cast(o.Status, self.request("GET", _at("tasks", task)))

    def diff(self, task: str, step: int | None = None, paths: list[str] | None = None) -> o.Diff:
        return cast(o.Diff, self.request("GET", _at("tasks", task, "/diff"), step=step, path=paths))

    def steps(self, task: str) -> list[o.Step]:
        return list(self.request("GET", _at("tasks", task, "/steps"))["steps"])

    def log(self, task: str, tail: int | None = None, kinds: list[str] | None = None) -> list[o.LogEvent]:
        return list(self.request("GET", _at("tasks", task, "/log"), tail=tail, kind=kinds)["events"])

    def history(self, task: str) -> list[o.HistoryEntry]:
        return list(self.request("GET", _at("tasks", task, "/history"))["history"])

    def spending(self, task: str) -> o.Spending:
        return cast(o.Spending, self.request("GET", _at("tasks", task, "/spending")))

    def run(self, task: str, prompt: str, agent: str | None = None, model: str | None = None) -> o.Session:
        path = _at("tasks", task, "/run")
        return cast(o.Session, self.request("POST", path, 202, prompt=prompt, agent=agent, model=model))

    def commit(self, task: str, paths: list[str] | None = None, approved: str | None = None) -> o.Commit:
        """Write the changes to the folder. `approved` is the digest of those that an approver has reviewed."""
        return cast(o.Commit, self.request("POST", _at("tasks", task, "/commit"), paths=paths, approved=approved))

    def undo(self, task: str) -> int:
        """Take back the newest commit. Return its checkpoint, or 0 if there was none."""
        return int(self.request("POST", _at("tasks", task, "/undo"))["checkpoint"])

    def rollback(self, task: str) -> o.Discard:
        return cast(o.Discard, self.request("POST", _at("tasks", task, "/rollback")))

    def restore(self, task: str) -> o.Discard:
        return cast(o.Discard, self.request("POST", _at("tasks", task, "/restore"))["restored"])

    def sync(self, task: str, markers: bool = False) -> o.Sync:
        return cast(o.Sync, self.request("POST", _at("tasks", task, "/sync"), markers=markers))

    def rewind(self, task: str, step: int) -> o.Step:
        return cast(o.Step, self.request("POST", _at("tasks", task, "/rewind"), step=step)["step"])

    def fork_task(self, task: str, step: int | None = None, name: str | None = None) -> o.Task:
        return cast(o.Task, self.request("POST", _at("tasks", task, "/fork"), 201, step=step, name=name)["task"])

    def stop(self, task: str) -> o.Task:
        return cast(o.Task, self.request("POST", _at("tasks", task, "/stop")))

    def remove(self, task: str) -> o.Discard:
        return cast(o.Discard, self.request("DELETE", _at("tasks", task)))
