"""tritonclient, unchanged, through the proxy to a real MLServer."""

import contextlib
import os
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tritonclient.http as triton
from daemon import wait_for
from programs import ROOT, classifier_rows, column, fit
from tritonclient.utils import InferenceServerException
from upstream import Proxy

OUTPUTS, ACTIVATIONS, _ = classifier_rows(40, seed=2)
ADDITIONS = {"uncertainty", "flagged"}


def is_ready(client):
    with contextlib.suppress(OSError):
        return client.is_model_ready("net")


@pytest.fixture(scope="module")
def upstream_port(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        ports = [each.getsockname()[1] for each in held]
    settings = dict(zip(["HTTP_PORT", "GRPC_PORT", "METRICS_PORT"], ports, strict=True))
    settings |= {"HOST": "127.0.0.1", "PARALLEL_WORKERS": 0}
    with subprocess.Popen(
        [ROOT / ".venv-upstream/bin/mlserver", "start", Path(__file__).parent / "mlserver"],
        cwd=tmp_path_factory.mktemp("mlserver"),
        env=os.environ | {f"MLSERVER_{name}": str(value) for name, value in settings.items()},
    ) as process:
        try:
            with triton.InferenceServerClient(f"127.0.0.1:{ports[0]}") as client:
                wait_for(lambda: process.poll() is not None or is_ready(client), 240)
            assert process.poll() is None
            yield ports[0]
        finally:
            process.kill()


@pytest.fixture(scope="module")
def daemon(upstream_port, tmp_path_factory):
    models = tmp_path_factory.mktemp("models")
    outputs, activations, labels = classifier_rows(400, seed=1)
    names = ["--output-tensors", "logits", "--activation-tensors", "embedding"]
    fit(models / "net.qipf", *names, outputs=outputs, activations=activations, labels=labels)
    with Proxy(models, f"http://127.0.0.1:{upstream_port}", "--proxy-deadline", 60) as running:
        yield running


@pytest.fixture
def direct(upstream_port):
    with triton.InferenceServerClient(f"127.0.0.1:{upstream_port}") as client:
        yield client


@pytest.fixture
def proxied(daemon):
    with triton.InferenceServerClient(f"127.0.0.1:{daemon.proxy_port}") as client:
        yield client


def infer(client, names, model="net", **options):
    """MLServer reads no binary tensors."""
    rows = triton.InferInput("rows", ACTIVATIONS.shape, "FP32")
    rows.set_data_from_numpy(ACTIVATIONS, binary_data=False)
    outputs = [triton.InferRequestedOutput(name, binary_data=False) for name in names]
    return client.infer(model, [rows], outputs=outputs or None, request_id="order-1", **options)


@pytest.mark.parametrize("coding", [None, "gzip"])
@pytest.mark.parametrize("names", [[], ["label"], ["logits"], ["embedding", "label", "logits"]])
def test_a_reply_gains_scores_and_is_otherwise_the_direct_one(
    daemon, direct, proxied, names, coding
):
    if not names:
        infer(proxied, names)  # from which the proxy learns the default outputs
    scored = infer(proxied, names, response_compression_algorithm=coding)
    reply = scored.get_response()
    others = [output for output in reply["outputs"] if output["name"] not in ADDITIONS]
    assert reply | {"outputs": others} == infer(direct, names).get_response()

    body = {"outputs": OUTPUTS.tolist(), "activations": ACTIVATIONS.tolist()}
    expected = daemon.post("/v1/models/net/score", body).json()["results"]
    np.testing.assert_allclose(
        scored.as_numpy("uncertainty"), column(expected, "uncertainty"), atol=0.005
    )
    assert (scored.as_numpy("flagged") == column(expected, "flagged")).all()


@pytest.mark.parametrize(("model", "names"), [("absent", []), ("net", ["no_such_output"])])
def test_the_servers_refusals_reach_the_caller(direct, proxied, model, names):
    refusals = []
    for client in [direct, proxied]:
        with pytest.raises(InferenceServerException) as refusal:
            infer(client, names, model)
        refusals.append((refusal.value.status(), refusal.value.message()))
    assert refusals[0] == refusals[1]


def test_other_routes_pass_through(direct, proxied):
    assert proxied.is_server_ready()
    assert proxied.get_server_metadata() == direct.get_server_metadata()
    assert proxied.get_model_metadata("net") == direct.get_model_metadata("net")
