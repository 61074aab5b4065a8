"""A reference whose centres are searched in groups, against sums over every centre."""

import numpy as np
import pytest
from demo import DEMO
from kernels import score_on_every_kernel
from programs import classifier_rows, column, fit, inspect, score
from safetensors.numpy import load_file

NAMES = ["outputs", "activations"]
KNOWN = {name: np.load(DEMO / f"reference_{name}.npy")[:3000] for name in [*NAMES, "labels"]}
FAMILIAR = {name: np.load(DEMO / f"test_{name}.npy")[:1000] for name in NAMES}
UNFAMILIAR = {name: np.load(DEMO / f"unfamiliar_{name}.npy")[:300] for name in NAMES}


@pytest.fixture(scope="module")
def fashion(tmp_path_factory):
    model = tmp_path_factory.mktemp("grouped") / "fashion.qipf"
    fit(model, **KNOWN)
    assert load_file(model)["leaf_ends"].size > 50
    return model


def gaps(these, those, field):
    return np.abs(column(these, field) - column(those, field))


def ids(result):
    return {near["id"] for near in result["neighbours"]}


def recall(found, wanted):
    return np.mean([len(ids(a) & ids(b)) / len(ids(b)) for a, b in zip(found, wanted, strict=True)])


def test_real_activations_score_as_in_an_exact_fit(fashion, tmp_path):
    exact = tmp_path / "exact.qipf"
    fit(exact, "--exact", **KNOWN)
    assert "leaf_ends" not in load_file(exact)
    rows = {name: np.concatenate([FAMILIAR[name], UNFAMILIAR[name]]) for name in NAMES}
    found, wanted = (score(model, "--neighbours", 10, **rows) for model in (fashion, exact))
    assert np.quantile(gaps(found, wanted, "novelty"), 0.99) <= 0.01
    assert np.quantile(gaps(found, wanted, "log_density")[:1000], 0.98) <= 0.15
    assert np.quantile(gaps(found, wanted, "error_probability"), 0.95) <= 0.02
    assert np.median(gaps(found, wanted, "potential")) <= 0.1 * column(wanted, "potential").std()
    assert np.mean(column(found, "flagged") == column(wanted, "flagged")) >= 0.99
    assert recall(found, wanted) >= 0.97
    # No unfamiliar row is made to look much more familiar.
    assert (column(found, "log_density") - column(wanted, "log_density"))[1000:].max() < 0.5


def test_the_matrices_that_every_row_reads_start_on_cache_lines(fashion):
    stored = fashion.read_bytes()
    for name in ["transform_projection", "spread_whitening"]:
        assert stored.index(load_file(fashion)[name].tobytes()) % 64 == 0, name


def test_every_kernel_stays_near_the_reference_one(fashion):
    results = score_on_every_kernel(fashion, **{name: FAMILIAR[name][:60] for name in NAMES})
    wanted = results.pop("reference")
    assert results
    for name, found in results.items():
        assert 0 < np.quantile(gaps(found, wanted, "log_density"), 0.9) <= 0.1, name
        assert np.median(gaps(found, next(iter(results.values())), "potential")) < 1e-3, name


def test_a_score_depends_on_neither_the_batch_nor_the_neighbours_asked_for(fashion):
    rows = {name: FAMILIAR[name][:21] for name in NAMES}
    plain = score(fashion, **rows)
    many = score(fashion, "--neighbours", 100, **{name: rows[name][::-1] for name in NAMES})[::-1]
    for field in ["log_density", "modes", "novelty", "error_probability"]:
        assert (column(plain, field) == column(many, field)).all(), field
    wanted = score(fashion, "--neighbours", 100, env={"QIPF_KERNEL": "reference"}, **rows)
    assert recall(many, wanted) >= 0.97


def regression_rows(count, seed):
    """Their field reads the activations as they are."""
    random = np.random.default_rng(seed)
    activations = 1000 + random.normal(size=(count, 3))
    outputs = activations[:, :1]
    labels = outputs + random.normal(size=(count, 1)) * np.abs(activations[:, 1:2] - 1000)
    return {"outputs": outputs, "activations": activations}, labels


@pytest.mark.parametrize(("count", "flags"), [(13_000, []), (6000, ["--max-centres", 2500])])
def test_branches_and_masses_against_numpy(tmp_path, count, flags):
    model = tmp_path / "model.qipf"
    known, labels = regression_rows(count, 1)
    said = fit(model, "--task", "regression", *flags, **known, labels=labels)
    assert "of the ten nearest centres" in said
    stored = load_file(model)
    assert ("log_masses" if flags else "branch_ends") in stored
    rows, truths = regression_rows(1000, 2)
    results = score(model, **rows)

    centres, points = stored["centres"].astype(float) - 1000, rows["activations"] - 1000
    squares = (points**2).sum(1)[:, None] + (centres**2).sum(1) - 2 * points @ centres.T
    masses = np.exp(stored.get("log_masses", np.zeros(len(centres))))
    wanted = np.log(np.exp(-squares / 2 / stored["kernel_widths"] ** 2) @ masses / masses.sum())
    assert np.quantile(np.abs(column(results, "log_density") - wanted), 0.98) <= 0.15
    assert 0.025 < column(results, "flagged").mean() < 0.08
    low, high = column(results, "intervals").reshape(-1, 2).T
    assert 0.86 < np.mean((low <= truths[:, 0]) & (truths[:, 0] <= high)) < 0.94


def test_noise_that_no_search_can_follow_is_summed_whole(tmp_path):
    model = tmp_path / "model.qipf"
    said = fit(model, activations=np.random.default_rng(0).normal(size=(2300, 48)))
    assert "sums all the centres" in said
    assert "as fast" not in said
    assert load_file(model)["centres"].dtype == np.float64


@pytest.mark.full
def test_a_default_fit_that_is_slow_to_score_says_so(tmp_path):
    model = tmp_path / "model.qipf"
    fit(model, activations=np.random.default_rng(0).normal(size=(20_000, 48)))
    (warning,) = inspect(model)["summary"]["warnings"]
    assert "looks at about 20000 centres" in warning


def test_whole_groups_of_rows_are_left_out_of_their_own_calibration(tmp_path):
    def frames(videos, seed):
        activations = np.repeat(classifier_rows(videos, seed, width=6)[1], 8, axis=0)
        return activations + np.random.default_rng(seed).normal(size=activations.shape) / 50

    model = tmp_path / "model.qipf"
    fit(model, activations=frames(800, 1), groups=np.arange(6400) // 8)
    assert inspect(model)["summary"]["search_recall"] >= 0.975
    flagged = column(score(model, activations=frames(1500, 2)[::8]), "flagged")
    assert 0.025 < flagged.mean() < 0.08
