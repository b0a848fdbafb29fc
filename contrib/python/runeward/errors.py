"""What an answer other than a success means."""

from typing import Any


class RunewardError(Exception):
    """A request has failed. `body` is the server's whole answer."""

    def __init__(self, status: int, body: dict[str, Any]) -> None:
        super().__init__(status, body)
        self.status = status
        self.body = body
        self.code: str = body.get("code", "")
        self.approval_id: str = body.get("approval_id", "")
        self.retryable: bool = (body.get("refusal") or {}).get("retryable", False)

    def __str__(self) -> str:
        return str(self.body.get("error") or self.body.get("reason") or f"HTTP {self.status}")


class Forbidden(RunewardError):
    """The principal lacks the right."""


class Denied(RunewardError):
    """Policy, a budget or an approver has said no."""


class Pending(RunewardError):
    """The action waits for an approver, and has not run."""


class Refused(RunewardError):
    """Nothing has run, for another reason."""


def check(status: int, body: dict[str, Any], expected: int) -> None:
    """Raise what an answer stands for. The order matters: the first three carry a refusal too."""
    if body.get("code") == "authz_denied":
        raise Forbidden(status, body)
    if body.get("verdict") == "deny":
        raise Denied(status, body)
    if body.get("verdict") == "require-approval" or status == 202 != expected:
        raise Pending(status, body)
    if body.get("refusal"):
        raise Refused(status, body)
    if status != expected:
        raise RunewardError(status, body)
