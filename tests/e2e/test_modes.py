"""Given centres: the modes against numerical differentiation of eq. 13, on every kernel."""

import numpy as np
import pytest
from kernels import score_on_every_kernel
from numpy.polynomial.hermite import Hermite
from oracle import assert_close, assert_matches, eq13, raw_modes, silverman
from programs import column, fit, inspect, score


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.qipf"


def check(model, centres, queries, sigma, modes=8, masses=None):
    extra = {} if masses is None else {"masses": masses}
    fit(model, "--damping", 0, "--sigma", sigma, "--modes", modes, centres=centres, **extra)
    truths = [eq13(centres, query, sigma, modes, masses) for query in queries]
    description = inspect(model)
    for kernel, results in score_on_every_kernel(model, activations=queries).items():
        assert_matches(description, results, truths, kernel)


@pytest.mark.parametrize(
    ("centres", "sigma", "query", "wanted"),
    [
        ([[-1], [0], [2]], 1, [0.3], [-0.029131463, -0.527626049, -0.028061153, -0.108577207]),
        ([[-1], [0], [2]], 1, [60], [420.25, 0, 420.25, 0]),
        (
            [[0, 0], [1, 0], [0, 2]],
            0.8,
            [0.5, -0.25],
            [-0.372715181, -13.750550147, -0.014702107, -1.384357606],
        ),
    ],
)
def test_known_values(model, centres, sigma, query, wanted):
    wanted = [wanted[0], *wanted]
    assert_close(eq13(centres, query, sigma, 4).raw, wanted, 1e-9)
    fit(model, "--damping", 0, "--sigma", sigma, "--modes", 4, centres=np.array(centres, float))
    assert_close(raw_modes(inspect(model), score(model, activations=[query])), [wanted], 1e-7)


@pytest.mark.parametrize("layout", ["plain", "offset", "two clusters", "weighted"])
@pytest.mark.parametrize(("dimension", "count"), [(1, 1031), (2, 67), (7, 203), (128, 131)])
def test_modes_near_and_far(model, dimension, count, layout):
    """Centres lie about 1.5σ apart whatever the dimension, so that p is not tiny near them."""
    random = np.random.default_rng([dimension, len(layout)])
    sigma = 0.37
    points = random.normal(size=(count + 3, dimension)) * sigma / np.sqrt(dimension)
    away = random.normal(size=dimension)
    away *= sigma / np.linalg.norm(away)
    if layout == "offset":
        points += 1000 * sigma
    if layout == "two clusters":
        points[::2] += 1000 * away
    points[-1] += (500 if layout == "two clusters" else 100) * away
    masses = np.exp(3 * random.normal(size=count)) if layout == "weighted" else None
    queries = points[count:] if dimension < 128 else points[count + 1 :]
    check(model, points[:count], queries, sigma, 32 if layout == "weighted" else 8, masses)


@pytest.mark.parametrize(("dimension", "spread"), [(9, 0.3), (33, 1), (17, 4)])
def test_all_32_modes_where_many_centres_share_the_field(model, dimension, spread):
    points = np.random.default_rng(dimension).normal(size=(260, dimension))
    check(model, points[:257], points[257:], np.sqrt(dimension) / spread, 32)


@pytest.mark.parametrize("dimension", [1, 3])
def test_a_single_centre(model, dimension):
    check(model, np.full((1, dimension), 2.0), np.outer([2.1, 3, -98], np.ones(dimension)), 1)


@pytest.mark.parametrize("damping", [None, 0.3])
def test_damping_bounds_the_modes_at_their_poles(model, damping):
    """One centre at 0 gives ψ = exp(−x² / 4), A = x² / 4 − 1 / 2 and B = x² / 4."""
    x = np.append(np.linspace(0, 6, 200), np.sqrt(2 * np.log(2)))
    flags = ["--damping", damping] if damping else []
    fit(model, "--sigma", 1, *flags, centres=[[0.0]], activations=x[:, None])
    found = raw_modes(inspect(model), score(model, activations=x[:, None]))

    psi, curvature, slope = np.exp(-(x**2) / 4), x**2 / 4 - 0.5, x**2 / 4
    for k in range(1, 9):
        h, n = Hermite.basis(k)(psi), psi * Hermite.basis(k).deriv()(psi)
        damped = n * h / (h**2 + ((damping or 0.05) * n) ** 2)
        wanted = (damped * (curvature + 2 * psi**2 * slope) - 2 * k * psi**2 * slope) / 2
        assert_close(found[:, k], wanted, 1e-6, f"mode {k}")


def test_energies_are_frozen_at_the_calibration_rows_minimum(model):
    random = np.random.default_rng(0)
    centres, rows = random.normal(size=(50, 2)), random.normal(size=(300, 2)) + 3
    fit(model, "--sigma", 1, centres=centres, activations=rows)
    results = score(model, activations=rows)
    modes = column(results, "modes")
    assert np.abs(modes.min(0)).max() < 1e-9
    assert abs(column(results, "potential").min()) < 1e-9
    assert_close(column(results, "mode_mean"), modes.mean(1), 1e-12)
    assert_close(column(results, "mode_std"), modes.std(1), 1e-12)
    assert column(score(model, activations=centres), "potential").min() < -0.01


@pytest.mark.parametrize("dimension", [1, 2])
def test_centres_calibrate_without_themselves_and_their_copies(model, dimension):
    distinct = np.random.default_rng(1).normal(size=(12, dimension))
    centres = np.concatenate([distinct, distinct[:5], distinct[:2]])
    fit(model, "--sigma", 0.8, "--damping", 0, "--modes", 1, centres=centres)
    truths = [eq13(centres[(centres != c).any(1)], c, 0.8, 1) for c in centres]
    assert_close(inspect(model)["potential_energy"], -min(t.raw[0] for t in truths), 1e-8)

    queries = 1.5 * np.random.default_rng(2).normal(size=(20, dimension))
    results = score(model, activations=queries)
    denser = [t.log_density for t in truths] > column(results, "log_density")[:, None]
    assert_close(column(results, "novelty"), denser.sum(1) / (len(centres) + 1), 1e-12)


def test_scalar_centres_default_to_silvermans_width(model):
    centres = np.random.default_rng(0).standard_t(3, size=(501, 1))
    fit(model, centres=centres)
    description = inspect(model)
    assert description["kernel_widths"] == pytest.approx([silverman(centres[:, 0])], rel=1e-9)
    assert (description["modes"], description["damping"]) == (8, 0.05)
