"""Clients that stall in a handshake, half-close, or are caught midway by SIGTERM."""

import contextlib
import gzip
import http.client
import json
import re
import signal
import socket
import ssl
import struct
import subprocess
import time
import zlib
from pathlib import Path

import pytest
from daemon import Daemon, is_closed, wait_for
from traffic import raw_post, read_reply, rows, score_path

NET = score_path("net")
PROBE = b"GET /healthz HTTP/1.1\r\nHost: qipfd\r\n\r\n"
VERSIONS = [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]


def trusting(tls_flags, version=ssl.TLSVersion.TLSv1_3):
    context = ssl.create_default_context(cafile=tls_flags[1])
    context.maximum_version = version
    return context


@pytest.fixture(params=["tcp", "unix", "tls"])
def served(request, model_folder, tls_flags, tmp_path_factory):
    """A daemon, and a function that opens a connection to it for the length of the test."""
    path = tmp_path_factory.mktemp("s") / "s"
    flags = {"tcp": [], "unix": ["--listen", f"unix:{path}"], "tls": tls_flags}[request.param]
    patience = ["--timeout", 1000, "--idle-timeout", 1000, "--shutdown-timeout", 1000]
    with Daemon(model_folder, *flags, *patience) as daemon, contextlib.ExitStack() as stack:

        def connect():
            opened = daemon.connect()
            if request.param == "tls":
                opened = trusting(tls_flags).wrap_socket(opened, server_hostname="qipfd")
            return stack.enter_context(opened)

        yield daemon, connect


def half_close(opened):
    """SSLSocket's own `shutdown` would stop decrypting."""
    socket.socket.shutdown(opened, socket.SHUT_WR)


def bodies_until_closed(opened):
    bodies = []
    with opened.makefile("rb") as stream:
        while status := stream.readline():
            assert status.startswith(b"HTTP/1.1 200")
            length = int(http.client.parse_headers(stream)["Content-Length"])
            bodies.append(json.loads(stream.read(length)))
    return bodies


def assert_sleeps(daemon):
    def ticks():
        fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().split()
        return fields[2], fields[13], fields[14]

    def sleeps_a_while():
        before = ticks()
        time.sleep(0.3)
        return before[0] == "S" and ticks() == before

    wait_for(sleeps_a_while)


def sockets_of(daemon):
    count = 0
    for entry in Path(f"/proc/{daemon.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += str(entry.readlink()).startswith("socket:")
    return count


class SteppedTls:
    """A TLS client whose bytes the test sends by hand."""

    def __init__(self, opened, context):
        self.opened, self.incoming, self.outgoing = opened, ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = context.wrap_bio(self.incoming, self.outgoing, server_hostname="qipfd")

    def flights(self):
        """The client's part of the handshake, and then a request."""
        while True:
            try:
                self.tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                if self.outgoing.pending:
                    yield self.outgoing.read()
                self.receive()
        if self.outgoing.pending:
            yield self.outgoing.read()
        self.tls.write(PROBE)
        yield self.outgoing.read()

    def receive(self):
        received = self.opened.recv(65536)
        assert received, "the daemon hung up"
        self.incoming.write(received)

    def read(self):
        while True:
            try:
                return self.tls.read()
            except ssl.SSLWantReadError:
                self.receive()


@pytest.mark.parametrize("version", VERSIONS)
def test_no_pause_in_tls_keeps_the_daemon_busy(model_folder, tls_flags, version):
    with Daemon(model_folder, *tls_flags) as daemon, daemon.connect() as opened:
        client = SteppedTls(opened, trusting(tls_flags, version))
        for flight in client.flights():
            for piece in [flight[:3], flight[3:-1], flight[-1:]]:
                opened.sendall(piece)
                assert_sleeps(daemon)
        assert client.read().startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("end", ["close", "timeout", "eviction", "sigterm"])
def test_a_stalled_handshake_gives_up_its_place(model_folder, tls_flags, end):
    flags = {"timeout": ["--idle-timeout", 1], "eviction": ["--max-connections", 1]}.get(end, [])
    with Daemon(model_folder, *tls_flags, *flags) as daemon:
        before = sockets_of(daemon)
        with daemon.connect() as opened:
            opened.sendall(next(SteppedTls(opened, trusting(tls_flags)).flights()))
            assert opened.recv(65536)
            if end == "sigterm":
                daemon.stop()
                assert "gave up" not in daemon.log
                return
            if end == "close":
                half_close(opened)

            def is_free():
                if end == "eviction":
                    daemon.connect().close()
                    time.sleep(0.1)
                return sockets_of(daemon) == before

            wait_for(is_free, 20)


@pytest.mark.parametrize("counts", [[1], [50], [2000], [50, 1, 200, 1, 1, 50]], ids=str)
def test_a_client_that_half_closes_gets_every_reply_and_then_the_end(served, counts):
    _, connect = served
    connect()  # libmicrohttpd treats its longest-standing connection differently
    for _ in range(5):
        opened = connect()
        opened.sendall(b"".join(raw_post(NET, rows(count)) for count in counts))
        half_close(opened)
        assert [len(body["results"]) for body in bodies_until_closed(opened)] == counts


def test_clients_that_have_gone_free_their_places(served):
    daemon, connect = served
    before = sockets_of(daemon)
    request = raw_post(NET, rows(50))
    for leave in [half_close, lambda opened: opened.close()]:
        clients = {sent: connect() for sent in [0, 5, 45, len(request) - 1, len(request)]}
        # Frozen, it gets the last bytes and the end of the input together.
        daemon.process.send_signal(signal.SIGSTOP)
        for sent, opened in clients.items():
            opened.sendall(request[:sent])
            leave(opened)
        daemon.process.send_signal(signal.SIGCONT)
        assert_sleeps(daemon)
        wait_for(lambda: sockets_of(daemon) == before, 20)


@pytest.mark.parametrize("reused", [False, True])
@pytest.mark.parametrize("part", ["first line", "headers"])
def test_sigterm_waits_for_a_request_whose_headers_have_begun(served, reused, part):
    daemon, connect = served
    request = raw_post(NET, rows())
    line = request.index(b"\n") + 1
    # A Unix socket keeps no count of bytes, so there a request begins with its whole first line.
    sent = line + 8 if part == "headers" else 5 if daemon.port else line
    idle, opened = connect(), connect()
    for each in [idle, opened][: 1 + reused]:
        each.sendall(PROBE)
        assert read_reply(each).status == 200
    assert_sleeps(daemon)
    opened.sendall(request[:sent])
    daemon.process.send_signal(signal.SIGTERM)
    with pytest.raises(subprocess.TimeoutExpired):
        daemon.process.wait(0.7)
    opened.sendall(request[sent:])
    reply = read_reply(opened)
    assert (reply.status, reply.headers["Connection"]) == (200, "close")
    assert daemon.process.wait(60) == 0


def test_a_burst_of_lone_rows_is_answered_whatever_each_client_does_next(served):
    daemon, connect = served
    first = connect()
    first.sendall(raw_post(NET, rows(40)))
    expected = [result["modes"] for result in read_reply(first).json()["results"]]
    clients = [connect() for _ in expected]
    for opened in clients:
        opened.sendall(PROBE)
        assert read_reply(opened).status == 200
    # All of them then arrive in one turn of the loop, which scores them in groups.
    daemon.process.send_signal(signal.SIGSTOP)
    for i, opened in enumerate(clients):
        opened.sendall(raw_post(NET, rows(1, i, id=str(i))) * (1 + i % 2))
        if i % 5 == 0:
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            opened.close()
        else:
            half_close(opened)
    daemon.process.send_signal(signal.SIGCONT)
    for i, opened in enumerate(clients):
        if i % 5:
            got = [
                (body["id"], body["results"][0]["modes"]) for body in bodies_until_closed(opened)
            ]
            assert got == [(str(i), pytest.approx(expected[i], 1e-3, 1e-3))] * (1 + i % 2)


@pytest.mark.parametrize("begun", [b"", b"G"])
@pytest.mark.parametrize("trailer", [b"", b"\r\n"])
def test_sigterm_tells_an_idle_client_from_one_that_has_sent_a_byte(model_folder, trailer, begun):
    body = json.dumps(rows()).encode()
    chunked = f"POST {NET} HTTP/1.1\r\nHost: qipfd\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
    chunked += b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    plain = [raw_post(NET, rows()), PROBE, raw_post(NET, rows(2000))]
    with Daemon(model_folder, "--shutdown-timeout", 1000) as daemon, daemon.connect() as opened:
        for request in [*plain, chunked, *plain[:2]]:
            opened.sendall(request + trailer)
            assert read_reply(opened).status == 200
        opened.sendall(begun)
        daemon.process.send_signal(signal.SIGTERM)
        if begun:
            with pytest.raises(subprocess.TimeoutExpired):
                daemon.process.wait(0.5)
            opened.sendall(PROBE[1:])
            assert read_reply(opened).status == 200
        assert daemon.process.wait(60) == 0


def test_headers_that_never_end_cannot_put_off_the_exit(model_folder):
    with Daemon(model_folder, "--shutdown-timeout", 0.5) as daemon, daemon.connect() as opened:
        opened.sendall(PROBE[:-4])
        daemon.stop()
        assert is_closed(opened) and "gave up on 1" in daemon.log


def test_a_reply_is_compressed_only_for_a_caller_who_chose_that(model_folder):
    body = json.dumps(rows(50)).encode()
    unpack = {None: bytes, "gzip": gzip.decompress, "deflate": zlib.decompress}
    with Daemon(model_folder) as daemon:
        plain = daemon.post(NET, body).body
        for library, accepted, packed, coding in [
            ("Go-http-client/1.1", "gzip", False, None),
            ("okhttp/4.12.0", "gzip", False, None),
            ("Go-http-client/1.1", "gzip", True, "gzip"),
            ("Go-http-client/1.1", "deflate", False, "deflate"),
            ("python/gevent-http-client-2.0.2", "gzip", False, "gzip"),
        ]:
            headers = {"User-Agent": library, "Accept-Encoding": accepted}
            headers |= {"Content-Encoding": "gzip"} if packed else {}
            reply = daemon.post(NET, gzip.compress(body) if packed else body, headers)
            assert reply.headers["Content-Encoding"] == coding, library
            assert reply.headers["Vary"] == "Accept-Encoding"
            assert unpack[coding](reply.body) == plain


def test_allow_lists_exactly_the_methods_that_work(model_folder):
    with Daemon(model_folder) as daemon:
        for path in ["/healthz", "/v1/models/net", NET, "/v1/models/wave/streams/a"]:
            allowed = re.findall(r"\w+", daemon.request("PUT", path).headers["Allow"])
            methods = ["GET", "HEAD", "POST", "DELETE"]
            assert allowed == [each for each in methods if daemon.request(each, path).status != 405]


def test_no_pause_in_http_keeps_the_daemon_busy(served):
    daemon, connect = served
    chunked = {"Content-Length": None, "Transfer-Encoding": "chunked"}
    stalls = [
        PROBE[:-1],
        PROBE + PROBE[:20],
        raw_post(NET, b"5\r\n{", chunked),
        raw_post(NET, b"1\r\n{\r\n5", chunked),
        raw_post(NET, b"1\r\n{\r", chunked),
        raw_post(NET, b"1\r\n{\r\n0\r\nTrailer", chunked),
        raw_post(NET, b"", {"Content-Length": 9, "Expect": "100-continue"}),
        raw_post(score_path("weights"), {"outputs": [[1, 2, 3, 4]] * 40_000}),  # is never read
    ]
    clients = [connect() for _ in stalls]
    for opened, request in zip(clients, stalls, strict=True):
        opened.sendall(request)
    assert_sleeps(daemon)
    for opened in clients:
        half_close(opened)
    assert_sleeps(daemon)
    assert [len(body["results"]) for body in bodies_until_closed(clients[-1])] == [40_000]
