"""gRPC's framing and limits, with a client that can break every rule."""

import collections
import contextlib
import gzip
import resource
import signal
import socket
import ssl
import subprocess
import time
import zlib

import pytest
from daemon import Daemon, wait_for
from h2.errors import ErrorCodes
from programs import QIPFD
from raw_grpc import (
    GRPC,
    INFER,
    LIVE,
    METADATA,
    RawClient,
    connect,
    frame,
    framed,
    infer_request,
    padded,
    prefix,
    quick_request,
    slow_request,
)
from traffic import LONG, PLAIN_QIPFD, crowd, megabytes

OK, DEADLINE_EXCEEDED, NOT_FOUND, RESOURCE_EXHAUSTED = 0, 4, 5, 8
INVALID_ARGUMENT, UNIMPLEMENTED, INTERNAL, UNAVAILABLE = 3, 12, 13, 14
DATA, HEADERS, PRIORITY, SETTINGS, PING, WINDOW_UPDATE, CONTINUATION = 0, 1, 2, 4, 6, 8, 9
MAX_STREAMS = 128
QUICK = quick_request()


@pytest.fixture(scope="module")
def server(every_recipe):
    with Daemon(every_recipe, *GRPC, "--max-body", "100K") as daemon:
        yield daemon


@pytest.fixture
def client(server):
    with RawClient(server) as connected:
        yield connected


def calls(daemon, status):
    return daemon.metric("qipf_requests_total", route="grpc_infer", status=status)


def assert_failed(answer, code, cause):
    assert (answer.headers[":status"], answer.code, answer.data) == ("200", code, b""), answer
    assert cause in answer.message


def assert_serves(daemon):
    with RawClient(daemon) as other:
        assert other.call(INFER, QUICK).code == OK


def assert_recovers(daemon):
    wait_for(lambda: daemon.metric("qipf_request_memory_bytes") < 200_000)
    wait_for(lambda: daemon.metric("qipf_connections") == 1)
    assert_serves(daemon)


# ---- Framing ----


def test_frames_may_cut_a_message_anywhere(client):
    whole = client.call(INFER, QUICK)
    assert whole.code == OK and whole.data[:5] == prefix(len(whole.data) - 5)
    for piece in [1, 3, 7]:
        stream = client.open(INFER)
        client.send(stream, framed(QUICK), piece=piece)
        assert client.answer(stream) == whole


@pytest.mark.parametrize(
    ("data", "headers", "code", "cause"),
    [
        (b"", {}, INTERNAL, "expected one message"),
        (framed(QUICK)[:-1], {}, INTERNAL, "cut short"),
        (framed(QUICK) * 2, {}, INTERNAL, "expected one message"),
        (framed(QUICK, 2), {}, INTERNAL, "compressed flag"),
        (framed(QUICK, 1), {}, INTERNAL, "no grpc-encoding"),
        (framed(QUICK, 1), {"grpc-encoding": "gzip"}, INVALID_ARGUMENT, "not valid gzip"),
        (framed(QUICK, 1), {"grpc-encoding": "snappy"}, UNIMPLEMENTED, "got 'snappy'"),
        (framed(QUICK), {"grpc-timeout": "5"}, INTERNAL, "grpc-timeout"),
        (framed(QUICK), {"grpc-timeout": "123456789S"}, INTERNAL, "grpc-timeout"),
        (framed(QUICK), {"grpc-timeout": "1n"}, DEADLINE_EXCEEDED, "deadline"),
        (framed(QUICK), {":path": "/no.Such/Method"}, UNIMPLEMENTED, "/no.Such/Method"),
        (framed(QUICK), {"large": "x" * 33_000}, RESOURCE_EXHAUSTED, "metadata"),
        (framed(infer_request("é 5%\n", [[1]])), {}, NOT_FOUND, "'é 5%\n'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_call_gets_its_status_and_the_connection_goes_on(client, data, headers, code, cause):
    stream = client.open(INFER, headers)
    client.send(stream, data)
    answer = client.answer(stream)
    assert_failed(answer, code, cause)
    assert answer.headers["grpc-accept-encoding"] == "identity,deflate,gzip"
    assert client.call(INFER, QUICK, {"grpc-timeout": "99999999H"}).code == OK


@pytest.mark.parametrize(
    ("name", "value", "status"),
    [
        ("content-type", "application/grpc+proto", "200"),
        ("content-type", "application/json", "415"),
        ("content-type", "application/grpc-web", "415"),
        (":method", "GET", "405"),
    ],
)
def test_what_is_not_grpc_gets_an_http_status(client, name, value, status):
    assert client.call(LIVE, headers={name: value}).headers[":status"] == status


def test_an_http_1_client_is_closed_at_once(server):
    with connect(server) as opened:
        opened.settimeout(20)
        opened.sendall(b"GET / HTTP/1.1\r\n")
        assert opened.recv(100) == b""


@pytest.mark.parametrize(("name", "coding"), [("gzip", gzip), ("deflate", zlib)])
def test_a_reply_is_compressed_as_its_request_was(client, name, coding):
    def answer(accepted):
        stream = client.open(INFER, {"grpc-encoding": name, "grpc-accept-encoding": accepted})
        client.send(stream, framed(coding.compress(request), 1))
        return client.answer(stream)

    request = quick_request(200)
    plain = client.call(INFER, request, {"grpc-accept-encoding": name})
    packed = answer("identity, deflate, gzip")
    assert (plain.data[0], packed.data[0], packed.headers["grpc-encoding"]) == (0, 1, name)
    assert coding.decompress(packed.data[5:]) == plain.data[5:]
    assert answer("identity").data == plain.data


# ---- Limits ----


def test_max_body_holds_before_and_after_inflating(server, client):
    before = server.metric("qipf_refused_total", reason="body")
    assert client.call(INFER, padded(QUICK, 102_400)).code == OK
    assert_failed(client.call(INFER, padded(QUICK, 102_401)), RESOURCE_EXHAUSTED, "--max-body")

    announced = client.open(INFER)
    client.send(announced, prefix(2**32 - 1), end=False)
    assert_failed(client.answer(announced), RESOURCE_EXHAUSTED, "4294967295")
    client.until(lambda: client.answers[announced].reset == ErrorCodes.NO_ERROR)

    bomb = client.open(INFER, {"grpc-encoding": "gzip"})
    client.send(bomb, framed(gzip.compress(bytes(20 << 20)), 1))
    assert_failed(client.answer(bomb), RESOURCE_EXHAUSTED, "inflates to more")
    assert server.metric("qipf_refused_total", reason="body") == before + 3


def test_large_uploads_leave_memory_for_small_calls(model_folder):
    large = framed(padded(QUICK, 3 << 20))
    with Daemon(model_folder, *GRPC, "--max-memory", "12M") as daemon, RawClient(daemon) as client:
        first, second = client.open(INFER), client.open(INFER)
        client.send(first, large[:100], end=False)
        client.send(second, large[:100], end=False)
        assert_failed(client.answer(second), UNAVAILABLE, "--max-memory")
        assert client.call(INFER, QUICK).code == OK
        client.send(first, large[100:])
        assert client.answer(first).code == OK


def test_open_streams_are_charged_to_max_memory(model_folder):
    with Daemon(model_folder, *GRPC, "--max-memory", "1M") as daemon:
        with contextlib.ExitStack() as stack:
            for _ in range(4):
                last = stack.enter_context(RawClient(daemon))
                streams = [last.open(INFER) for _ in range(MAX_STREAMS)]
                last.sync()
            assert last.answer(streams[-1]).reset == ErrorCodes.REFUSED_STREAM
            assert stack.enter_context(RawClient(daemon)).call(LIVE).code == OK
        wait_for(lambda: daemon.get("/metrics").status == 200)
        assert_recovers(daemon)


def test_streams_past_the_limit_are_refused(server):
    with RawClient(server, greet=False) as client:  # so that it has not heard of the limit
        streams = [client.open(INFER) for _ in range(MAX_STREAMS + 5)]
        for stream in streams[MAX_STREAMS:]:
            assert client.answer(stream).reset == ErrorCodes.REFUSED_STREAM
        assert client.h2.remote_settings.max_concurrent_streams == MAX_STREAMS
        assert_serves(server)
        for stream in streams[:MAX_STREAMS]:
            client.send(stream, framed(QUICK))
        assert {client.answer(stream).code for stream in streams[:MAX_STREAMS]} == {OK}


# Far slower to score than to send, so that a hundred of them pile up behind one worker.
BACKLOG = slow_request(5000)


def test_reset_calls_count_until_their_jobs_end_and_are_not_committed(model_folder):
    with Daemon(model_folder, *GRPC, "--workers", 1) as daemon:
        with RawClient(daemon) as client:
            streams = [client.start(INFER, BACKLOG) for _ in range(MAX_STREAMS)]
            client.sync()
            unanswered = [stream for stream in streams if not client.answers[stream].ended]
            for stream in unanswered:
                client.h2.reset_stream(stream, ErrorCodes.CANCEL)
            # In the same write as the resets, so that no job can have come back in between.
            late = [client.open(LIVE) for _ in range(MAX_STREAMS)]
            assert client.answer(late[-1]).reset == ErrorCodes.REFUSED_STREAM
            wait_for(lambda: calls(daemon, 200) + calls(daemon, 499) == MAX_STREAMS)
            assert calls(daemon, 499) > MAX_STREAMS / 2
            assert daemon.metric("qipf_rows_total") == 5000 * calls(daemon, 200)
        assert_recovers(daemon)


def test_a_client_that_vanishes_takes_its_calls_along(model_folder):
    with Daemon(model_folder, *GRPC, "--workers", 1, "--max-queue", 40) as daemon:
        assert daemon.get("/healthz").status == 200
        with RawClient(daemon) as client:
            streams = [client.start(INFER, BACKLOG) for _ in range(80)]
            client.sync()
            answers = [client.answers[stream] for stream in streams]
            client.until(lambda: any(answer.ended and answer.code for answer in answers))
            refused = next(answer for answer in answers if answer.ended and answer.code)
            assert_failed(refused, UNAVAILABLE, "--max-queue")
        # The newcomer is likely to get its descriptor, while a worker still has one of its jobs.
        assert daemon.get("/healthz").status == 200
        with RawClient(daemon) as newcomer:
            wait_for(lambda: daemon.metric("qipf_connections") == 2)
            assert newcomer.call(INFER, QUICK).code == OK
        assert_recovers(daemon)
        assert calls(daemon, 499) > 20


def test_a_deadline_is_answered_without_waiting_for_a_worker(model_folder):
    with Daemon(model_folder, *GRPC, "--workers", 1) as daemon, RawClient(daemon) as client:
        ahead = [client.start(INFER, BACKLOG) for _ in range(100)]
        late = client.call(INFER, slow_request(5001), {"grpc-timeout": "20m"})
        assert_failed(late, DEADLINE_EXCEEDED, "deadline")
        assert not client.answers[ahead[-1]].ended
        for stream in ahead:
            if not client.answers[stream].ended:
                client.h2.reset_stream(stream)
        client.flush()
        wait_for(lambda: calls(daemon, 504) == 1)
        assert daemon.metric("qipf_rows_total") % 5000 == 0


def rapid_resets(client):
    for _ in range(2000):
        stream = client.open(INFER)
        client.h2.send_data(stream, framed(QUICK), end_stream=True)
        client.h2.reset_stream(stream, ErrorCodes.CANCEL)
    return client.h2.data_to_send()


def on_a_stream(each):
    def flood(client):
        stream = client.open(INFER)
        return client.h2.data_to_send() + each(stream) * 5000

    return flood


def header_bomb(_):
    """One field of 4,000 bytes enters HPACK's table, and each later byte stands for it."""
    start = b"\x83\x86\x84\x01\x01q" + b"\x40\x01x\x7f\xa1\x1e" + b"y" * 4000
    return frame(HEADERS, 4, 1, start + b"\xbe" * 10_000)


FLOODS = {
    "resets": rapid_resets,
    "pings": lambda _: frame(PING, payload=bytes(8)) * 5000,
    "settings": lambda _: frame(SETTINGS) * 5000,
    "priorities": lambda _: frame(PRIORITY, 0, 3, bytes(5)) * 5000,
    "window updates": lambda _: frame(WINDOW_UPDATE, payload=b"\0\0\0\1") * 40_000,
    "empty data": on_a_stream(lambda stream: frame(DATA, 0, stream)),
    "continuations": lambda _: frame(HEADERS, 0, 1, b"\x83") + frame(CONTINUATION, 0, 1) * 5000,
    "header bomb": header_bomb,
}


@pytest.mark.parametrize("kind", FLOODS)
def test_a_flood_ends_its_connection_and_no_other(server, client, kind):
    with RawClient(server) as flooder:
        flooder.socket.settimeout(20)  # less than --timeout, which would end it too
        flooder.socket.sendall(FLOODS[kind](flooder))
        received = b"".join(iter(lambda: flooder.socket.recv(1 << 16), b""))
    # Newer releases of nghttp2 stop this one themselves, and say nothing.
    if kind != "continuations":
        assert received[-17:-8] == frame(7, payload=bytes(8))[:9]
        assert received[-1] == ErrorCodes.ENHANCE_YOUR_CALM
    assert client.call(INFER, QUICK).code == OK


def test_honest_traffic_is_no_flood(client):
    for _ in range(12):
        streams = []
        for _ in range(100):
            client.h2.ping(bytes(8))
            streams.append(client.start(LIVE))
        assert {client.answer(stream).code for stream in streams} == {OK}


@pytest.mark.full
@pytest.mark.unsanitised
def test_the_limits_hold_under_a_memory_cap_while_another_client_is_served(model_folder):
    large = framed(padded(QUICK, 8 << 20))
    bomb = framed(gzip.compress(bytes(200 << 20), 1), 1)
    long_reply = framed(quick_request(20_000))

    def many(data, headers=None, count=MAX_STREAMS, end=True):
        def act(client):
            for _ in range(count):
                client.send(client.open(INFER, headers), data, end)
            client.sync()

        return act

    acts = [
        many(large[:20_000], end=False),
        many(large, count=4),
        many(prefix(2**32 - 1), end=False),
        many(bomb, {"grpc-encoding": "gzip"}, count=4),
        many(long_reply, count=32),
        many(framed(BACKLOG)),
        lambda client: (client.socket.sendall(rapid_resets(client)), client.until_closed()),
    ]

    def misbehave(number):
        with RawClient(daemon, window=0) as client:  # no reply's message can leave
            acts[number % len(acts)](client)
        return number % len(acts)

    flags = [*GRPC, "--workers", 2, "--max-memory", "64M"]
    cap = ["prlimit", f"--data={160 << 20}"]
    with Daemon(model_folder, *flags, program=PLAIN_QIPFD, prefix=cap) as daemon:
        codes = collections.Counter()
        end = time.monotonic() + (30 if LONG else 2)
        with RawClient(daemon) as honest, crowd(2 * len(acts), misbehave) as done:

            def served_through_it_all():
                assert honest.call(LIVE).code == OK
                codes[honest.call(INFER, QUICK).code] += 1
                return len(set(done)) == len(acts) and time.monotonic() > end

            wait_for(served_through_it_all, 120)
        print(codes, "peak MB", megabytes(daemon, "VmHWM"))
        assert set(codes) <= {OK, UNAVAILABLE} and codes[OK] > codes[UNAVAILABLE]
        assert daemon.metric("qipf_refused_total", reason="memory") > 0
        assert megabytes(daemon, "VmHWM") < 110
        assert_recovers(daemon)


# ---- Slow clients, and too many ----


def test_slow_clients_time_out_however_they_trickle(model_folder):
    with Daemon(model_folder, *GRPC, "--timeout", 0.3) as daemon:
        with RawClient(daemon) as client:
            stream = client.open(INFER)
            client.send(stream, prefix(50_000), end=False)
            answer = client.answers[stream]
            wait_for(lambda: client.send(stream, b"x", end=False) or client.sync() or answer.ended)
            assert_failed(answer, DEADLINE_EXCEEDED, "--timeout")
        with RawClient(daemon) as client:
            client.socket.sendall(frame(HEADERS, 0, 1, b"\x83"))
            client.socket.settimeout(20)
            client.until_closed()
        with RawClient(daemon, window=0) as client:
            answer = client.call(METADATA)
            assert (answer.data, answer.reset) == (b"", ErrorCodes.CANCEL)


@pytest.mark.full
def test_a_client_that_never_reads_is_cut_off(model_folder):
    with Daemon(model_folder, *GRPC, "--timeout", 8) as daemon, RawClient(daemon) as client:
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        streams = [client.open(INFER) for _ in range(3)]  # replies that no socket's buffer holds
        for stream in streams:
            client.send(stream, framed(quick_request(100_000)), end=False)
        for stream in streams:
            client.h2.end_stream(stream)
        client.flush()
        wait_for(lambda: calls(daemon, 200) > 0)
        assert_serves(daemon)
        assert_recovers(daemon)


def test_pings_do_not_keep_an_idle_connection(model_folder):
    flags = [*GRPC, "--idle-timeout", 0.3]
    with Daemon(model_folder, *flags) as daemon, RawClient(daemon, greet=False) as client:

        def told_to_go():
            client.h2.ping(bytes(8))
            client.flush()
            client.read()
            return client.goaways

        wait_for(told_to_go)
        assert client.until_closed() == [ErrorCodes.NO_ERROR]


def test_past_max_connections_probes_are_served_and_the_idle_give_way(model_folder):
    def newcomer(path, message=b""):
        with RawClient(daemon) as client:
            return client.call(path, message)

    flags = [*GRPC, "--max-connections", 1, "--workers", 1]
    with Daemon(model_folder, *flags) as daemon, RawClient(daemon) as busy:
        streams = [busy.start(INFER, BACKLOG) for _ in range(100)]
        busy.sync()
        assert_failed(newcomer(INFER, QUICK), UNAVAILABLE, "--max-connections")
        assert newcomer(LIVE).code == OK
        for stream in streams:
            if not busy.answers[stream].ended:
                busy.h2.reset_stream(stream)
        busy.flush()
        wait_for(lambda: newcomer(INFER, QUICK).code == OK)
        assert busy.until_closed() == [ErrorCodes.NO_ERROR]


def test_it_recovers_from_having_no_descriptors(model_folder):
    with Daemon(model_folder, *GRPC) as daemon:
        assert daemon.get("/healthz").status == 200
        limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        with RawClient(daemon, greet=False) as client:
            stream = client.start(LIVE)
            for _ in range(2):  # so the loop has met the client
                assert daemon.get("/healthz").status == 200
            resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)
            assert client.answer(stream).code == OK


# ---- TLS, starting and stopping ----


def secure(tls_flags, protocol="h2", version=ssl.TLSVersion.TLSv1_3):
    context = ssl.create_default_context(cafile=tls_flags[1])
    context.maximum_version = version
    context.set_alpn_protocols([protocol])
    return lambda opened: context.wrap_socket(opened, server_hostname="qipfd")


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_tls_agrees_on_h2_and_survives_a_full_socket(model_folder, tls_flags, version):
    with Daemon(model_folder, *GRPC, *tls_flags) as daemon, connect(daemon) as stalled:
        stalled.sendall(b"\x16\3\1")
        with pytest.raises(ssl.SSLError, match=r"(?i)no.application.protocol"):
            secure(tls_flags, "http/1.1", version)(connect(daemon))
        with RawClient(daemon, secure(tls_flags, version=version)) as client:
            assert client.socket.selected_alpn_protocol() == "h2"
            client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
            streams = [client.start(INFER, quick_request(20_000)) for _ in range(3)]
            first, *others = map(client.answer, streams)
            assert first.code == OK and others == [first, first]
            assert len(first.data) > 1 << 20


def test_stopping_finishes_the_calls_that_had_begun(model_folder):
    with Daemon(model_folder, *GRPC) as daemon, RawClient(daemon) as client:
        with RawClient(daemon) as idle:
            data = framed(quick_request(20_000))
            stream = client.open(INFER)
            client.send(stream, data[:100], end=False)
            client.sync()
            daemon.process.send_signal(signal.SIGTERM)
            assert set(idle.until_closed()) == {ErrorCodes.NO_ERROR}
        client.until(lambda: len(client.goaways) == 2)
        assert [goaway.last_stream_id for goaway in client.goaways] == [2**31 - 1, stream]
        with pytest.raises(ConnectionRefusedError):
            connect(daemon)
        client.send(stream, data[100:])
        assert client.answer(stream).code == OK
        client.until_closed()
    assert "gave up" not in daemon.log


def test_stopping_gives_up_at_shutdown_timeout(model_folder):
    with Daemon(model_folder, *GRPC, "--shutdown-timeout", 0.1) as daemon:
        with RawClient(daemon) as client:
            client.open(INFER)
            client.sync()
            daemon.stop()
        assert "gave up on 1 unfinished" in daemon.log


def test_an_address_that_cannot_be_served_stops_the_start(server, every_recipe):
    for address, status, cause in [("8471", 2, "--grpc-listen"), (server.grpc_address, 1, "use")]:
        flags = ["--models", every_recipe, "--listen", "127.0.0.1:0", "--grpc-listen", address]
        done = subprocess.run(
            [QIPFD, *flags], capture_output=True, text=True, timeout=60, check=False
        )
        assert (done.returncode, cause in done.stderr) == (status, True), done.stderr
