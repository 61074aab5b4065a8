"""Sequences and log-probabilities on every route and in the record, against `qipf score`."""

import json
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from daemon import Daemon, wait_for
from loggers import kserve_headers, triton_response
from programs import ROOT, array_flags, classifier_rows, column, fit, inspect, qipf, score

FORMS = ["ragged", "flat", "right", "left"]
FIXTURE = ROOT / "tests" / "fixtures" / "record-2"


def tagged(count, seed):
    lengths = np.random.default_rng(seed).integers(1, 9, count)
    outputs, activations, labels = classifier_rows(lengths.sum(), seed, width=6)
    return {"outputs": outputs, "activations": activations, "lengths": lengths}, labels


def replies(count, seed):
    random = np.random.default_rng(seed)
    lengths = random.integers(1, 9, count)
    logprobs = np.log(-np.sort(-random.dirichlet([0.5] * 6, lengths.sum()))[:, :4])
    activations = random.normal(size=(count, 5))
    correct = random.random(count) < 1 / (1 + np.exp(-2 * activations[:, 0]))
    arrays = {"logprobs": logprobs, "activations": activations}
    return {name: x.astype("f4") for name, x in arrays.items()} | {"lengths": lengths}, correct


MAKERS = {"tagger": tagged, "chat": replies}


def in_form(arrays, form):
    """Tensors by name, of which ragged ones are lists. Padding is NaN, so it must not be read."""
    lengths = arrays["lengths"]
    if form == "flat":
        return arrays
    names = ["logprobs"] if "logprobs" in arrays else ["outputs", "activations"]
    sent = {name: values for name, values in arrays.items() if name != "lengths"}
    mask = np.arange(lengths.max() + 1) < lengths[:, None]
    mask = mask[:, ::-1] if form == "left" else mask
    for name in names:
        if form == "ragged":
            sent[name] = [part.tolist() for part in np.split(arrays[name], lengths.cumsum()[:-1])]
        else:
            sent[name] = np.full((*mask.shape, arrays[name].shape[1]), np.nan, "f4")
            sent[name][mask] = arrays[name]
    if form != "ragged":
        sent["mask" if form == "right" else "attention_mask"] = mask.astype("i8")
    return sent


def as_json(tensors, **members):
    lists = {name: x if isinstance(x, list) else x.tolist() for name, x in tensors.items()}
    return json.dumps(lists | members).replace("NaN", "null").encode()


def infer(daemon, model, tensors, binary, wanted=()):
    sent = triton_response(tensors, binary).replace(b'"outputs": [', b'"inputs": [', 1)
    sent = b'{"outputs": ' + json.dumps([{"name": x} for x in wanted]).encode() + b"," + sent[1:]
    size = len(sent) - sum(x.nbytes for x in tensors.values())
    headers = {"Inference-Header-Content-Length": str(size)} if binary else {}
    sent = sent if binary else sent.replace(b"NaN", b"null")
    reply = daemon.post(f"/v2/models/{model}/infer", sent, headers)
    assert reply.status == 200, reply.body
    return {x["name"]: np.reshape(x["data"], x["shape"]) for x in reply.json()["outputs"]}


def post(daemon, model, tensors, **members):
    reply = daemon.post(f"/v1/models/{model}/score", as_json(tensors, **members))
    assert reply.status == 200, reply.body
    return reply.json()["results"]


def assert_same(results, expected):
    assert [set(result) for result in results] == [set(result) - {"id"} for result in expected]
    for field in ("uncertainty", "log_density", "error_probability"):
        np.testing.assert_allclose(column(results, field), column(expected, field), 1e-4, 1e-6)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    arrays, labels = tagged(300, 1)
    fit(folder / "tagger.qipf", labels=labels, **arrays)
    fit(folder / "rows.qipf", outputs=arrays["outputs"], labels=labels)
    arrays, correct = replies(400, 1)
    fit(folder / "chat.qipf", correct=correct, **arrays)
    fit(folder / "unchecked.qipf", logprobs=arrays["logprobs"], lengths=arrays["lengths"])
    fit(folder / "judged.qipf", activations=arrays["activations"], correct=correct)
    outputs = arrays["activations"]
    labels = outputs + np.random.default_rng(0).logistic(size=outputs.shape) / 4 > 0
    fit(folder / "topics.qipf", "--task", "multilabel", outputs=4 * outputs, labels=labels)
    return folder


@pytest.fixture(scope="module")
def daemon(models):
    flags = ["--results-log", models / "log", "--results-log-rows", "all", "--max-tokens", 9000]
    with Daemon(models, *flags, "--workers", 2) as daemon:
        yield daemon


def logged(models, request_id, count):
    def lines():
        whole = (models / "log").read_text().split("\n")[:-1]
        found = [x["result"] for x in map(json.loads, whole) if x.get("id") == request_id]
        return found if len(found) == count else None

    return wait_for(lines)


@pytest.mark.parametrize("model", MAKERS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_on_every_route_scores_as_files_do(daemon, models, model, form):
    arrays, _ = MAKERS[model](7, 2)
    expected = score(models / f"{model}.qipf", **arrays)
    tensors = in_form(arrays, form)
    assert_same(post(daemon, model, tensors), expected)
    lists = json.loads(as_json(tensors))
    events = {"loose": as_json(tensors), "columns": json.dumps({"outputs": lists}).encode()}
    if form != "flat":
        instances = [
            dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)
        ]
        events["instances"] = json.dumps({"predictions": instances}).encode()
    for binary in [False, True] if form != "ragged" else []:
        events[f"triton-{binary}"] = triton_response(tensors, binary)
        given = infer(daemon, model, tensors, binary)
        np.testing.assert_allclose(given["log_density"], column(expected, "log_density"), 1e-4)
        assert not any(name.startswith("tokens") for name in given)
    for name, body in events.items():
        request_id = f"{model}-{form}-{name}"
        daemon.post("/v1/events", body, kserve_headers(request_id, model))
        assert_same(logged(models, request_id, 7), expected)


def test_a_mask_may_be_boolean_or_left_out(daemon):
    arrays, _ = tagged(5, 3)
    tensors = in_form(arrays, "right")
    expected = post(daemon, "tagger", tensors)
    mask = tensors.pop("mask").astype(bool)
    assert post(daemon, "tagger", tensors | {"mask": mask}) == expected
    body = json.loads(triton_response(tensors, False).replace(b"NaN", b"null"))["outputs"]
    body.append({"data": mask.tolist(), "name": "mask", "datatype": "BOOL", "shape": mask.shape})
    given = daemon.post("/v2/models/tagger/infer", {"inputs": body}).json()["outputs"]
    assert given[1]["data"] == list(column(expected, "uncertainty"))

    outputs, activations, _ = classifier_rows(6, 3, width=6)
    even = {"outputs": outputs.reshape(2, 3, 4), "activations": activations.reshape(2, 3, 6)}
    flat = {"outputs": outputs, "activations": activations, "lengths": np.array([3, 3])}
    expected = column(post(daemon, "tagger", flat), "log_density")
    np.testing.assert_allclose(infer(daemon, "tagger", even, True)["log_density"], expected, 1e-5)
    # A model of rows flattens the axes and has no use for a mask.
    square = {"outputs": outputs.reshape(6, 2, 2), "mask": np.zeros((6, 2))}
    expected = column(post(daemon, "rows", {"outputs": outputs}, lengths=[2]), "log_density")
    np.testing.assert_allclose(infer(daemon, "rows", square, True)["log_density"], expected, 1e-5)


@pytest.mark.parametrize("model", MAKERS)
def test_tokens_come_on_request(daemon, model):
    arrays, _ = MAKERS[model](6, 4)
    results = post(daemon, model, arrays, fields=["tokens"])
    per_row = [result.pop("tokens") for result in results]
    assert results == post(daemon, model, arrays)
    assert list(map(len, per_row)) == list(arrays["lengths"])
    tokens = [token for row in per_row for token in row]
    if model == "tagger":
        assert list(column(tokens, "prediction")) == list(arrays["outputs"].argmax(1))
        few = post(daemon, model, arrays, fields=["flagged", "tokens"])[0]
        assert (set(few), set(few["tokens"][0])) == ({"flagged", "tokens"}, {"flagged"})
    given = infer(daemon, model, arrays, True, ["tokens"])
    assert list(given["tokens.lengths"]) == list(arrays["lengths"])
    np.testing.assert_allclose(given["tokens.uncertainty"], column(tokens, "uncertainty"), 1e-5)
    metadata = daemon.get(f"/v2/models/{model}").json()
    assert [output["name"] for output in metadata["outputs"]] == list(given)
    shapes = {tensor["name"]: tensor["shape"] for tensor in metadata["inputs"]}
    assert shapes["logprobs" if model == "chat" else "outputs"] == [-1, -1, 4]
    assert list(infer(daemon, model, arrays, False, ["tokens.uncertainty"])) == [
        "tokens.uncertainty"
    ]


@pytest.mark.parametrize("model", MAKERS)
def test_slices_and_neighbours_change_nothing(daemon, models, model):
    arrays, _ = MAKERS[model](1500, 5)
    whole = post(daemon, model, arrays, fields=["tokens"])
    tokens = [result.pop("tokens") for result in whole]
    assert_same(whole, score(models / f"{model}.qipf", **arrays))
    ragged = json.loads(as_json(in_form(arrays, "ragged")))

    def alone(row):
        one = {name: values[row : row + 1] for name, values in ragged.items()}
        return post(daemon, model, one, fields=["tokens"])[0]

    with ThreadPoolExecutor(8) as pool:
        parts = list(pool.map(alone, range(0, 1500, 15)))
    for part, expected in zip(parts, tokens[::15], strict=True):
        given = column(part.pop("tokens"), "uncertainty")
        np.testing.assert_allclose(given, column(expected, "uncertainty"), atol=2e-3)
    assert_same(parts, whole[::15])


def test_a_null_fails_only_its_own_sequence(daemon):
    ragged = in_form(tagged(4, 6)[0], "ragged")
    expected = post(daemon, "tagger", ragged)
    ragged["outputs"][2][0][1] = None
    results = post(daemon, "tagger", ragged)
    assert results.pop(2)["error_code"] == "not_finite"
    assert_same(results, expected[:2] + expected[3:])
    row = [-0.1, -3, -4, -5]
    results = post(daemon, "unchecked", {"logprobs": [None, [row], None, [row, row]]})
    assert ["error" in result for result in results] == [True, False, True, False]


TOKEN = [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"outputs": [[TOKEN], []]}, "outputs[1]: expected at least one number"),
        ({"outputs": [[], [TOKEN]]}, "a sequence needs at least one token"),
        ({"outputs": [[TOKEN], [TOKEN[:3]]]}, "ragged rows"),
        ({"outputs": [TOKEN] * 3}, "expected sequences, got plain rows"),
        ({"outputs": [TOKEN] * 3, "lengths": [3, 0]}, "sequence 1 is empty"),
        ({"outputs": [TOKEN] * 3, "lengths": [4, -1]}, "whole numbers of tokens, got -1"),
        ({"outputs": [TOKEN] * 3, "lengths": [1.5, 1.5]}, "whole numbers of tokens, got 1.5"),
        ({"outputs": [TOKEN] * 3, "lengths": [2, 2]}, "add up to 4 tokens, but there are 3"),
        ({"outputs": [[TOKEN] * 2] * 2, "lengths": [2, 1]}, "padded sequences need a mask"),
        ({"outputs": [[TOKEN] * 2], "mask": [[0, 0]]}, "sequence 0 is empty"),
        ({"outputs": [[TOKEN] * 2], "mask": [[0, -1e9]]}, "0 for padding, got -1e+09"),
        ({"outputs": [[TOKEN] * 2], "mask": [[1, 1, 0]]}, "shape [1, 2]"),
        ({"outputs": [[TOKEN] * 2], "Mask": [[1, 0]]}, "did you mean 'mask'"),
        ({"outputs": [[TOKEN] * 2, [TOKEN]], "mask": [[1, 1], [1, 0]]}, "got ragged ones"),
        (
            {"outputs": [[TOKEN] * 2, [TOKEN]], "activations": [[[0] * 6], [[0] * 6] * 2]},
            "tokens in outputs but",
        ),
    ],
)
def test_a_refusal_names_its_cause(daemon, body, cause):
    reply = daemon.post("/v1/models/tagger/score", body)
    assert (reply.status, cause in reply.json()["error"]) == (400, True), reply.body


def test_the_limit_counts_tokens_and_not_padding(daemon):
    def send(mask):
        body = {"logprobs": [[[-1, -2, -3, -4]] * len(mask)], "mask": [mask]}
        return daemon.post("/v1/models/unchecked/score", body)

    assert send([1] * 9000 + [0]).status == 200
    reply = send([1] * 9001)
    assert (reply.status, b"9000 tokens (--max-tokens), got 9001" in reply.body) == (413, True)
    assert daemon.metric("qipf_refused_total", reason="tokens") == 1


@pytest.mark.parametrize("model", ["tagger", "chat", "unchecked", "judged", "topics"])
def test_metrics_status_and_log_take_rows_of_every_kind(daemon, models, model):
    def counts():
        [status] = [x for x in daemon.get("/v1/status").json()["models"] if x["name"] == model]
        rows = daemon.metric("qipf_rows_total", model=model)
        return np.array([status["rows"], rows, status["flagged"]]), status

    before, _ = counts()
    arrays, _ = MAKERS.get(model, replies)(200, 7)
    arrays = {"outputs": 4 * arrays["activations"]} if model == "topics" else arrays
    results = post(daemon, model, arrays, id=f"kind-{model}")
    assert logged(models, f"kind-{model}", 200) == results
    flagged = column(results, "flagged").sum()
    after, status = counts()
    assert flagged > 0 and list(after - before) == [200, 200, flagged]
    assert "prediction" not in status["latest_flagged"][0]
    assert ("recent_accuracy" in status) == (model != "unchecked")


# ---- The record ----


def part_of(arrays, start, stop):
    ends = np.r_[0, arrays["lengths"].cumsum()]
    return {
        name: values[start:stop]
        if len(values) == len(ends) - 1
        else values[ends[start] : ends[stop]]
        for name, values in arrays.items()
    }


def record_in_every_form(daemon, name, arrays, size):
    for number, start in enumerate(range(0, len(arrays["lengths"]), size)):
        tensors = in_form(part_of(arrays, start, start + size), FORMS[number % 4])
        if number % 8 < 4:
            daemon.post(f"/v1/models/{name}/score", as_json(tensors, id=f"r{number}"))
        else:
            body = as_json(tensors) if number % 4 == 0 else triton_response(tensors, True)
            daemon.post("/v1/events", body, kserve_headers(f"r{number}", name))


def wait_for_rows(daemon, rows):
    wait_for(lambda: daemon.metric("qipf_record_rows_total", outcome="written") == rows)


def evaluated(model, *flags):
    """Figures to which every value of every row contributes."""
    report = json.loads(qipf("eval", model, "--json", *flags).stdout)
    return report["rows"], report["flagged_share"], report["estimated_accuracy"]["value"]


def assert_holds(record, arrays, model, *flags):
    expected = evaluated(model, *array_flags(model.with_name(".held"), arrays))
    assert evaluated(model, "--recorded", record, *flags) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize("model", MAKERS)
def test_a_fit_from_the_record_equals_one_from_files(models, tmp_path, model, served):
    arrays, labels = MAKERS[model](320, 8)
    record, name = tmp_path / "record", model if served else "new"
    with Daemon(models, "--record", record, "--record-models", "new") as daemon:
        record_in_every_form(daemon, name, arrays, 20)
        wait_for_rows(daemon, 320)
    places = [f"r{row // 20},{row % 20}" for row in range(320)]
    flag, header = "correct", "id,row,correct"
    if model == "tagger":
        flag, header = "labels", "id,row,token,label"
        labels[::7] = -100
        places = [
            f"{at},{i}"
            for at, length in zip(places, arrays["lengths"], strict=True)
            for i in range(length)
        ]
    lines = [f"{place},{int(label)}" for place, label in zip(places, labels, strict=True)]
    (tmp_path / "late.csv").write_text("\n".join([header, *lines[::-1]]))
    fitted, from_files = tmp_path / f"{name}.qipf", tmp_path / "files.qipf"
    fit(fitted, "--recorded", record, f"--{flag}", tmp_path / "late.csv")
    fit(from_files, **arrays, **{flag: labels})
    assert_same(score(fitted, **arrays), score(from_files, **arrays))
    assert_holds(record, part_of(arrays, 290, 320), fitted, "--newest", 30)


@pytest.mark.parametrize("lengths", [[3, 3], [2, 3]])
def test_unmasked_tensors_are_sequences_if_their_lengths_vary(models, tmp_path, lengths):
    record = tmp_path / "record"
    with Daemon(models, "--record", record, "--record-models", "new") as daemon:
        for length in lengths:
            outputs = classifier_rows(100 * length, length)[0].reshape(100, length, 4)
            body = triton_response({"outputs": outputs}, True)
            daemon.post("/v1/events", body, kserve_headers("id", "new"))
        wait_for_rows(daemon, 200)
    assert "left out" not in fit(tmp_path / "new.qipf", "--recorded", record)
    assert inspect(tmp_path / "new.qipf")["output_width"] == (12 if lengths[0] == 3 else 4)


@pytest.mark.parametrize("mask_shape", [(200, 3), (200, 2, 2)])
def test_plain_rows_are_recorded_beside_a_mask_that_is_not_theirs(models, tmp_path, mask_shape):
    outputs, activations, _ = classifier_rows(200, 1, width=6)
    tensors = {"outputs": outputs, "hidden": activations.reshape(200, 3, 2)}
    body = triton_response(tensors | {"mask": np.ones(mask_shape)}, True)
    with Daemon(models, "--record", tmp_path / "record", "--record-models", "new") as daemon:
        daemon.post("/v1/events", body, kserve_headers("id", "new"))
        wait_for_rows(daemon, 200)
    fit(tmp_path / "new.qipf", "--recorded", tmp_path / "record")
    assert "reads_sequences" not in inspect(tmp_path / "new.qipf")


def test_a_large_request_keeps_its_first_whole_sequences(models, tmp_path):
    arrays, _ = tagged(100, 9)
    with Daemon(models, "--record", tmp_path / "record", "--record-limit", "8K") as daemon:
        post(daemon, "tagger", arrays)
    kept, *_ = evaluated(models / "tagger.qipf", "--recorded", tmp_path / "record")
    assert 5 < kept < 20
    assert_holds(tmp_path / "record", part_of(arrays, 0, kept), models / "tagger.qipf")


@pytest.mark.parametrize("model", MAKERS)
def test_format_2_opens_even_with_a_section_from_a_later_release(models, tmp_path, model):
    sent = json.loads((FIXTURE / "sent.json").read_text())[model]
    assert_holds(FIXTURE / model, sent, models / f"{model}.qipf")
    [segment] = (FIXTURE / model).iterdir()
    later, rest = segment.read_bytes()[:8], segment.read_bytes()[8:]
    while rest:
        end = 8 + struct.unpack_from("<I", rest)[0]
        payload = rest[8:end] + struct.pack("<BI", 200, 3) + b"new"
        later += struct.pack("<II", len(payload), zlib.crc32(payload)) + payload
        rest = rest[end:]
    (tmp_path / segment.name).write_bytes(later)
    assert_holds(tmp_path, sent, models / f"{model}.qipf")
