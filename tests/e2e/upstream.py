"""A mock inference server on loopback, and a qipfd that stands before it."""

import contextlib
import http.client
import json
import re
import socket
import struct
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from daemon import PATIENCE, Daemon, Reply, wait_for


@dataclass
class Answer:
    """`body` is bytes, an iterator of bytes (each is sent as a chunk), or anything else as JSON.
    `headers` is a dict, or a list of pairs."""

    body: object = b""
    status: int = 200
    headers: object = field(default_factory=dict)


class Request:
    """What the upstream got. Its body is read when it is first asked for."""

    def __init__(self, handler):
        self.method, self.headers = handler.command, handler.headers
        self.path = handler.requestline.split(" ")[1]
        self.socket, self.peer = handler.connection, handler.client_address
        self._file, self._body = handler.rfile, None

    def pieces(self):
        """The body as it comes, in place of `body`."""
        self._body = b""
        chunked = self.headers["Transfer-Encoding"] == "chunked"
        left = 0 if chunked else int(self.headers["Content-Length"] or 0)
        while left or (chunked and (left := int(self._file.readline() or b"-1", 16))):
            if left < 0 or not (piece := self._file.read1(min(left, 1 << 20))):
                raise ConnectionError("the body was cut short")
            left -= len(piece)
            yield piece
            if chunked and not left:
                self._file.readline()
        if chunked:
            self._file.readline()

    @property
    def body(self):
        if self._body is None:
            self._body = b"".join(self.pieces())
        return self._body

    def json(self):
        return json.loads(self.body)

    def reset(self):
        """Makes the coming close a reset, as when a process is killed with input unread."""
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def _serve(self):
        request = Request(self)
        self.server.upstream.requests.append(request)
        answer = self.server.upstream.answer(request)
        if answer is None:
            self.close_connection = True
            return
        _ = request.body
        self._send(answer if isinstance(answer, Answer) else Answer(answer))

    def _send(self, answer):
        body, headers = answer.body, answer.headers
        headers = list(headers.items() if isinstance(headers, dict) else headers)
        streamed = hasattr(body, "__next__")
        if not streamed and not isinstance(body, bytes):
            body = json.dumps(body).encode()
            if "content-type" not in [name.lower() for name, _ in headers]:
                headers.append(("Content-Type", "application/json"))
        headers.append(
            ("Transfer-Encoding", "chunked") if streamed else ("Content-Length", len(body))
        )
        lines = [f"HTTP/1.1 {answer.status} Mock", *(f"{name}: {text}" for name, text in headers)]
        head = "\r\n".join([*lines, "", ""]).encode()
        if self.command == "HEAD" or not streamed:
            self.wfile.write(head if self.command == "HEAD" else head + body)
            return
        self.wfile.write(head)
        for piece in filter(None, body):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def process_request(self, request, client_address):
        self.upstream.connections.append(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        request.close()


class Upstream:
    """`answer(request)` gives an Answer, or just its body. None hangs up, after whatever it wrote
    to `request.socket`, and so does a ConnectionError from a body's iterator."""

    def __init__(self, answer, port=0, tls=None):
        self.answer, self.requests, self.connections = answer, [], []
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.upstream = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class Proxy(Daemon):
    """`call` goes through the proxy; `get`, `post` and `metric` go to the daemon's own port."""

    def __init__(self, models, upstream, *flags, **options):
        url = getattr(upstream, "url", upstream)
        super().__init__(
            models, "--proxy-listen", "127.0.0.1:0", "--upstream", url, *flags, **options
        )
        self.proxy_url = wait_for(lambda: re.search(r"proxying (\S+) to ", self.log))[1]
        self.proxy_port = int(self.proxy_url.rsplit(":", 1)[1])

    def caller(self):
        return http.client.HTTPConnection("127.0.0.1", self.proxy_port, timeout=PATIENCE)

    def call(self, method, path, body=None, headers=None):
        """On a new connection. A dict or a list is sent as JSON."""
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
            headers = {"Content-Type": "application/json", **(headers or {})}
        with contextlib.closing(self.caller()) as connection:
            connection.request(method, path, body, headers or {})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
