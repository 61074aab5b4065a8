"""Deadlines, compression, TLS, the token and stopping, as gRPC's own library meets them."""

import signal

import grpc
import pytest
from daemon import PATIENCE, Daemon, wait_for
from raw_grpc import GRPC, INFER, LIVE, METADATA, padded, quick_request, slow_request

Code = grpc.StatusCode
CHECK = "/grpc.health.v1.Health/Check"
QUICK, SLOW = quick_request(), slow_request(5000)
DIRECT = [("grpc.enable_http_proxy", 0)]


def open_channel(daemon):
    return grpc.insecure_channel(daemon.grpc_address, DIRECT)


def outcome(channel, method, message=b"", timeout=PATIENCE, **options):
    return channel.unary_unary(method).future(message, timeout=timeout, **options)


def calls(daemon, **labels):
    return daemon.metric("qipf_requests_total", route="grpc_infer", **labels)


@pytest.mark.parametrize("coding", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_compressed_calls_give_the_same_replies_under_the_same_limit(model_folder, coding):
    with Daemon(model_folder, *GRPC, "--max-body", "1M") as daemon, open_channel(daemon) as channel:
        for method, request in [(INFER, QUICK), (INFER, quick_request(5000)), (LIVE, b"")]:
            plain = outcome(channel, method, request).result()
            assert outcome(channel, method, request, compression=coding).result() == plain
        large = padded(QUICK, 20 << 20)
        for chosen, cause in [(None, "--max-body"), (coding, "inflates to more")]:
            refused = outcome(channel, INFER, large, compression=chosen)
            assert refused.code() == Code.RESOURCE_EXHAUSTED and cause in refused.details()


def test_expired_and_cancelled_calls_are_not_committed(model_folder):
    with Daemon(model_folder, *GRPC, "--workers", 1) as daemon, open_channel(daemon) as channel:
        ahead = [outcome(channel, INFER, SLOW) for _ in range(100)]
        wait_for(lambda: daemon.metric("qipf_queue_depth") > 50)
        late = outcome(channel, INFER, slow_request(5001), timeout=0.05)
        assert late.code() == Code.DEADLINE_EXCEEDED
        for call in ahead:
            call.cancel()
        wait_for(lambda: daemon.metric("qipf_request_memory_bytes") < 200_000)
        assert daemon.metric("qipf_rows_total") == 5000 * calls(daemon, status=200)
        assert calls(daemon, status=499) > 20
        assert outcome(channel, INFER, QUICK).code() == Code.OK


def test_many_more_calls_than_streams_all_get_their_own_replies(model_folder):
    with Daemon(model_folder, *GRPC) as daemon, open_channel(daemon) as channel:
        requests = [quick_request(rows) for rows in [1, 2, 30, 300]]
        expected = [outcome(channel, INFER, request).result() for request in requests]
        running = [outcome(channel, INFER, request) for request in requests * 300]
        assert [call.result() for call in running] == expected * 300
        assert calls(daemon, status=200, model="weights") == 1204


def test_tls_and_the_token_guard_all_but_probes(model_folder, tls_flags, tmp_path):
    (tmp_path / "token").write_text("secret\n")
    trust = grpc.ssl_channel_credentials(tls_flags[1].read_bytes())
    options = [*DIRECT, ("grpc.ssl_target_name_override", "qipfd")]
    with (
        Daemon(model_folder, *GRPC, *tls_flags, "--token-file", tmp_path / "token") as daemon,
        grpc.secure_channel(daemon.grpc_address, trust, options) as channel,
        open_channel(daemon) as plain,
    ):
        assert outcome(plain, LIVE).code() == Code.UNAVAILABLE
        for probe in [LIVE, CHECK]:
            assert outcome(channel, probe).code() == Code.OK
        for metadata in [[], [("authorization", "Bearer secreT")]]:
            for method in [INFER, METADATA, "/no.Such/Method"]:
                refused = outcome(channel, method, QUICK, metadata=metadata)
                assert refused.code() == Code.UNAUTHENTICATED
        token = grpc.access_token_call_credentials("secret")
        assert outcome(channel, INFER, padded(QUICK, 5 << 20), credentials=token).code() == Code.OK
        assert outcome(channel, "/no.Such/Method", credentials=token).code() == Code.UNIMPLEMENTED


def test_a_unix_socket_is_served_and_removed(model_folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    flags = ["--grpc-listen", f"unix:{path}"]
    with Daemon(model_folder, *flags) as daemon, open_channel(daemon) as channel:
        assert outcome(channel, INFER, quick_request(10_000)).code() == Code.OK
    assert not path.exists()


def test_stopping_answers_the_calls_in_flight_and_no_later_ones(model_folder):
    with Daemon(model_folder, *GRPC, "--workers", 1) as daemon, open_channel(daemon) as channel:
        running = [outcome(channel, INFER, slow_request(1000)) for _ in range(8)]
        assert outcome(channel, LIVE).code() == Code.OK  # so the others have begun
        daemon.process.send_signal(signal.SIGTERM)
        assert [call.code() for call in running] == [Code.OK] * 8
        assert daemon.process.wait(PATIENCE) == 0
        assert outcome(channel, LIVE).code() == Code.UNAVAILABLE
