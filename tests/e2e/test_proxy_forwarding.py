"""The proxy as a mover of bytes: no model is involved."""

import contextlib
import hashlib
import http.client
import random
import select
import signal
import socket
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from daemon import PATIENCE, wait_for
from programs import QIPFD
from traffic import PLAIN_QIPFD
from upstream import Answer, Proxy, Upstream

MEGABYTE = random.Random(0).randbytes(1 << 20)
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def echo(request):
    return Answer(request.body)


def raw(text):
    """An upstream that writes this, and hangs up."""

    def answer(request):
        _ = request.body
        request.socket.sendall(text)

    return answer


def connect(proxy, text=b""):
    opened = socket.create_connection(("127.0.0.1", proxy.proxy_port), PATIENCE)
    opened.sendall(text)
    return opened


def read_all(opened):
    with opened:
        return b"".join(iter(lambda: opened.recv(1 << 16), b""))


def exchange(proxy, line, *headers):
    text = "\r\n".join([f"{line} HTTP/1.1", "Connection: close", *headers, "", ""])
    return read_all(connect(proxy, text.encode()))


def peak_megabytes(proxy):
    status = Path(f"/proc/{proxy.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def wait_until_still(count):
    """Returns the count once it has begun to grow and then stopped."""
    seen = wait_for(count)
    while time.sleep(0.3) or count() != seen:
        seen = count()
    return seen


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Upstream(echo) as upstream, Proxy(tmp_path_factory.mktemp("none"), upstream) as proxy:
        yield upstream, proxy


@pytest.fixture
def upstream(shared):
    shared[0].answer = echo
    shared[0].requests.clear()
    return shared[0]


@pytest.fixture
def proxy(shared, upstream):
    yield shared[1]
    upstream.answer = echo
    assert shared[1].call("POST", "/again", b"still works").body == b"still works"


# ---- What is passed on ----


def test_every_method_goes_over_one_kept_connection(upstream, proxy):
    calls = [("GET", None), ("POST", b"a"), ("HEAD", None), ("PUT", b"\0b"), ("DELETE", None)]
    calls += [("PATCH", b""), ("OPTIONS", None), ("GET", b"body"), ("PURGE", None)]
    with contextlib.closing(proxy.caller()) as caller:
        for method, body in calls:
            caller.request(method, "/metrics", body)
            assert caller.getresponse().read() == (body or b"")
    got = [(request.method, request.body) for request in upstream.requests]
    assert got == [(method, body or b"") for method, body in calls]
    assert len({request.peer for request in upstream.requests}) < len(calls) / 2


@pytest.mark.parametrize(
    "target",
    ["/a/../b/./c", "/a%2Fb%zz?x=%20+y&&z=#f", "//other.invalid/x", "/@other.invalid", "*"],
)
def test_the_target_goes_as_it_was_sent(upstream, proxy, target):
    assert exchange(proxy, f"OPTIONS {target}").startswith(b"HTTP/1.1 200")
    assert [request.path for request in upstream.requests] == [target]


def test_nothing_chooses_another_server(tmp_path):
    with Upstream(echo) as other:
        redirect = Answer(b"moved", 307, {"Location": other.url})
        variables = {
            "http_proxy": other.url,
            "ALL_PROXY": other.url,
            "no_proxy": "",
            "NO_PROXY": "",
        }
        (tmp_path / ".netrc").write_text("default login me password secret\n")
        with (
            Upstream(lambda _: redirect) as upstream,
            Proxy(tmp_path, upstream, env={**variables, "HOME": str(tmp_path)}) as proxy,
        ):
            authority = other.url.removeprefix("http://")
            for target in [f"{other.url}/x?y", f"{other.url}?y", f"//{authority}/x"]:
                reply = exchange(proxy, f"GET {target}", f"Host: {authority}")
                assert reply.startswith(b"HTTP/1.1 307") and other.url.encode() in reply
            for line in [f"CONNECT {authority}", f"GET @{authority}/x"]:
                assert exchange(proxy, line).startswith(b"HTTP/1.1 400")
    assert not other.connections
    assert [each.path for each in upstream.requests] == ["/x?y", "/?y", f"//{authority}/x"]
    for request in upstream.requests:
        assert request.headers.items() == [("Host", f"127.0.0.1:{upstream.port}")]


def test_request_headers_are_the_callers_less_those_of_the_hop(upstream, proxy):
    kept = [("Authorization", "Bearer k"), ("X-Twice", "1"), ("X-Twice", "2"), ("X-Empty", "")]
    kept += [("Cookie", "a=1; b=2"), ("Accept", "text/x"), ("Accept-Encoding", "br")]
    hop = ["Connection: X-Hop , x-other", "X-Hop: 1", "X-Other: 1", "TE: trailers", "Upgrade: h2c"]
    hop += ["Keep-Alive: timeout=5", "Proxy-Authorization: Basic eA==", "Content-Length: 0"]
    exchange(proxy, "POST /", *(f"{name}: {value}" for name, value in kept), *hop)
    host = ("Host", f"127.0.0.1:{upstream.port}")
    assert upstream.requests[0].headers.items() == [host, *kept, ("Content-Length", "0")]


def test_reply_headers_are_the_upstreams_less_those_of_the_hop(upstream, proxy):
    kept = [("Date", "Thu, 01 Jan 2026 00:00:00 GMT"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]
    kept += [("X-Empty", ""), ("Content-Encoding", "gzip")]
    hop = [("Connection", "X-Hop"), ("X-Hop", "1"), ("Keep-Alive", "timeout=5")]
    upstream.answer = lambda _: Answer(b"not gzip", 418, [*kept, *hop])
    reply = proxy.call("GET", "/")
    assert (reply.status, reply.body) == (418, b"not gzip")
    assert reply.headers.items() == [*kept, ("Content-Length", "8")]


def test_interim_replies_folds_and_trailers(upstream, proxy):
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </x>\r\n\r\n"
    head = b"HTTP/1.1 200 OK\r\nX-Fold: a\r\n b\r\nTransfer-Encoding: chunked\r\nConnection: close"
    upstream.answer = raw(hints + head + b"\r\n\r\n2\r\nhi\r\n0\r\nX-Late: 1\r\n\r\n")
    reply = proxy.call("GET", "/")
    assert (reply.status, reply.body, reply.headers["X-Fold"]) == (200, b"hi", "a b")
    assert "Link" not in reply.headers


@pytest.mark.parametrize(
    ("method", "status", "framing", "length"),
    [
        ("HEAD", 200, "Content-Length: 12345\r\n", "12345"),
        ("HEAD", 200, "Transfer-Encoding: chunked\r\n", None),
        ("GET", 204, "", None),
        ("GET", 304, "", None),
        ("GET", 304, "Content-Length: 77\r\n", "77"),
    ],
)
def test_replies_that_have_no_body(upstream, proxy, method, status, framing, length):
    upstream.answer = raw(f"HTTP/1.1 {status} X\r\n{framing}Connection: close\r\n\r\n".encode())
    head, _, rest = exchange(proxy, f"{method} /").decode().partition("\r\n\r\n")
    first, *lines = head.split("\r\n")
    assert (first.split()[1], rest) == (str(status), "")
    assert dict(line.split(": ") for line in lines).get("Content-Length") == length


@pytest.mark.parametrize("size", [1, 32 * 1024, 100_000, 1 << 20])
@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("path", ["/other", "/v2/models/m/infer", "/v1/chat/completions"])
def test_bodies_of_any_size_and_framing(upstream, proxy, size, chunked, path):
    body = MEGABYTE[:size]
    pieces = (body[start : start + 5000] for start in range(0, size, 5000))
    reply = proxy.call("POST", path, pieces if chunked else body, {"Expect": "100-continue"})
    assert reply.body == body and reply.headers["Content-Length"] == str(size)
    headers = upstream.requests[0].headers
    assert chunked or headers["Content-Length"] == str(size)
    assert not {"Expect", "Accept", "Content-Type"} & set(headers.keys())


def test_bodies_past_the_limits_pass_whole(tmp_path, upstream):
    """The relay holds the beginning of each, for the record, and then has to let go."""
    flags = ["--max-body", "10K", "--record", tmp_path / "record", "--record-models", "m"]
    with Proxy(tmp_path, upstream, *flags) as proxy:
        for size in [11_000, 40_000, 1 << 20]:
            body = MEGABYTE[:size]
            pieces = [body[start : start + 5000] for start in range(0, size, 5000)]
            upstream.answer = echo
            assert proxy.call("POST", "/v2/models/m/infer", iter(pieces)).body == body
            upstream.answer = lambda _, pieces=pieces: Answer(iter(pieces))
            assert proxy.call("POST", "/v2/models/m/infer", {"inputs": []}).body == body
        assert proxy.metric("qipf_proxy_unscored_total", reason="too_large") == 6


def test_a_reply_that_ends_with_its_connection(upstream, proxy):
    upstream.answer = raw(b"HTTP/1.0 200 OK\r\n\r\n" + MEGABYTE)
    assert proxy.call("GET", "/").body == MEGABYTE


def test_callers_at_once_get_their_own_replies(proxy):
    bodies = [MEGABYTE[i : i + 997 * i] for i in range(1, 100)]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda body: proxy.call("PUT", "/", body).body, bodies)) == bodies


def test_pipelined_requests_are_answered_in_order(proxy):
    request = b"POST / HTTP/1.1\r\nContent-Length: 3\r\n%s\r\n%s"
    text = request % (b"", b"one") + request % (b"Connection: close\r\n", b"two")
    first, second = read_all(connect(proxy, text)).split(b"HTTP/1.1 200")[1:]
    assert first.endswith(b"one") and second.endswith(b"two")


@pytest.mark.parametrize(
    "lines",
    [
        ["GET /a b"],
        ["GET /", "X-A: 1\rX-B: 2"],
        ["POST /", "Transfer-Encoding: gzip"],
        ["POST /", "Transfer-Encoding: chunked", "Content-Length: 3"],
    ],
)
def test_a_request_that_could_be_read_two_ways_is_refused(upstream, proxy, lines):
    assert exchange(proxy, *lines).startswith(b"HTTP/1.1 400")
    assert not upstream.requests


# ---- Streams and back-pressure ----


def test_each_piece_arrives_before_the_next_is_made(upstream, proxy):
    wanted = threading.Semaphore(0)
    upstream.answer = lambda _: Answer(b"%d" % i for i in range(5) if wanted.acquire(timeout=60))
    with contextlib.closing(proxy.caller()) as caller:
        caller.request("GET", "/")
        reply = caller.getresponse()
        for i in range(5):
            wanted.release()
            assert reply.read(1) == b"%d" % i
        assert reply.read() == b""


@pytest.mark.parametrize("direction", ["upload", pytest.param("download", marks=pytest.mark.full)])
def test_a_slow_reader_holds_up_the_writer(tmp_path, direction):
    count, made, go = 100, [], threading.Event()

    def pieces():
        for i in range(count):
            made.append(i)
            yield MEGABYTE

    def digest(stream):
        go.wait(PATIENCE)
        total = hashlib.sha1()
        for piece in stream:
            total.update(piece)
        return total.hexdigest()

    def call(proxy):
        if direction == "upload":
            return proxy.call("PUT", "/", pieces(), {"Content-Length": count << 20}).json()
        with contextlib.closing(proxy.caller()) as caller:
            caller.request("GET", "/")
            reply = caller.getresponse()
            return digest(iter(lambda: reply.read(1 << 20), b""))

    def answer(request):
        return digest(request.pieces()) if direction == "upload" else Answer(pieces())

    # The upstream's silence is no fault while it is the caller that does not read.
    flags = ["--upstream-timeout", 2] if direction == "download" else []
    with (
        Upstream(answer) as upstream,
        Proxy(tmp_path, upstream, *flags, program=PLAIN_QIPFD) as proxy,
        ThreadPoolExecutor() as pool,
    ):
        before = peak_megabytes(proxy)
        result = pool.submit(call, proxy)
        made_unread = wait_until_still(lambda: len(made) or result.done())
        time.sleep(2 if flags else 0)
        go.set()
        assert result.result() == digest([MEGABYTE] * count)
        assert made_unread < count * 0.8
        assert peak_megabytes(proxy) - before < 5


def test_callers_that_stop_reading_cost_little_each(tmp_path):
    count, made = 20, []

    def answer(_):
        return Answer(made.append(1) or MEGABYTE for _ in range(1000))

    with Upstream(answer) as upstream, Proxy(tmp_path, upstream, program=PLAIN_QIPFD) as proxy:
        before = peak_megabytes(proxy)
        callers = [connect(proxy, b"GET / HTTP/1.1\r\n\r\n") for _ in range(count)]
        wait_for(lambda: len(upstream.requests) == count)
        wait_until_still(lambda: len(made))
        assert (peak_megabytes(proxy) - before) / count < 0.5
        for caller in callers:
            caller.close()


@pytest.mark.parametrize("moment", ["upload", "wait", "stream"])
def test_a_caller_that_leaves_cancels_its_request(upstream, proxy, moment):
    arrived, cancelled = threading.Event(), threading.Event()

    def answer(request):
        if moment == "stream":
            request.socket.sendall(CHUNKED + b"1\r\nx\r\n")
        arrived.set()
        with contextlib.suppress(ConnectionError):
            _ = request.body
            assert moment != "upload", "half of a body looked whole"
            request.socket.recv(1)
        cancelled.set()

    upstream.answer = answer
    half = b"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n10000\r\n" + MEGABYTE[:0x10000]
    with connect(proxy, half if moment == "upload" else b"GET / HTTP/1.1\r\n\r\n") as caller:
        assert arrived.wait(PATIENCE)
        assert moment != "stream" or caller.recv(1000)
        assert not cancelled.is_set()
    assert cancelled.wait(20)


def test_an_upstream_that_refuses_an_upload_early_is_heard(upstream, proxy):
    def answer(request):
        request.socket.sendall(b"HTTP/1.1 413 No\r\nContent-Length: 3\r\n\r\nbig")
        with contextlib.suppress(ConnectionError):
            _ = request.body

    upstream.answer = answer
    reply = proxy.call("PUT", "/", MEGABYTE * 30)
    assert (reply.status, reply.body) == (413, b"big")


# ---- An upstream that fails ----


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_dead_upstream_is_a_502_until_it_is_back(tmp_path, host):
    with Upstream(echo) as first, Proxy(tmp_path, f"http://{host}:{first.port}") as proxy:
        assert proxy.call("GET", "/").status == 200
        first.stop()
        for body in [None, MEGABYTE * 5]:
            reply = proxy.call("POST", "/?key=s3cret", body, {"Authorization": "Bearer s3cret"})
            assert reply.status == 502 and "the upstream failed" in reply.json()["error"]
        with Upstream(echo, first.port):
            assert proxy.call("POST", "/", b"back").body == b"back"
        with Upstream(echo, first.port):
            assert proxy.call("POST", "/", b"unnoticed").body == b"unnoticed"
        assert "the upstream failed" in proxy.log and "s3cret" not in proxy.log


def test_connections_that_are_never_made_leave_nothing_behind(tmp_path):
    """A full backlog keeps them connecting, until their callers leave or their time runs out."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full:
        port = full.getsockname()[1]
        filler = socket.create_connection(("127.0.0.1", port))
        url = f"http://127.0.0.1:{port}"
        with filler, Proxy(tmp_path, url, "--upstream-timeout", 1) as proxy:
            callers = [connect(proxy, b"GET / HTTP/1.1\r\n\r\n") for _ in range(5)]
            for caller in callers[:3]:
                caller.close()
            for caller in callers[3:]:
                with caller:
                    assert caller.recv(100).startswith(b"HTTP/1.1 504")
            full.close()
            with Upstream(echo, port), ThreadPoolExecutor(8) as pool:
                calls = [pool.submit(proxy.call, "GET", "/") for _ in range(20)]
                assert {call.result().status for call in calls} == {200}


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("reset", [False, True])
def test_nothing_is_sent_twice_when_a_kept_connection_dies(upstream, proxy, method, reset):
    def answer(request):
        if request.path != "/once":
            return b""
        _ = request.body
        return request.reset() if reset else None

    upstream.answer = answer
    assert proxy.call("GET", "/warm").status == 200
    assert proxy.call(method, "/once", b"pay" if method == "POST" else None).status == 502
    assert proxy.call("GET", "/after").status == 200
    assert [request.path for request in upstream.requests] == ["/warm", "/once", "/after"]


@pytest.mark.parametrize(
    "text",
    [
        b"not HTTP at all\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Ty",
        b"HTTP/1.1 200 OK\r\nContent-Type: a/b\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nX-Long: " + b"a" * 40_000 + b"\r\n\r\n",
    ],
    ids=["garbage", "mid-line", "mid-headers", "no body", "huge headers"],
)
def test_a_reply_that_fails_before_its_body_is_a_502(upstream, proxy, text):
    upstream.answer = raw(text)
    assert proxy.call("GET", "/").status == 502


@pytest.mark.parametrize(
    "text", [CHUNKED + b"4\r\nhalf\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf"]
)
def test_a_cut_reply_never_looks_whole(upstream, proxy, text):
    upstream.answer = raw(text)
    with pytest.raises(http.client.IncompleteRead) as cut:
        proxy.call("GET", "/")
    assert cut.value.partial == b"half"


def test_a_reply_that_is_cut_while_it_waits_for_scores_is_a_502(tmp_path, upstream):
    upstream.answer = raw(CHUNKED + b'b\r\n{"outputs":\r\n')
    with Proxy(tmp_path, upstream, "--record", tmp_path / "rows", "--record-models", "m") as proxy:
        assert proxy.call("POST", "/v2/models/m/infer", {"inputs": []}).status == 502


def test_a_caller_without_chunks_sees_a_cut_as_a_reset(upstream, proxy):
    upstream.answer = lambda _: Answer(iter([b"a", b"b"]))
    assert read_all(connect(proxy, b"GET / HTTP/1.0\r\n\r\n")).endswith(b"\r\n\r\nab")
    upstream.answer = raw(CHUNKED + b"4\r\nhalf\r\n")
    with pytest.raises(ConnectionResetError):
        read_all(connect(proxy, b"GET / HTTP/1.0\r\n\r\n"))


def test_silence_is_a_504_or_a_cut_stream(tmp_path):
    over = threading.Event()

    def answer(request):
        if request.path == "/stream":
            request.socket.sendall(CHUNKED + b"4\r\nhalf\r\n")
        over.wait(PATIENCE)

    with (
        Upstream(answer) as upstream,
        Proxy(tmp_path, upstream, "--upstream-timeout", 1) as proxy,
        ThreadPoolExecutor() as pool,
    ):
        stream = pool.submit(proxy.call, "GET", "/stream")
        unread = pool.submit(proxy.call, "PUT", "/", MEGABYTE * 40)
        reply = proxy.call("GET", "/")
        assert reply.status == 504 and "--upstream-timeout" in reply.json()["error"]
        assert unread.result().status == 504
        assert isinstance(stream.exception(), http.client.IncompleteRead)
        over.set()
        upstream.answer = echo
        assert proxy.call("GET", "/").status == 200


@pytest.mark.full
def test_a_504_does_not_wait_for_other_traffic_to_wake_the_daemon(tmp_path):
    """The timeout is later than the timer for connecting, which would also wake it."""
    with (
        Upstream(lambda request: request.socket.recv(1) or None) as upstream,
        Proxy(tmp_path, upstream, "--upstream-timeout", 3.5, "--timeout", 1000) as proxy,
    ):
        caller = connect(proxy, b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n")
        caller.settimeout(60)
        assert read_all(caller).startswith(b"HTTP/1.1 504")


# ---- The daemon ----


def test_each_request_is_counted_by_how_it_ended(tmp_path):
    def answer(request):
        if request.path in ["/whole", "/stream"]:
            return Answer(iter([b"a", MEGABYTE]) if request.path == "/stream" else b"no", 404)
        if request.path == "/cut":
            request.socket.sendall(CHUNKED)
        if request.path == "/silent":
            request.socket.recv(1)
        return None

    with Upstream(answer) as upstream, Proxy(tmp_path, upstream, "--upstream-timeout", 1) as proxy:
        with connect(proxy, b"GET /silent HTTP/1.1\r\n\r\n"):
            wait_for(lambda: upstream.requests)
        for path in ["/whole", "/stream", "/dead", "/cut", "/silent", "no-slash"]:
            exchange(proxy, f"GET {path}")
        name = "qipf_proxy_requests_total"
        wait_for(lambda: proxy.metric(name) == 7)
        assert proxy.metric(name, outcome="answered") == 2
        for outcome in ["unreachable", "timeout", "cut_off", "caller_left", "refused"]:
            assert proxy.metric(name, outcome=outcome) == 1, outcome


def test_callers_past_the_limit_are_refused_and_the_own_port_stays_open(tmp_path):
    go = threading.Event()
    with (
        Upstream(lambda _: go.wait(PATIENCE)) as upstream,
        Proxy(tmp_path, upstream, "--max-connections", 3) as proxy,
        ThreadPoolExecutor() as pool,
    ):
        calls = [pool.submit(proxy.call, "GET", "/") for _ in range(3)]
        wait_for(lambda: len(upstream.requests) == 3)
        refused = proxy.call("POST", "/", b"x")
        assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
        assert proxy.get("/v1/models").status == 200
        go.set()
        assert [call.result().status for call in calls] == [200] * 3
        assert len(upstream.requests) == 3
        wait_for(lambda: proxy.call("GET", "/").status == 200)


def test_sigterm_lets_a_request_finish(tmp_path):
    go = threading.Event()
    with Upstream(lambda _: go.wait(PATIENCE)) as upstream, Proxy(tmp_path, upstream) as proxy:
        caller = connect(proxy, b"GET / HTTP/1.1\r\n\r\n")
        wait_for(lambda: upstream.requests)
        proxy.process.send_signal(signal.SIGTERM)
        wait_for(lambda: "stopping" in proxy.log)
        assert not select.select([caller], [], [], 0.4)[0]
        go.set()
        reply = read_all(caller)
        assert b"Connection: close" in reply and reply.endswith(b"true")


def test_sigterm_gives_up_on_a_stream_that_goes_on(tmp_path):
    def answer(request):
        request.socket.sendall(CHUNKED + b"4\r\nhalf\r\n")
        request.socket.recv(1)

    with Upstream(answer) as upstream:
        with Proxy(tmp_path, upstream, "--shutdown-timeout", 0.1) as proxy:
            caller = proxy.caller()
            caller.request("GET", "/")
            reply = caller.getresponse()
        with contextlib.closing(caller), pytest.raises(http.client.IncompleteRead):
            reply.read()
        assert "gave up on 1 unfinished" in proxy.log


def test_the_token_guards_only_the_own_port(tmp_path, upstream):
    (tmp_path / "token").write_text("a-token-for-the-daemon\n")
    with Proxy(tmp_path, upstream, "--token-file", tmp_path / "token") as proxy:
        assert proxy.get("/v1/models").status == 401
        assert proxy.call("GET", "/v1/models").status == 200


def call_patiently(proxy, *request):
    """On a busy machine, reading the system's certificates can outlast the time to connect."""
    return wait_for(lambda: (reply := proxy.call(*request)).status != 504 and reply)


def test_tls_on_both_sides(tmp_path, upstream):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    with Proxy(tmp_path, upstream, "--tls-cert", cert, "--tls-key", key) as proxy:
        trusting = ssl.create_default_context(cafile=cert)
        caller = http.client.HTTPSConnection("127.0.0.1", proxy.proxy_port, context=trusting)
        with contextlib.closing(caller):
            for body in [b"small", MEGABYTE * 3]:
                caller.request("POST", "/", body)
                assert caller.getresponse().read() == body
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(cert, key)
    with Upstream(echo, tls=serving) as unknown, Proxy(tmp_path, unknown) as proxy:
        reply = call_patiently(proxy, "GET", "/")
        assert reply.status == 502 and "certificate" in reply.json()["error"]
        assert not unknown.requests
    with (
        Upstream(echo, tls=serving) as known,
        Proxy(tmp_path, known, env={"SSL_CERT_FILE": str(cert)}) as proxy,
    ):
        for body in [b"small", MEGABYTE * 3, b"again"]:
            assert call_patiently(proxy, "POST", "/", body).body == body


@pytest.mark.parametrize(
    ("listen", "url", "message"),
    [
        ("127.0.0.1:{}", "", "go together"),
        ("", "http://127.0.0.1:{}", "go together"),
        ("nowhere", "http://127.0.0.1:{}", "--proxy-listen: expected HOST:PORT"),
        ("127.0.0.1:0", "127.0.0.1:{}", "expected http://"),
        ("127.0.0.1:0", "ftp://127.0.0.1:{}", "expected http://"),
        ("127.0.0.1:0", "http://me:s3cret@127.0.0.1:{}", "user and password"),
        ("127.0.0.1:0", "http://127.0.0.1:{}/v1", "all that follows the port"),
        ("127.0.0.1:0", "http://127.0.0.1:{}/?key=s3cret", "all that follows the port"),
        ("127.0.0.1:{}", "http://127.0.0.1:{}/", "the proxy itself"),
        ("127.0.0.1:{}", "http://localhost:{}", "the proxy itself"),
        (":{}", "http://127.0.0.2:{}", "the proxy itself"),
    ],
)
def test_wrong_flags_are_refused(tmp_path, listen, url, message):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    flags = ["--proxy-listen", listen.format(port), "--upstream", url.format(port)]
    command = [QIPFD, "--models", tmp_path, "--listen", "127.0.0.1:0", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert done.returncode == 2 and message in done.stderr and "s3cret" not in done.stderr
