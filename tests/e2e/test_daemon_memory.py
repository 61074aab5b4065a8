"""The daemon keeps less of a model than its file holds, and scores as the CLI does with it all."""

import os
import shutil
import signal

import numpy as np
import pytest
from daemon import Daemon, wait_for
from programs import classifier_rows, fit, score
from reviewing import new_kind, queue_of, send
from safetensors.numpy import load_file
from traffic import PLAIN_QIPFD, megabytes, score_path

OUTPUTS, ACTIVATIONS, LABELS = classifier_rows(20_000, seed=3, noise=0.7)


def network_rows(count):
    return {"outputs": OUTPUTS[:count], "activations": ACTIVATIONS[:count]}


def request_for(name):
    """Familiar rows, strange ones that need a precise sum, and one too far for the 16-bit grid."""
    scales = np.array([1, 1, 1, 1, 2, 5, 50, 1e7])[:, None]
    rows = {"activations": (scales * ACTIVATIONS[-8:]).tolist()}
    return rows if name.endswith("centres") else {**rows, "outputs": OUTPUTS[-8:].tolist()}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shed")
    targets = OUTPUTS[:500] + ACTIVATIONS[:500, :4]
    fit(folder / "grouped.qipf", **network_rows(2500), labels=LABELS[:2500])
    fit(folder / "reduced.qipf", "--max-centres", 300, **network_rows(600), labels=LABELS[:600])
    fit(folder / "values.qipf", "--task", "regression", **network_rows(500), labels=targets)
    for name, centres in {"float": ACTIVATIONS, "double": ACTIVATIONS.astype(float) / 0.9}.items():
        given = {"centres": centres[:-8], "activations": ACTIVATIONS[:30]}
        fit(folder / f"{name}_centres.qipf", "--sigma", 0.5, **given)
    assert "leaf_ends" in load_file(folder / "grouped.qipf")
    return folder


def roughly(value):
    if isinstance(value, dict):
        return {key: roughly(item) for key, item in value.items()}
    if isinstance(value, list):
        return [roughly(item) for item in value]
    return pytest.approx(value, rel=1e-9, abs=1e-9) if isinstance(value, float) else value


@pytest.mark.parametrize("env", [{}, {"QIPF_KERNEL": "reference"}], ids=["usual", "reference"])
def test_scores_and_neighbours_are_those_of_the_cli(models, env):
    with Daemon(models, env=env) as daemon:
        for path in models.glob("*.qipf"):
            rows = request_for(path.stem)
            count = 0 if path.stem.endswith("centres") else 5
            reply = daemon.post(score_path(path.stem), {**rows, "neighbours": count}).json()
            wanted = score(path, *(["--neighbours", count] if count else []), env=env, **rows)
            for found, result in zip(reply["results"], wanted, strict=True):
                assert "log_density" in found
                assert found == {field: roughly(result[field]) for field in found}, path.stem


def test_the_review_queue_groups_rows_without_the_stored_centres(models, tmp_path):
    shutil.copy(models / "grouped.qipf", tmp_path / "shop.qipf")
    with Daemon(tmp_path, "--record", tmp_path / "record") as daemon:
        for kind, rows in enumerate([7, 4]):
            send(daemon, {**new_kind(kind, rows), "id": f"kind {kind}"})
        groups = queue_of(daemon, 11)["groups"]
    assert [[row["id"] for row in group] for group in groups] == [["kind 0"] * 7, ["kind 1"] * 4]


def private_bytes(daemon):
    """The rest is the shared libraries' pages, whose size is the distribution's choice."""
    return megabytes(daemon, "RssAnon") * 2**20


def assert_within_allowance(daemon, folder):
    for path in folder.glob("*.qipf"):
        assert daemon.post(score_path(path.stem), request_for(path.stem)).status == 200
    allowed = 5e6 + 1.1 * sum(path.stat().st_size for path in folder.glob("*.qipf"))
    wait_for(lambda: private_bytes(daemon) <= allowed, 10)


@pytest.mark.unsanitised
@pytest.mark.parametrize(("name", "copies"), [("grouped", 120), ("float_centres", 20)])
def test_idle_memory_follows_the_files(models, tmp_path, name, copies):
    paths = [tmp_path / f"{number}_{name}.qipf" for number in range(copies)]
    for path in paths:
        shutil.copy(models / f"{name}.qipf", path)
    with Daemon(tmp_path, program=PLAIN_QIPFD) as daemon:
        assert_within_allowance(daemon, tmp_path)
        for path in paths[:-1]:
            os.remove(path)
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: daemon.log.count("removed model") == copies - 1)
        assert_within_allowance(daemon, tmp_path)


@pytest.mark.unsanitised
def test_every_service_together_stays_within_the_allowance(models, tmp_path, tls_flags):
    shutil.copy(models / "reduced.qipf", tmp_path)
    with Daemon(tmp_path) as upstream:
        flags = ["--proxy-listen", "127.0.0.1:0", "--upstream", upstream.url, *tls_flags]
        flags += ["--grpc-listen", "127.0.0.1:0", "--record", tmp_path / "record"]
        with Daemon(tmp_path, *flags, program=PLAIN_QIPFD) as daemon:
            assert private_bytes(daemon) <= 5e6
