"""Requests run on threads of their own, so that the caller can always stop waiting.

Socket timeouts alone make no deadline: they apply to each read, and not at all to a name look-up.
"""

from __future__ import annotations

import json
import os
import struct
import time
from concurrent.futures import Future, ThreadPoolExecutor

import urllib3

from . import _wire
from ._errors import DeadlineExceeded, Error, Refused, Unavailable
from ._scores import Scores


def _failure(response: urllib3.BaseHTTPResponse) -> Error:
    try:
        message = str(json.loads(response.data)["error"])
    except (ValueError, LookupError, TypeError):  # a proxy's page
        message = response.data[:200].decode(errors="replace")
    if 400 <= response.status < 500 and response.status not in (408, 429):
        return Refused(message, response.status)
    return Unavailable(f"{message} (HTTP {response.status})")


class Transport:
    def __init__(self, url: str, token: str | None, connections: int, deadline: float) -> None:
        address = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
        if address.scheme not in ("http", "https") or not address.host:
            raise ValueError(f"url must look like http://127.0.0.1:8470, not {url!r}")
        if not deadline > 0:
            raise ValueError(f"deadline must be a positive number of seconds, not {deadline}")
        self.url = address.url.rstrip("/")
        self.deadline = deadline
        self._prefix = (address.path or "").rstrip("/")
        self._headers = {"Content-Type": "application/octet-stream"}
        if token is not None:
            self._headers["Authorization"] = f"Bearer {token.strip()}"
        self._connections = connections
        self._open()

    def _open(self) -> None:
        self._pool = urllib3.connection_from_url(self.url, maxsize=self._connections)
        self._threads = ThreadPoolExecutor(self._connections, thread_name_prefix="qipf")
        self._process = os.getpid()

    def close(self) -> None:
        if self._process == os.getpid():
            self._threads.shutdown(wait=False)
            self._pool.close()

    def late(self) -> DeadlineExceeded:
        return DeadlineExceeded(f"{self.url} did not answer within {self.deadline:g} s")

    def submit(self, path: str, body: bytes, header_length: int, due: float) -> Future[Scores]:
        # A forked worker has none of its parent's threads, and must not share its sockets.
        if self._process != os.getpid():
            self._open()
        return self._threads.submit(self._score, path, body, header_length, due)

    def _post(
        self, path: str, body: bytes, header_length: int, due: float
    ) -> urllib3.BaseHTTPResponse:
        remaining = due - time.monotonic()
        if remaining <= 0:
            raise self.late()
        return self._pool.urlopen(
            "POST",
            self._prefix + path,
            body,
            {**self._headers, _wire.HEADER_LENGTH: str(header_length)},
            retries=False,
            timeout=urllib3.Timeout(total=remaining),
        )

    def _score(self, path: str, body: bytes, header_length: int, due: float) -> Scores:
        try:
            try:
                response = self._post(path, body, header_length, due)
            except urllib3.exceptions.ProtocolError:
                # The daemon may close an idle connection just as it is reused.
                response = self._post(path, body, header_length, due)
        except urllib3.exceptions.HTTPError as error:
            if time.monotonic() >= due:
                raise self.late() from error
            raise Unavailable(f"cannot reach {self.url}: {error}") from error
        if response.status != 200:
            raise _failure(response)
        try:
            return _wire.decode(response.data, int(response.headers[_wire.HEADER_LENGTH]))
        except (ValueError, LookupError, TypeError, struct.error) as error:
            raise Unavailable(f"the reply from {self.url} is not qipfd's: {error!r}") from error
