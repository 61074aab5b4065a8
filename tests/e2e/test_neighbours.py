"""Nearest examples against brute force, ids for rows, and classes by name."""

import csv
import io
import json
import struct

import numpy as np
import pytest
from daemon import Daemon, wait_for
from kernels import native_kernels, score_on_every_kernel
from programs import ROOT, array_flags, classifier_rows, column, fit, inspect, qipf, score

NAMES = ["cat", '=1+"2"', "owl, barn", "dog"]
IDS = [f'@im "{row}",é' for row in range(700)]
OUTPUTS, ACTIVATIONS, LABELS = classifier_rows(700, 1)
QUERY = dict(zip(("outputs", "activations"), classifier_rows(40, 2)[:2], strict=True))
BODY = {name: rows[:2].tolist() for name, rows in QUERY.items()}


def stored(model):
    """The settings and arrays of a model file."""
    data = model.read_bytes()
    start = 8 + struct.unpack("<Q", data[:8])[0]
    header = json.loads(data[8:start])
    found = json.loads(header.pop("__metadata__")["settings"])
    for name, entry in header.items():
        begin, end = (start + offset for offset in entry["data_offsets"])
        dtype = {"F64": "f8", "F32": "f4", "U8": "u1"}[entry["dtype"]]
        found[name] = np.frombuffer(data[begin:end], dtype).reshape(entry["shape"])
    found["ids"] = found["centre_ids"].tobytes().decode().split("\0")[:-1]
    return found


def points(model, rows):
    """Up to the last coordinate, which after a projection is the same for every centre."""
    rows = rows.astype(np.float64)
    if model["unit_rows"]:
        rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    rows = rows * model.get("column_scales", 1) - model.get("transform_mean", 0)
    if "transform_projection" not in model:
        return rows * model.get("transform_scale", 1)
    kept = model["dimension"] - 1
    rows = rows @ model["transform_projection"][:, :kept] * model["transform_scale"][:kept]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True) if model["unit_length"] else rows


def squares_between(model, these, those):
    return ((these[:, None] - those[None, :, : these.shape[1]]) ** 2).sum(2) / model[
        "kernel_widths"
    ] ** 2


def assert_brute_force(model, rows, results, count):
    squares = squares_between(model, points(model, rows), model["centres"])
    exponents = model.get("log_masses", 0) - squares / 2
    for square, exponent, result in zip(squares, exponents, results, strict=True):
        found = [model["ids"].index(near["id"]) for near in result["neighbours"]]
        assert len(set(found)) == min(count, len(square))
        heaviest = np.sort(exponent)[-count:]
        np.testing.assert_allclose(np.sort(exponent[found]), heaviest, rtol=2e-6, atol=2e-5)
        distances = column(result["neighbours"], "distance")
        assert (np.diff(distances) >= 0).all()
        left_out = distances**2 - square[found]
        np.testing.assert_allclose(left_out, left_out[0], atol=1e-5 * (1 + distances[-1] ** 2))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("neighbours")
    (folder / "classes.json").write_text(json.dumps(NAMES))
    (folder / "ids.json").write_text(json.dumps(IDS))
    flags = "--classes", folder / "classes.json", "--ids", folder / "ids.json"
    labels = np.where(np.arange(700) % 7, LABELS, np.nan)
    fit(folder / "named.qipf", *flags, outputs=OUTPUTS, activations=ACTIVATIONS, labels=labels)
    return folder


@pytest.fixture(scope="module")
def daemon(folder):
    with Daemon(folder, "--results-log", folder / "log", "--results-log-rows", "all") as running:
        yield running


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--sigma", 0.02),
        ("--sigma", 30),
        ("--exact",),
        ("--max-centres", 150),
        ("--max-centres", 4),
        ("--directions", 3),
    ],
)
def test_every_kernel_finds_the_heaviest_centres_and_changes_no_score(tmp_path, flags):
    model = tmp_path / "m.qipf"
    fit(model, *flags, activations=ACTIVATIONS)
    rows = np.vstack([QUERY["activations"], ACTIVATIONS[:5], 30 * QUERY["activations"][:5]])
    for kernel in native_kernels():
        env = {"QIPF_KERNEL": kernel}
        for count in (5, 100):
            results = score(model, "--neighbours", count, env=env, activations=rows)
            assert_brute_force(stored(model), rows, results, count)
        assert {near["label"] for result in results for near in result.pop("neighbours")} == {None}
        assert results == score(model, env=env, activations=rows)


@pytest.mark.parametrize("flags", [(), ("--sigma", 0.02), ("--exact",), ("--max-centres", 150)])
def test_emulated_kernels_find_them_too(tmp_path, flags):
    model, rows = tmp_path / "m.qipf", QUERY["activations"]
    fit(model, *flags, activations=ACTIVATIONS)
    for results in score_on_every_kernel(model, neighbours=5, activations=rows).values():
        assert_brute_force(stored(model), rows, results, 5)


def test_rows_that_the_grid_cannot_tell_apart_are_still_in_order(tmp_path):
    """A few far rows make the 16-bit grid coarser than the gaps between the others."""
    random = np.random.default_rng(3)
    rows = random.normal(size=(600, 12))
    rows[:300] = rows[0] + 2e-4 * random.normal(size=(300, 12))
    model = tmp_path / "m.qipf"
    fit(model, "--sigma", 1e-4, outputs=rows, groups=np.arange(600))
    for kernel in native_kernels():
        results = score(model, "--neighbours", 1, env={"QIPF_KERNEL": kernel}, outputs=rows[:300])
        kept = [row for row in range(300) if str(row) in stored(model)["ids"]]
        assert len(kept) > 100
        assert [results[row]["neighbours"][0]["id"] for row in kept] == list(map(str, kept))


def test_a_reference_row_finds_itself_with_its_id_and_label(folder):
    results = score(
        folder / "named.qipf", "--neighbors", 2, outputs=OUTPUTS, activations=ACTIVATIONS
    )
    nearest = [result["neighbours"][0] for result in results]
    assert [near["id"] for near in nearest] == IDS
    assert [near["label"] for near in nearest] == [
        NAMES[label] if row % 7 else None for row, label in enumerate(LABELS)
    ]
    for result in results:
        assert result["prediction_name"] == NAMES[result["prediction"]]
        assert result["prediction_set_names"] == [NAMES[i] for i in result["prediction_set"]]


def test_a_reduced_model_names_the_real_row_nearest_to_each_centre(tmp_path):
    path = tmp_path / "m.qipf"
    fit(path, "--max-centres", 40, outputs=OUTPUTS, activations=ACTIVATIONS, labels=LABELS)
    model = stored(path)
    rows = np.array(model["ids"], int)
    kinds = np.searchsorted(model["class_ends"], np.arange(len(rows)), "right")
    assert (LABELS[rows] == kinds).all()
    assert (model["centre_labels"] == kinds).all()
    squares = squares_between(model, points(model, ACTIVATIONS), model["centres"])
    # Two fifths of the rows were held out, and one of them may be nearer still.
    nearer = [
        (squares[kinds[i] == LABELS, i] < squares[row, i]).sum() for i, row in enumerate(rows)
    ]
    assert np.mean(nearer) < 1


def test_ids_come_from_the_rows_own_column_and_labels_need_no_outputs(tmp_path):
    lines = [f"k{row}," + ",".join(map(str, values)) for row, values in enumerate(ACTIVATIONS)]
    (tmp_path / "a.csv").write_text(
        "\n".join(["id," + ",".join(f"e{j}" for j in range(16)), *lines])
    )
    (tmp_path / "y.txt").write_text("\n".join("wxyz"[label] for label in LABELS))
    fit(tmp_path / "m.qipf", "--activations", tmp_path / "a.csv", "--labels", tmp_path / "y.txt")
    results = score(tmp_path / "m.qipf", "--neighbours", 1, activations=ACTIVATIONS[:9])
    for row, result in enumerate(results):
        (near,) = result["neighbours"]
        assert (near["id"], near["label"]) == (f"k{row}", "wxyz"[LABELS[row]])


def test_a_regression_gives_the_target_and_long_integers_stay_whole(tmp_path):
    targets = OUTPUTS[:, 0] + np.random.default_rng(0).normal(size=700)
    data = {"outputs": OUTPUTS[:, :1], "activations": ACTIVATIONS}
    fit(tmp_path / "m.qipf", labels=targets, ids=2**60 + np.arange(700), **data)
    nearest = [r["neighbours"][0] for r in score(tmp_path / "m.qipf", "--neighbours", 1, **data)]
    assert [near["id"] for near in nearest] == [str(2**60 + row) for row in range(700)]
    np.testing.assert_allclose(column(nearest, "label"), targets, rtol=1e-12)


def test_a_sequence_has_the_neighbours_of_its_most_novel_token(tmp_path):
    path = tmp_path / "m.qipf"
    fit(path, activations=ACTIVATIONS, lengths=np.full(140, 5), ids=1000 + np.arange(140))
    rows = QUERY["activations"]
    results = score(path, "--neighbours", 3, "--tokens", activations=rows, lengths=np.full(4, 10))
    model = stored(path)
    nearest = squares_between(model, points(model, rows), points(model, ACTIVATIONS)).argsort(1)
    for number, result in enumerate(results):
        token = 10 * number + column(result["tokens"], "novelty").argmax()
        assert [near["id"] for near in result["neighbours"]] == [
            str(1000 + row // 5) for row in nearest[token, :3]
        ]


def test_csv_keeps_text_as_text(folder):
    rows = {"outputs": OUTPUTS[:30], "activations": ACTIVATIONS[:30].copy()}
    rows["activations"][29, 0] = np.nan
    flags = "--neighbours", 2, "--format", "csv", *array_flags(folder / ".csv", rows)
    printed = qipf("score", folder / "named.qipf", *flags).stdout
    *lines, failed = csv.DictReader(io.StringIO(printed))
    guarded = [name.replace("=", "'=") for name in NAMES]
    for row, line in enumerate(lines):
        assert line["neighbour_1_id"] == "'" + IDS[row]
        assert line["neighbour_1_label"] == (guarded[LABELS[row]] if row % 7 else "")
        assert line["prediction_name"] == guarded[int(line["prediction"])]
        names = "; ".join(NAMES[int(i)] for i in line["prediction_set"].split())
        assert line["prediction_set_names"] == "'" * names.startswith("=") + names
    assert failed["neighbour_2_distance"] == failed["prediction_name"] == ""
    assert None not in failed


def test_models_with_no_rows_say_to_refit_and_bad_ids_are_refused(folder, tmp_path):
    for name in ("labelled", "centres"):
        old = ROOT / "tests" / "fixtures" / "release-0.1.0" / f"{name}.qipf"
        assert "has_neighbours" not in inspect(old)
        assert "refit" in qipf("score", old, "--outputs", "x", "--neighbours", 1, status=1).stderr
    assert inspect(folder / "named.qipf")["has_neighbours"]
    model = tmp_path / "m.qipf"
    assert "9 ids for 700 rows" in fit(model, status=1, activations=ACTIVATIONS, ids=np.arange(9))
    long = [f"{row:x>1025}" for row in range(700)]
    assert "limit is 1024" in fit(model, status=1, activations=ACTIVATIONS, ids=long)


def post(daemon, **members):
    return daemon.post("/v1/models/named/score", BODY | members)


def test_the_daemon_answers_as_the_program_does_and_logs_the_ids(folder, daemon):
    wanted = score(folder / "named.qipf", "--neighbours", 3, **BODY)
    ids = ['a "b"', 2**63 + 1]
    for key in ("neighbours", "neighbors"):
        results = post(daemon, ids=ids, **{key: 3}).json()["results"]
        assert [result.pop("id") for result in results] == list(map(str, ids))
        assert results == wanted
    line = json.loads(wait_for(lambda: (folder / "log").read_text().splitlines()[:1])[0])
    assert line["result"]["id"] == ids[0]
    assert "neighbours" not in line["result"]
    assert list(post(daemon, fields=["prediction"]).json()["results"][0]) == ["prediction"]
    assert "prediction_name" in post(daemon, fields=["prediction_name"]).json()["results"][0]


def test_a_batch_in_slices_keeps_each_row_with_its_own(daemon):
    rows = {"outputs": OUTPUTS.tolist(), "activations": ACTIVATIONS.tolist()}
    results = post(daemon, ids=IDS, neighbours=1, **rows).json()["results"]
    assert [r["id"] for r in results] == [r["neighbours"][0]["id"] for r in results] == IDS


@pytest.mark.parametrize(
    "ids", ["x", 3, [], [1, 2, 3], [[1, 2], [3, 4]], [0.5, 1], [None, "a"], {"a": 1}]
)
def test_other_ids_are_still_ignored(daemon, ids):
    reply = post(daemon, ids=ids, neighbors=[1, 2]).json()
    assert "ignored" in reply.pop("warning")
    assert reply == post(daemon).json()


def test_limits_are_stated(daemon):
    assert post(daemon, ids=["x" * 1024, "y"], neighbours=100).status == 200
    assert "1024 bytes" in post(daemon, ids=["x" * 1025, "y"]).json()["error"]
    for count in (101, -1, 1.5):
        assert "0 to 100" in post(daemon, neighbours=count).json()["error"]


def infer(daemon, ids, data=b"", **members):
    inputs = [
        {"name": name, "datatype": "FP32", "shape": np.shape(rows), "data": rows}
        for name, rows in BODY.items()
    ]
    if data:
        ids |= {"parameters": {"binary_data_size": len(data)}}
    text = json.dumps(
        {"inputs": [{"name": "ids", "shape": [2]} | ids, *inputs], **members}
    ).encode()
    length = "Inference-Header-Content-Length"
    reply = daemon.post("/v2/models/named/infer", text + data, {length: str(len(text))})
    assert reply.status == 200, reply.body
    end = int(reply.headers.get(length, len(reply.body)))
    return {
        output["name"]: output for output in json.loads(reply.body[:end])["outputs"]
    }, reply.body[end:]


def packed(texts):
    return b"".join(struct.pack("<I", len(text.encode())) + text.encode() for text in texts)


def test_open_inference_takes_ids_in_every_form(daemon):
    for tensor, data, wanted in [
        ({"datatype": "BYTES", "data": ["a", "é"]}, b"", ["a", "é"]),
        ({"datatype": "BYTES", "shape": [2, 1]}, packed(["a", "é"]), ["a", "é"]),
        ({"datatype": "INT64", "shape": [2, 1], "data": [[2**62 + 1], [7]]}, b"", [2**62 + 1, 7]),
        ({"datatype": "INT64"}, struct.pack("<2q", 2**62 + 1, -7), [2**62 + 1, -7]),
        ({"datatype": "INT32"}, struct.pack("<2i", 5, -7), [5, -7]),
    ]:
        assert infer(daemon, tensor, data)[0]["id"]["data"] == list(map(str, wanted))
    for tensor, data in [
        ({"datatype": "INT64", "shape": [2, 2], "data": [1, 2, 3, 4]}, b""),
        ({"datatype": "FP32", "data": [1, 2]}, b""),
        ({"datatype": "BYTES"}, packed(["a", "bc"])[:-1]),
    ]:
        assert "id" not in infer(daemon, tensor, data)[0]


def test_open_inference_gives_neighbours_as_tensors(daemon):
    wanted = [
        near for r in post(daemon, neighbours=3).json()["results"] for near in r["neighbours"]
    ]
    ids, labels = [near["id"] for near in wanted], [near["label"] or "" for near in wanted]
    distances = column(wanted, "distance")
    tensor = {"datatype": "BYTES", "data": ["a", "b"]}
    outputs, _ = infer(daemon, tensor, parameters={"neighbours": 3})
    assert outputs["neighbours.id"]["shape"] == [2, 3]
    assert outputs["neighbours.id"]["data"] == ids
    assert outputs["neighbours.label"]["data"] == labels
    np.testing.assert_allclose(outputs["neighbours.distance"]["data"], distances)
    parameters = {"neighbours": 3, "binary_data_output": True}
    outputs, data = infer(daemon, tensor, parameters=parameters, outputs=[{"name": "valid"}])
    assert data == b"\1\1" + packed(ids) + packed(labels) + distances.astype("<f4").tobytes()
    assert sum(output["parameters"]["binary_data_size"] for output in outputs.values()) == len(data)
