"""The logger sink and the results log."""

import gzip
import json
import os
import zlib
from datetime import datetime, timezone

import numpy as np
import pytest
from cloudevents.conversion import to_binary, to_structured
from cloudevents.http import CloudEvent
from daemon import Daemon, wait_for
from loggers import KSERVE, SELDON, kserve_headers, triton_response
from programs import classifier_rows, fit

OUTPUTS, ACTIVATIONS, _ = classifier_rows(3, seed=2)
LOGITS, EMBEDDING = OUTPUTS.tolist(), ACTIVATIONS.tolist()
ROWS = {"outputs": LOGITS, "activations": EMBEDDING}
V2_JSON = triton_response({"logits": OUTPUTS, "embedding": ACTIVATIONS}, binary=False)
V2_BINARY = triton_response({"embedding": ACTIVATIONS, "logits": OUTPUTS}, binary=True)
OBJECTS = [
    {"logits": logits, "embedding": embedding, "label": "cat"}
    for logits, embedding in zip(LOGITS, EMBEDDING, strict=True)
]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    outputs, activations, _ = classifier_rows(300, seed=1)
    names = ["--output-tensors", "logits", "--activation-tensors", "embedding"]
    fit(folder / "net.qipf", *names, "--model-version", 1, outputs=outputs, activations=activations)
    fit(folder / "lone.qipf", outputs=outputs)
    return folder


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("log") / "results.jsonl"


@pytest.fixture(scope="module")
def server(models, log):
    flags = ["--results-log", log, "--results-log-rows", "all", "--max-body", 1 << 20]
    with Daemon(models, *flags) as daemon:
        yield daemon


def logged(log, request_id, count):
    def lines():
        whole = log.read_text().split("\n")[:-1] if log.exists() else []
        return [line for line in map(json.loads, whole) if line.get("id") == request_id]

    wait_for(lambda: len(lines()) >= count)
    return lines()


def assert_scored(server, log, model, request_id):
    lines = logged(log, request_id, 3)
    expected = server.post(f"/v1/models/{model}/score", ROWS).json()
    assert [line["result"] for line in lines] == expected["results"]
    assert [(line["model"], line["revision"], line["row"]) for line in lines] == [
        (model, expected["revision"], row) for row in range(3)
    ]


BODIES = {
    "v2": ("net", V2_JSON),
    "v2 binary": ("net", V2_BINARY),
    "v2 gzip": ("net", gzip.compress(V2_BINARY)),
    "v2 deflate": ("net", zlib.compress(V2_JSON)),
    "v2 lone": ("lone", triton_response({"output__0": OUTPUTS}, binary=False)),
    "v1": ("lone", {"predictions": LOGITS}),
    "v1 objects": ("net", {"predictions": OBJECTS}),
    "columnar": ("lone", {"outputs": LOGITS}),
    "columnar object": ("net", {"outputs": {"embedding": EMBEDDING, "logits": LOGITS}}),
    "ndarray": ("lone", {"data": {"names": list("abcd"), "ndarray": LOGITS}, "meta": {}}),
    "tensor": ("lone", {"data": {"tensor": {"shape": [3, 4], "values": sum(LOGITS, [])}}}),
    "bare": ("lone", LOGITS),
    "bare objects": ("net", OBJECTS),
}


@pytest.mark.parametrize("shape", BODIES)
def test_each_body_shape_gets_the_native_numbers(server, log, shape):
    model, body = BODIES[shape]
    headers = {**kserve_headers(shape, "another name"), "Content-Type": "image/png"}
    reply = server.post(f"/v1/models/{model}/events", body, headers)
    assert (reply.status, reply.body) == (200, b"")
    assert_scored(server, log, model, shape)


@pytest.mark.parametrize("encode", [to_binary, to_structured])
@pytest.mark.parametrize("data", [{"predictions": OBJECTS}, V2_BINARY], ids=["json", "bytes"])
@pytest.mark.parametrize("sender", ["kserve", "seldon"])
def test_events_from_the_cloudevents_sdk_name_their_model(
    server, log, request, encode, data, sender
):
    name = request.node.name
    attributes = {
        "kserve": {"type": f"{KSERVE}.response", "id": name, "inferenceservicename": "net"},
        "seldon": {
            "type": f"{SELDON}.response",
            "requestid": name,
            "modelid": "net",
            "inferenceservicename": "deployment",
        },
    }[sender]
    headers, body = encode(CloudEvent({**attributes, "source": "test"}, data))
    assert server.post("/v1/events", body, headers).status == 200
    assert_scored(server, log, "net", name)


@pytest.mark.parametrize(
    ("headers", "body", "outcome"),
    [
        ({"Ce-Type": f"{KSERVE}.request"}, {"instances": LOGITS}, "ignored"),
        ({"Ce-Type": "io.seldon.serving.feedback"}, b"\xff", "ignored"),
        ({"Ce-Component": "transformer"}, V2_JSON, "ignored"),
        ({"Ce-Component": "explainer"}, V2_JSON, "ignored"),
        ({}, {"name": "net", "platform": "onnx", "outputs": [{"shape": [-1, 4]}]}, "ignored"),
        ({}, V2_BINARY[:-1], "malformed"),
        ({}, {"predictions": ["cat"]}, "no_tensors"),
        ({}, {"predictions": LOGITS}, "mismatch"),
        ({}, {"outputs": {"logits": LOGITS, "embedding": LOGITS}}, "mismatch"),
        ({}, {"predictions": OBJECTS, "model_version": "2"}, "mismatch"),
        ({}, gzip.compress(b" " * (2 << 20)), "too_large"),
        ({"Ce-Inferenceservicename": "absent"}, V2_JSON, "unknown_model"),
        ({"Ce-Inferenceservicename": ""}, V2_JSON, "unknown_model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_events_are_acknowledged_and_counted(server, headers, body, outcome):
    model = "" if outcome == "unknown_model" else "net"

    def counts():
        events = server.metric("qipf_events_total", model=model, outcome=outcome)
        return np.array([events, server.metric("qipf_rows_total", model="net")])

    before = counts()
    reply = server.post("/v1/events", body, {**kserve_headers("x", "net"), **headers})
    assert (reply.status, reply.body) == (200, b"")
    assert (counts() - before).tolist() == [1, 0]


def test_a_request_that_is_no_event_is_told_so(server):
    reply = server.post("/v1/models/net/events", ROWS)
    assert reply.status == 400 and "Ce-Type" in reply.json()["error"]


def test_failures_are_logged_at_a_bounded_rate_under_bounded_labels(models):
    with Daemon(models) as daemon:
        for number in range(100):
            daemon.post("/v1/events", V2_JSON, kserve_headers("x", f"stranger-{number}"))
            daemon.post("/v1/events", {"predictions": [[12345.5]]}, kserve_headers("x", "lone"))
        assert daemon.metric("qipf_events_total", model="", outcome="unknown_model") == 100
        assert b"stranger" not in daemon.get("/metrics").body
    assert 1 <= daemon.log.count("stranger") < 10
    assert 1 <= daemon.log.count("mismatch") < 10
    assert "12345" not in daemon.log


def test_the_log_keeps_flagged_rows_from_every_route_and_survives_rotation(models, tmp_path):
    log = tmp_path / "flagged.jsonl"
    log.write_text('{"cut short by a crash')
    rows = [LOGITS[0], [9e3, -9e3, 0, 5e3], [None] * 4]
    tensor = {"name": "y", "shape": [3, 4], "datatype": "FP32", "data": rows}
    awkward = 'line\nbreak "quoted"'
    with Daemon(models, "--results-log", log) as daemon:
        daemon.post("/v1/models/lone/score", {"outputs": rows, "id": awkward, "fields": ["modes"]})
        wait_for(lambda: log.read_text().count("\n") == 3)
        lines = [json.loads(line) for line in log.read_text().splitlines()[1:]]
        log.rename(tmp_path / "rotated.jsonl")
        daemon.post("/v2/models/lone/infer", {"inputs": [tensor], "id": "v2"})
        daemon.post("/v1/events", {"id": "own", "outputs": [tensor]}, kserve_headers("ce", "lone"))
    lines += map(json.loads, log.read_text().splitlines())
    assert [(line["id"], line["row"]) for line in lines] == [
        (name, row) for name in [awkward, "v2", "ce"] for row in [1, 2]
    ]
    assert lines[0]["result"]["uncertainty"] > 0.95
    assert lines[1]["result"]["error_code"] == "not_finite"
    assert lines[5]["body_id"] == "own"
    written = datetime.strptime(lines[0]["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
    assert abs((datetime.now(timezone.utc) - written).total_seconds()) < 600


@pytest.mark.parametrize("disk", ["full", "stuck"])
def test_a_bad_disk_drops_lines_and_never_holds_up_replies_or_the_exit(models, tmp_path, disk):
    path = tmp_path / "log"
    if disk == "full":
        path.symlink_to("/dev/full")
    else:
        os.mkfifo(path)
    body = {"outputs": [[None] * 4] * 5000, "id": "x" * 1000}
    with Daemon(models, "--results-log", path) as daemon:
        for _ in range(5):
            assert len(daemon.post("/v1/models/lone/score", body).json()["results"]) == 5000
        wait_for(lambda: daemon.metric("qipf_results_log_rows_total", outcome="dropped") > 5000)
