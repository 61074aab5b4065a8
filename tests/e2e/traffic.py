"""Requests, crowds of clients and readings of a process, for the daemon's tests."""

import contextlib
import http.client
import json
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from daemon import Reply
from programs import BUILD, classifier_rows

# QIPF_LONG=1 runs the tests of endurance at full length.
LONG = bool(os.environ.get("QIPF_LONG"))
# A sanitiser's own memory would spoil a reading of the daemon's.
PLAIN_QIPFD = Path(os.environ.get("QIPF_PLAIN_BUILD", BUILD)).resolve() / "server" / "qipfd"

OUTPUTS, ACTIVATIONS, _ = classifier_rows(2000, seed=2)


def rows(count=1, start=0, **members):
    chosen = slice(start, start + count)
    return {
        "outputs": OUTPUTS[chosen].tolist(),
        "activations": ACTIVATIONS[chosen].tolist(),
        **members,
    }


def slow_rows(count):
    return {"outputs": [[0.5]] * count, "fields": ["potential"]}


def score_path(model):
    return f"/v1/models/{model}/score"


def raw_post(path, body=b"", headers=None):
    """The bytes of a request. A header whose value is None is left out."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    fields = {"Host": "qipfd", "Content-Length": len(body), **(headers or {})}
    lines = [f"{name}: {value}\r\n" for name, value in fields.items() if value is not None]
    return f"POST {path} HTTP/1.1\r\n{''.join(lines)}\r\n".encode() + body


def read_reply(opened):
    with http.client.HTTPResponse(opened) as reply:
        reply.begin()
        return Reply(reply.status, reply.headers, reply.read())


def exchange(daemon, request):
    """On a connection of its own."""
    with daemon.connect() as opened:
        opened.sendall(request)
        return read_reply(opened)


def assert_refused(reply, status, cause):
    assert (reply.status, reply.headers["Content-Type"]) == (status, "application/json"), reply.body
    assert re.search(cause, reply.json()["error"]), reply.body
    assert (reply.headers["Retry-After"] is not None) == (status == 503)


@contextlib.contextmanager
def crowd(clients, act):
    """Each client calls `act(its number)` until the block ends. Yields the list of outcomes."""
    outcomes, done = [], threading.Event()

    def run(client):
        while not done.is_set():
            outcomes.append(act(client))

    with ThreadPoolExecutor(clients) as threads:
        running = [threads.submit(run, client) for client in range(clients)]
        try:
            yield outcomes
        finally:
            done.set()
        for client in running:
            client.result()


def megabytes(daemon, field="VmRSS"):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024
