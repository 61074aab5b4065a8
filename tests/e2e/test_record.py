"""Starting from traffic alone: `qipfd --record`, then `qipf fit --recorded`."""

import json
import resource
import shutil

import numpy as np
import pytest
from daemon import Daemon, wait_for
from loggers import kserve_headers, triton_response
from programs import classifier_rows, column, fit, inspect, qipf

NAMES = ["--output-tensors", "logits", "--activation-tensors", "embedding"]
BATCH = 20


@pytest.fixture
def models(tmp_path):
    (tmp_path / "models").mkdir()
    return tmp_path / "models"


@pytest.fixture
def record(tmp_path):
    return tmp_path / "record"


def send(daemon, outputs, activations, model="net"):
    for start in range(0, len(outputs), BATCH):
        rows = slice(start, start + BATCH)
        tensors = {"logits": outputs[rows], "embedding": activations[rows]}
        body = triton_response(tensors, binary=start % (2 * BATCH) == 0, id=f"body-{start}")
        assert daemon.post("/v1/events", body, kserve_headers(f"ce-{start}", model)).status == 200


def rows_written(daemon, outcome="written"):
    return daemon.metric("qipf_record_rows_total", outcome=outcome)


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.qipfrec"))


def test_record_fit_serve_label_refit(models, record, tmp_path):
    outputs, activations, labels = classifier_rows(800, seed=1)
    fresh_outputs, fresh_activations, _ = classifier_rows(200, seed=2)
    fresh = {"outputs": fresh_outputs.tolist(), "activations": fresh_activations.tolist()}
    model = models / "net.qipf"
    with Daemon(models, "--record", record, "--record-models", "other,net") as daemon:
        send(daemon, outputs, activations)
        send(daemon, outputs[:BATCH], activations[:BATCH], "other")
        send(daemon, outputs[:BATCH], activations[:BATCH], "../unlisted")
        wait_for(lambda: rows_written(daemon) == 820)
        assert sorted(path.name for path in tmp_path.iterdir()) == ["models", "record"]
        assert sorted(path.name for path in record.iterdir()) == ["net", "other"]
        assert daemon.metric("qipf_events_total", model="net", outcome="recorded") == 40

        assert "'logits' (4 columns)" in fit(model, "--recorded", record, status=1)
        fit(model, "--recorded", record, *NAMES)
        from_files = tmp_path / "files.qipf"
        fit(from_files, *NAMES, outputs=outputs, activations=activations)
        assert inspect(model)["revision"] == inspect(from_files)["revision"]

        wait_for(lambda: daemon.get("/v2/models/net/ready").status == 200)
        reply = daemon.post("/v1/models/net/score", fresh).json()
        assert reply["uncertainty_basis"] == "novelty"
        assert column(reply["results"], "flagged").mean() < 0.15
        wait_for(lambda: rows_written(daemon) == 1020)

        # Out of order, by either id, and for only some of the rows.
        table = tmp_path / "labels.csv"
        lines = [
            f"{'ce' if row % 2 else 'body'}-{row - row % BATCH},{row % BATCH},{labels[row]}\n"
            for row in np.random.default_rng(0).permutation(800)[:600]
        ]
        table.write_text("id,row,label\n" + "".join(lines))
        fit(model, "--recorded", record, "--labels", table, *NAMES)
        revision = inspect(model)["revision"]
        wait_for(lambda: daemon.get("/v1/models/net").json()["revision"] == revision)
        reply = daemon.post("/v1/models/net/score", fresh).json()
        assert reply["uncertainty_basis"] == "error"

    true_error_rate = np.mean(outputs.argmax(1) != labels)
    assert abs(column(reply["results"], "error_probability").mean() - true_error_rate) < 0.05
    report = qipf("eval", model, "--recorded", record, "--labels", table, "--json").stdout
    assert json.loads(report)["labelled_rows"] == 600


def test_the_scoring_routes_record_a_listed_name_and_say_so(models, record):
    outputs = classifier_rows(100, seed=1)[0]
    tensor = {
        "name": "outputs",
        "shape": [50, 4],
        "datatype": "FP32",
        "data": outputs[50:].tolist(),
    }
    with Daemon(models, "--record", record, "--record-models", "net") as daemon:
        replies = [
            daemon.post("/v1/models/net/score", {"outputs": outputs[:50].tolist()}),
            daemon.post("/v2/models/net/infer", {"inputs": [tensor]}),
        ]
    assert all(reply.status == 404 and "recorded" in reply.json()["error"] for reply in replies)
    fit(models / "net.qipf", "--recorded", record)
    fit(models / "files.qipf", outputs=outputs)
    assert inspect(models / "net.qipf")["revision"] == inspect(models / "files.qipf")["revision"]


def test_the_limit_holds_across_restarts_and_spares_a_quiet_model(models, record):
    outputs, activations, _ = classifier_rows(2000, seed=1)
    flags = ["--record", record, "--record-models", "net,quiet", "--record-limit", 100_000]
    with Daemon(models, *flags) as daemon:
        send(daemon, outputs[:100], activations[:100], "quiet")
    quiet = bytes_in(record / "quiet")
    for _ in range(2):
        with Daemon(models, *flags) as daemon:
            send(daemon, outputs, activations)
        assert 85_000 < bytes_in(record) <= 100_000
    assert bytes_in(record / "quiet") == quiet
    kept = b"".join(path.read_bytes() for path in (record / "net").iterdir())
    assert b"ce-1980\0" in kept and b"ce-0\0" not in kept


def test_a_sample_of_the_requests_is_kept(models, record):
    flags = ["--record", record, "--record-models", "net", "--record-sample", 0.25]
    with Daemon(models, *flags) as daemon:
        for _ in range(400):
            daemon.post("/v1/events", [1, 2], kserve_headers("same id", "net"))
    kept = b"".join(path.read_bytes() for path in (record / "net").iterdir())
    assert 50 < kept.count(b"same id") < 150


def test_a_record_cut_short_is_read_and_goes_on(models, record):
    outputs, activations, _ = classifier_rows(400, seed=1)
    flags = ["--record", record, "--record-models", "net"]
    with Daemon(models, *flags) as daemon:
        send(daemon, outputs[:200], activations[:200])
    (segment,) = (record / "net").iterdir()
    segment.write_bytes(segment.read_bytes()[:-7])
    with Daemon(models, *flags) as daemon:
        send(daemon, outputs[180:], activations[180:])
    fit(models / "net.qipf", "--recorded", record, *NAMES)
    fit(models / "files.qipf", *NAMES, outputs=outputs, activations=activations)
    assert inspect(models / "net.qipf")["revision"] == inspect(models / "files.qipf")["revision"]


def test_a_full_disk_drops_rows_and_recording_recovers(models, record):
    outputs, activations, _ = classifier_rows(400, seed=1)
    with Daemon(models, "--record", record, "--record-models", "net") as daemon:
        unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (10_000, unlimited[1]))
        send(daemon, outputs, activations)
        wait_for(lambda: rows_written(daemon) + rows_written(daemon, "dropped") == 400)
        written = int(rows_written(daemon))
        assert 0 < written < 200

        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
        send(daemon, outputs, activations)
        wait_for(lambda: rows_written(daemon) == written + 400)
        assert str(written + 400) in fit(record / "net.qipf", "--recorded", record, *NAMES)

        shutil.rmtree(record)
        send(daemon, outputs[:BATCH], activations[:BATCH])
        wait_for(lambda: bytes_in(record) > 0)
    assert 1 <= daemon.log.count("File too large") < 5
