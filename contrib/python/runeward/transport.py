"""HTTP that follows no redirect and uses no proxy, so a token reaches its server alone."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import urlencode, urlsplit

from .errors import RunewardError, check


class Transport:
    def __init__(self, base: str, token: str, timeout: float) -> None:
        self._base = urlsplit(base)
        if self._base.scheme not in ("http", "https") or not self._base.netloc:
            raise ValueError(f"{base!r} is no server's address; give one like http://127.0.0.1:8080")
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._timeout = timeout

    def request(self, method: str, path: str, expected: int = 200, /, **fields: object) -> Any:
        with self._open(method, path, fields) as response:
            return _read(response, expected)

    def stream(self, path: str, /, **fields: object) -> Iterator[Any]:
        """Yield the data of each server-sent event, which is one line of JSON."""
        with self._open("GET", path, fields) as response:
            if response.status != 200:
                _read(response, 200)
            for line in response:
                if line.startswith(b"data:"):
                    yield json.loads(line.removeprefix(b"data:"))

    @contextmanager
    def _open(self, method: str, path: str, fields: dict[str, object]) -> Iterator[HTTPResponse]:
        given = {name: value for name, value in fields.items() if value is not None}
        target, body = self._base.path.rstrip("/") + "/v1" + path, None
        if given and method == "GET":
            target += "?" + urlencode(given, doseq=True)
        elif given:
            body = json.dumps(given).encode()
        connect = HTTPSConnection if self._base.scheme == "https" else HTTPConnection
        with closing(connect(self._base.netloc, timeout=self._timeout)) as connection:
            connection.request(method, target, body, self._headers)
            with connection.getresponse() as response:
                yield response


def _read(response: HTTPResponse, expected: int) -> dict[str, Any]:
    try:
        body = json.load(response)
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise RunewardError(response.status, {"error": f"HTTP {response.status}, with an answer that is not the API's"})
    check(response.status, body, expected)
    return body
