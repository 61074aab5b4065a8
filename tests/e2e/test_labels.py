"""Labels sent to the daemon, and joined to its record."""

import json
import resource
import shutil
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from daemon import Daemon, wait_for
from programs import ROOT, classifier_rows, column, fit, inspect, qipf

CLASSES = ["ant", "bee", "cat", "dog"]
OUTPUTS, ACTIVATIONS, TRUTH = classifier_rows(600, seed=2)
PREDICTED = OUTPUTS.argmax(1)
COUNTERS = ["total", "errors_total", "errors_withdrawn_total"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    outputs, activations, labels = classifier_rows(400, seed=1)
    rows = {"outputs": outputs, "activations": activations}
    (folder / "classes.txt").write_text("\n".join(CLASSES))
    fit(folder / "net.qipf", "--classes", folder / "classes.txt", **rows, labels=labels)
    fit(folder / "values.qipf", "--task", "regression", **rows, labels=outputs + activations[:, :4])
    fit(folder / "tags.qipf", "--task", "multilabel", **rows, labels=np.eye(4)[labels])
    return folder


@pytest.fixture
def record(tmp_path):
    return tmp_path / "record"


@pytest.fixture
def daemon(models, record):
    with Daemon(models, "--record", record) as running:
        yield running


def score(daemon, rows, model="net", **members):
    body = {"outputs": OUTPUTS[rows].tolist(), "activations": ACTIVATIONS[rows].tolist()}
    reply = daemon.post(f"/v1/models/{model}/score", body | members)
    assert reply.status == 200, reply.body
    return reply.json()["results"]


def post(daemon, *labels, model="net", headers=None):
    return daemon.post(f"/v1/models/{model}/labels", {"labels": labels}, headers)


def matched(daemon, *labels, model="net"):
    reply = post(daemon, *labels, model=model)
    assert reply.status == 200, reply.body
    assert reply.json()["matched"] + reply.json()["unmatched"] == len(labels)
    return reply.json()["matched"]


def truths(id, rows):
    return [{"id": id, "row": row, "label": int(truth)} for row, truth in enumerate(TRUTH[rows])]


def counts(*daemons):
    return [sum(each.metric(f"qipf_labelled_{name}") for each in daemons) for name in COUNTERS]


def errors(rows):
    return np.sum(PREDICTED[rows] != TRUTH[rows])


def evaluated(models, record):
    return json.loads(qipf("eval", models / "net.qipf", "--recorded", record, "--json").stdout)


def stored(record):
    """How many rows have a whole label, read as record/label_format.h describes them."""
    keys = set()
    for path in record.glob("net/*.qipflab"):
        data, at = path.read_bytes(), 8
        while at + 48 <= len(data):
            size, checksum, _, key, *_, numbers = struct.unpack_from("<IIqQq4I", data, at)
            if zlib.crc32(data[at + 8 : at + 8 + size]) != checksum:
                break
            keys.add(key)
            at += 8 + size + numbers
    return len(keys)


def test_a_repeat_counts_once_and_a_correction_replaces(daemon):
    score(daemon, slice(3), id="order")
    right, wrong = int(PREDICTED[0]), int(PREDICTED[0] + 1) % 4
    for said, expected in [
        ({"fine": True}, [0, 0, 0]),
        ({"label": wrong}, [1, 1, 0]),
        ({"label": CLASSES[wrong]}, [1, 1, 0]),
        ({"label": np.eye(4)[right].tolist()}, [1, 1, 1]),
        ({"label": "out_of_scope"}, [1, 2, 1]),
        ({"fine": False}, [1, 2, 1]),
        ({"correct": True}, [1, 2, 2]),
    ]:
        assert matched(daemon, {"id": "order"} | said) == 1
        assert counts(daemon) == expected, said
    twice = [{"id": "order", "row": 1, "correct": correct} for correct in (False, True)]
    strays = [{"id": "order", "row": 3, "label": 0}, {"id": "other", "label": 0}]
    assert matched(daemon, *twice, *strays) == 2
    assert counts(daemon) == [2, 2, 2]


def test_an_id_that_is_used_again_means_its_newest_row(daemon):
    other = int(np.argmax(PREDICTED[0] != PREDICTED))
    for row in (other, 0):
        score(daemon, [row], id="again")
    assert matched(daemon, {"id": "again", "label": int(PREDICTED[0])}) == 1
    assert counts(daemon) == [1, 0, 0]


def test_a_row_answers_to_its_own_id_and_to_its_requests(daemon):
    score(daemon, slice(3), id="batch", ids=["a", "b", "c"])
    assert matched(daemon, {"id": "b", "correct": False}) == 1
    assert matched(daemon, {"id": "batch", "row": 1, "correct": False}) == 1
    assert matched(daemon, {"id": "b", "row": 1, "correct": False}) == 0
    assert counts(daemon) == [1, 1, 0]


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        ({"label": 1}, "labels[1].id"),
        ({"id": "a"}, "got none"),
        ({"id": "a", "label": 1, "correct": True}, "got several"),
        ({"id": "a", "label": 4}, "from 0 to 3"),
        ({"id": "a", "label": 0.5}, "got 0.5"),
        ({"id": "a", "label": "eel"}, "'eel'"),
        ({"id": "a", "label": [1, 1, 0, 0]}, "one-hot"),
        ({"id": "a", "label": [1, "out_of_scope"]}, "out_of_scope"),
        ({"id": "a", "row": -1, "label": 1}, "labels[1].row"),
        ({"id": "a", "correct": "yes"}, "labels[1].correct"),
    ],
)
def test_one_bad_label_refuses_them_all(daemon, label, cause):
    score(daemon, slice(1), id="a")
    reply = post(daemon, {"id": "a", "label": 0}, label)
    assert reply.status == 400
    assert cause in reply.body.decode()
    assert counts(daemon) == [0, 0, 0]


def test_who_may_send_and_how_many(models, record, tmp_path):
    label = {"id": "a", "label": 0}
    with Daemon(models) as daemon:
        assert b"--record" in post(daemon, label).body
    (tmp_path / "token").write_text("open-sesame-0123456789")
    token = {"Authorization": "Bearer open-sesame-0123456789"}
    with Daemon(models, "--record", record, "--token-file", tmp_path / "token") as daemon:
        assert post(daemon, label).status == 401
        assert post(daemon, label, model="unknown", headers=token).status == 404
        assert post(daemon, *[label] * 10_001, headers=token).status == 413
        for headers, status in [
            ({"Origin": "http://shop.example"}, 403),
            ({"Origin": "null"}, 403),
            ({"Sec-Fetch-Site": "same-site", "Origin": "http://qipfd"}, 403),
            ({"Origin": "http://qipfd"}, 200),
            ({"Sec-Fetch-Site": "same-origin", "Origin": "https://proxy.example"}, 200),
        ]:
            assert post(daemon, headers=token | headers).status == status, headers


def test_targets_and_many_labels_are_judged_as_their_results_say(daemon):
    rows = slice(100)
    bounds = column(score(daemon, rows, "values", id="v"), "intervals")
    targets = OUTPUTS[rows] + 1.5 * ACTIVATIONS[rows, :4]
    labels = [{"id": "v", "row": i, "label": row.tolist()} for i, row in enumerate(targets)]
    assert matched(daemon, *labels, model="values") == 100
    missed = ((targets < bounds[..., 0]) | (targets > bounds[..., 1])).any(1).sum()
    assert 0 < daemon.metric("qipf_labelled_errors_total", model="values") == missed < 100

    results = score(daemon, rows, "tags", id="t")
    labels = [{"id": "t", "row": i, "label": [int(tag)]} for i, tag in enumerate(TRUTH[rows])]
    assert matched(daemon, *labels, model="tags") == 100
    wrong = sum(r["predicted_labels"] != s["label"] for r, s in zip(results, labels, strict=True))
    assert 0 < daemon.metric("qipf_labelled_errors_total", model="tags") == wrong < 100


def test_a_kill_loses_no_acknowledged_label_and_a_torn_file_hides_none(models, record):
    killed = Daemon(models, "--record", record)
    try:
        score(killed, slice(200), id="a")
        assert matched(killed, *truths("a", slice(100))) == 100
    finally:
        killed.process.kill()
        killed.process.wait()
    (path,) = record.glob("net/*.qipflab")
    path.write_bytes(path.read_bytes() + path.read_bytes()[8:70])
    assert stored(record) == 100
    with Daemon(models, "--record", record) as daemon:
        assert matched(daemon, *truths("a", slice(200))) == 200
        assert counts(daemon) == [100, errors(slice(100, 200)), 0]
    assert evaluated(models, record)["labelled_rows"] == 200


def test_replicas_take_each_others_labels_and_count_each_once(models, record, daemon):
    with Daemon(models, "--record", record) as other, ThreadPoolExecutor(2) as threads:
        for start in range(0, 300, 10):
            rows = slice(start, start + 10)
            score(daemon if start % 20 else other, rows, id=str(start))
            labels = truths(str(start), rows)
            sent = [threads.submit(matched, each, *labels) for each in (daemon, other)]
            assert [each.result() for each in sent] == [10, 10]
        assert counts(daemon, other) == [300, errors(slice(300)), 0]


def test_a_full_disk_acknowledges_nothing(record, daemon):
    score(daemon, slice(100), id="a")
    assert matched(daemon, *truths("a", slice(10))) == 10
    unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (10_000, unlimited[1]))
    assert post(daemon, *truths("a", slice(100))).status == 503
    assert counts(daemon)[0] == stored(record) == 10
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
    assert matched(daemon, *truths("a", slice(100))) == 100
    assert counts(daemon)[0] == stored(record) == 100


def test_labelled_rows_outlive_traffic_within_their_share(models, record, tmp_path):
    def size(pattern):
        return sum(path.stat().st_size for path in record.glob(pattern))

    with Daemon(models, "--record", record, "--record-limit", "256K") as daemon:
        score(daemon, slice(40), id="old")
        assert matched(daemon, *truths("old", slice(30))) == 30
        for batch in range(30):
            score(daemon, slice(100), id=str(batch))
        assert matched(daemon, *truths("old", slice(40))) == 30
        assert matched(daemon, {"id": "old", "label": int(PREDICTED[0] + 1) % 4}) == 1
        assert counts(daemon)[:2] == [30, errors(slice(1, 30)) + 1]
        alone = shutil.copytree(
            record, tmp_path / "alone", ignore=shutil.ignore_patterns("*.qipfrec")
        )
        assert evaluated(models, alone)["labelled_rows"] == 30

        assert post(daemon, *truths("29", slice(100)), *truths("28", slice(100))).status == 413
        for batch in range(30):
            score(daemon, slice(20), id=f"new-{batch}")
            assert matched(daemon, *truths(f"new-{batch}", slice(20))) == 20
            assert size("net/*") <= 256 << 10
        assert 32 << 10 < size("net/*.qipflab") <= 64 << 10


def test_labels_that_fill_their_share_evict_others_and_not_themselves(models, record):
    with Daemon(models, "--record", record, "--record-limit", "256K") as daemon:
        for model, rows in [("values", 50), ("tags", 55), ("net", 75)]:
            score(daemon, slice(rows), model, id="a")
            labels = [{"id": "a", "row": row, "correct": True} for row in range(rows)]
            assert matched(daemon, *labels, model=model) == rows
    assert stored(record) == 75
    assert len(list(record.glob("*/*.qipflab"))) == 2


def test_a_search_reads_the_record_once(record, daemon):
    def bytes_read():
        return int(Path(f"/proc/{daemon.process.pid}/io").read_text().split()[1])

    for batch in range(40):
        score(daemon, slice(600), ids=[f"{batch}-{row}" for row in range(600)])
    assert matched(daemon, {"id": "unknown", "label": 0}) == 0
    size = sum(path.stat().st_size for path in record.glob("net/*.qipfrec"))
    costs = []
    for _ in range(4):  # measuring accuracy also reads the record now and then
        before = bytes_read()
        assert matched(daemon, {"id": "unknown", "label": 0}) == 0
        assert matched(daemon, {"id": "0-7", "label": 0}) == 1
        costs.append(bytes_read() - before)
    assert 0 < min(costs) < size / 10


def test_a_record_of_format_1_takes_labels(record, tmp_path):
    release = ROOT / "tests" / "fixtures" / "release-0.1.0"
    shutil.copytree(release / "record" / "labelled", record / "labelled")
    model = shutil.copy(release / "labelled.qipf", tmp_path)
    table = release / "record" / "labels.csv"
    lines = [line.split(",") for line in table.read_text().split()[1:]]
    labels = [{"id": id, "row": int(row), "label": int(label)} for id, row, label in lines]
    command = ["eval", model, "--recorded", record, "--json"]
    expected = json.loads(qipf(*command, "--labels", table).stdout)
    with Daemon(tmp_path, "--record", record) as daemon:
        assert matched(daemon, *labels, model="labelled") == expected["labelled_rows"]
        labelled, wrong, _ = counts(daemon)
        assert 0 < wrong / labelled == pytest.approx(1 - expected["accuracy"])
    assert json.loads(qipf(*command).stdout) == expected


def test_a_fit_takes_stored_labels_as_it_takes_a_file(record, daemon, tmp_path):
    score(daemon, slice(600), id="a")
    assert matched(daemon, *truths("a", slice(600))) == 600
    fit(tmp_path / "net.qipf", "--recorded", record)
    fit(tmp_path / "files.qipf", outputs=OUTPUTS, activations=ACTIVATIONS, labels=TRUTH)
    recorded, files = (inspect(tmp_path / f"{name}.qipf") for name in ("net", "files"))
    unlike = dict.fromkeys(["name", "revision", "summary"])
    assert recorded | unlike == files | unlike


def test_right_or_wrong_and_out_of_scope_reach_the_evaluation(models, record, daemon):
    score(daemon, slice(160), id="a")
    labels = truths("a", slice(100))
    labels += [{"id": "a", "row": row, "out_of_scope": True} for row in range(100, 150)]
    labels += [{"id": "a", "row": row, "correct": True} for row in range(150, 160)]
    assert matched(daemon, *labels) == 160
    report = evaluated(models, record)
    assert report["labelled_rows"] == 160
    assert report["accuracy"] == pytest.approx(1 - (errors(slice(100)) + 50) / 160)


def test_seldon_feedback_labels_the_rows_of_its_request(daemon):
    def feedback(id, **body):
        headers = {"Ce-Type": "io.seldon.serving.feedback", "Ce-Modelid": "net", "Ce-Requestid": id}
        assert daemon.post("/v1/events", body, headers).status == 200

    for id in "abcd":
        score(daemon, slice(50), id=id)
    one_hot = np.eye(4)[TRUTH[:50]]
    response = {"meta": {"puid": "d"}, "data": {"ndarray": OUTPUTS[:50].tolist()}}
    feedback("a", truth={"data": {"ndarray": one_hot.tolist()}}, reward=0)
    feedback("b", truth={"data": {"ndarray": [CLASSES[truth] for truth in TRUTH[:50]]}})
    feedback("c", truth={"data": {"tensor": {"shape": [50, 4], "values": [*one_hot.flat]}}})
    feedback("made-up", response=response, reward=0)
    feedback("a", reward=0.5)
    feedback("unknown", reward=1)
    assert counts(daemon) == [200, 3 * errors(slice(50)) + 50, 0]
    outcomes = ["labelled", "malformed", "unmatched"]
    assert [daemon.metric("qipf_events_total", outcome=each) for each in outcomes] == [4, 1, 1]


def test_the_audit_adds_a_random_share_of_unflagged_rows_to_the_log(models, tmp_path):
    log = tmp_path / "log.jsonl"
    with Daemon(models, "--results-log", log, env={"QIPFD_AUDIT_RATE": "0.2"}) as daemon:
        results = [score(daemon, slice(600), id=str(batch)) for batch in range(5)]
        wait_for(log.read_text)
    flagged = column(results[0], "flagged")
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert all(line["review_chance"] == (1 if flagged[line["row"]] else 0.2) for line in lines)
    audited = [line["row"] for line in lines if line["review_chance"] < 1]
    assert len(lines) - len(audited) == 5 * flagged.sum()
    # Six standard errors. A row is drawn in at least one of five requests two times in three.
    assert len(audited) / (5 * np.sum(~flagged)) == pytest.approx(0.2, abs=0.045)
    assert len(set(audited)) / np.sum(~flagged) == pytest.approx(1 - 0.8**5, abs=0.12)
