"""A real qipfd on a free port, for the length of a `with` block."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from programs import QIPFD

PATIENCE = 120


def wait_for(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.01)
    return value


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class Daemon:
    """Leaving the block sends SIGTERM and demands a clean exit, so sanitisers' findings fail."""

    def __init__(self, models, *flags, env=None, program=QIPFD, prefix=()):
        defaults = ["--listen", "127.0.0.1:0", *(["--models", models] if models else [])]
        self._connections = {}
        self._folder = tempfile.TemporaryDirectory()
        self._log_file = Path(self._folder.name) / "log"
        with self._log_file.open("wb") as log:
            self.process = subprocess.Popen(
                [str(word) for word in [*prefix, program, *defaults, *flags]],
                stderr=log,
                env={**os.environ, **(env or {})},
            )
        self.url = wait_for(self._address)[1]
        self.port = None if self.url.startswith("unix:") else int(self.url.rsplit(":", 1)[1])

    def _address(self):
        assert self.process.poll() is None, self.log
        return re.search(r"listening on (\S+) ", self.log)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if kind:
            self.process.kill()
            self.process.wait()
            print(self.log)
        else:
            self.stop()

    @property
    def log(self):
        return self._log_file.read_text(errors="replace")

    @property
    def grpc_address(self):
        return re.search(r"serving gRPC on ([^\s\"]+)", self.log)[1]

    def stop(self):
        for connection in self._connections.values():
            connection.close()
        self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(PATIENCE) == 0, self.log
        finally:
            self.process.kill()

    def connect(self):
        """A bare socket."""
        if self.port:
            opened = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            opened = socket.socket(socket.AF_UNIX)
            opened.connect(self.url.removeprefix("unix:"))
            opened.settimeout(PATIENCE)
        return opened

    def request(self, method, path, body=None, headers=None):
        """Each thread keeps one connection alive. A body that is not bytes is sent as JSON."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        thread = threading.get_ident()
        connection = self._connections.get(thread) or http.client.HTTPConnection("qipfd")
        self._connections[thread] = connection
        if connection.sock and is_closed(connection.sock):
            connection.close()
        connection.sock = connection.sock or self.connect()
        try:
            connection.request(method, path, body, headers or {})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
        except (OSError, http.client.HTTPException):
            connection.close()
            raise

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, path, body=None, headers=None):
        return self.request("POST", path, body, headers)

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        text = self.get("/metrics").body.decode()
        wanted = [f"{key}={json.dumps(str(value))}" for key, value in labels.items()]
        return sum(
            float(value)
            for found, value in re.findall(rf"^{name}(\{{.*\}})? (\S+)$", text, re.MULTILINE)
            if all(label in found for label in wanted)
        )


def is_closed(opened):
    """Whether the daemon has hung up, or begun to say so, on an idle socket."""
    timeout = opened.gettimeout()
    opened.setblocking(False)
    try:
        opened.recv(1, socket.MSG_PEEK)
    except BlockingIOError:
        return False
    except ConnectionError:
        pass
    finally:
        opened.settimeout(timeout)
    return True
