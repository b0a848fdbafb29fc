"""The main fields of the API's objects. Answers are plain dictionaries, and may hold more."""

from typing import NotRequired, TypedDict


class Citadel(TypedDict):
    id: str
    profile: str
    backend: str
    image: str
    status: str
    isolation: str
    owner: NotRequired[str]
    forked_from: NotRequired[str]


class Result(TypedDict):
    verdict: str
    exit_code: int
    stdout: str
    stderr: str
    duration_ms: int


class Usage(TypedDict):
    tokens: int
    cost_usd: float


class Approval(TypedDict):
    id: str
    sandbox: str
    tool: str
    action: str
    reason: str
    created: str


class Snapshot(TypedDict):
    id: str
    name: str
    profile: str
    created: str


class Session(TypedDict):
    id: str
    citadel_id: str
    status: str
    turn: int
    last_seq: int


class SessionEvent(TypedDict):
    seq: int
    time: str
    stream: str
    data: str


class Task(TypedDict):
    id: str
    name: NotRequired[str]
    folder: NotRequired[str]
    charter: NotRequired[str]
    created: str
    awake: bool


class Effect(TypedDict):
    path: str
    change: str
    kind: str


class Changes(TypedDict):
    created: int
    modified: int
    deleted: int
    moved: int
    effects: list[Effect] | None


class Judgement(TypedDict):
    subject: str
    verdict: str
    rules: list[str] | None


class Ruling(TypedDict):
    verdict: str
    judgements: list[Judgement] | None


class Status(TypedDict):
    task: Task
    effects: Changes
    ruling: Ruling
    digest: NotRequired[str]


class Diff(TypedDict):
    files: int
    patch: str
    truncated: bool


class Step(TypedDict):
    number: int
    title: str
    effects: list[Effect] | None
    total: int


class Commit(TypedDict):
    checkpoint: int
    effects: Changes
    ruling: Ruling


class Discard(TypedDict):
    task: Task
    removed: bool
    changes: int


class HistoryEntry(TypedDict):
    action: str
    checkpoint: int
    time: str


class LogEvent(TypedDict):
    seq: int
    time: str
    kind: str
    tool: str
    action: str
    verdict: str


class Spent(TypedDict):
    runs: int
    tokens: int
    cost: float


class SpendingPoint(TypedDict):
    time: str
    tokens: int
    cost_usd: float


class Spending(TypedDict):
    spent: Spent
    series: list[SpendingPoint]


class Sync(TypedDict):
    taken: NotRequired[list[str]]
    kept: NotRequired[list[str]]
