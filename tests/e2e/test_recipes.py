"""The paper's recipes against the oracle, on every kernel, with and without the fast transform."""

import numpy as np
import pytest
from kernels import score_on_every_kernel
from oracle import assert_close, assert_matches, eq13, mean_of, silverman
from programs import classifier_rows, column, fit, inspect, score
from safetensors.numpy import save_file

QUERIES = {"top": lambda row: [row.max()], "mean": lambda row: [row.mean()], "each": list}


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.qipf"


@pytest.fixture
def weights(tmp_path):
    random = np.random.default_rng(0)
    tensors = {"conv": random.normal(0, 0.4, (23, 25)), "norm": random.normal(6, 0.1, 38)}
    tensors = {name: values.astype(np.float32) for name, values in tensors.items()}
    save_file(tensors, tmp_path / "net.safetensors")
    values = np.concatenate([tensor.ravel() for tensor in tensors.values()]).astype(np.float64)
    return values, ["--checkpoint", tmp_path / "net.safetensors"]


def check(model, flags, fitted_on, rows, truths, scored=slice(None)):
    for exact in [], ["--exact"]:
        fit(model, "--damping", 0, *flags, *exact, **fitted_on)
        description = inspect(model)
        for kernel, results in score_on_every_kernel(model, **rows).items():
            assert_matches(description, results[scored], truths, f"{kernel} {exact}")


def logits(count, seed):
    return 2 * np.random.default_rng(seed).normal(size=(count, 3))


@pytest.mark.parametrize(
    ("query", "flags"),
    [
        ("top", []),
        ("mean", ["--query", "mean", "--sigma", 0.2]),
        ("each", ["--query", "each"]),
        ("top", ["--silverman", "5,20,30"]),
        ("top", ["--standardise"]),
        ("each", ["--standardise", "--query", "each"]),
    ],
)
def test_weights(model, weights, query, flags):
    centres, checkpoint = weights
    reference, rows = logits(200, 1), logits(3, 2) * [[1], [1], [60]]
    widths = [0.2] if "--sigma" in flags else [1]
    if "--silverman" in flags:
        widths = silverman(centres) * np.array([5, 20, 30])
    queries = np.array([QUERIES[query](row) for row in rows])
    if "--standardise" in flags:
        centres = (centres - centres.mean()) / centres.std()
        usual = np.array([QUERIES[query](row) for row in reference])
        queries = (queries - usual.mean()) / usual.std()
    truths = [mean_of([eq13(centres, x, w, 8) for x in xs for w in widths]) for xs in queries]
    check(model, checkpoint + flags, {"outputs": reference}, {"outputs": rows}, truths)


def relu_rows(count, seed):
    return np.maximum(np.random.default_rng(seed).normal(size=(count, 75)), 0)


@pytest.mark.parametrize(
    ("query", "flags", "multiples"),
    [
        ("top", [], [20]),
        ("mean", ["--query", "mean", "--silverman", "20,30"], [20, 30]),
        ("each", ["--query", "each", "--silverman", 3], [3]),
        ("top", ["--sigma", 1], None),
    ],
)
def test_activations(model, query, flags, multiples):
    reference = {"outputs": logits(101, 1), "activations": relu_rows(101, 1)}
    outputs, activations = logits(5, 2), relu_rows(5, 2)
    outputs[1] *= 100
    activations[2, 9:] = 0  # no interquartile range
    activations[3] = 0  # and no deviation either
    usual = np.median([silverman(row) for row in reference["activations"]])
    truths = []
    for row, centres in zip(outputs, activations, strict=True):
        widths = np.multiply(multiples, silverman(centres) or usual) if multiples else [1]
        truths.append(
            mean_of([eq13(centres, x, w, 10) for x in QUERIES[query](row) for w in widths])
        )
    rows = {"outputs": outputs, "activations": activations}
    check(model, ["--recipe", "activations", *flags], reference, rows, truths)


@pytest.mark.parametrize(
    ("flags", "window", "widths"),
    [
        ([], 1024, [1.2]),
        (["--window", 37, "--sigma", 0.3], 37, [0.3]),
        (["--window", 0], 0, [1.2]),
        (["--window", 0, "--silverman", "1,8"], 0, None),
    ],
)
def test_signal(model, flags, window, widths):
    random = np.random.default_rng(0)
    typical = 40 + 5 * np.sin(np.arange(300) / 7) + random.normal(size=300)
    signal = 41 + 6 * np.sin(np.arange(1101) / 5) + random.normal(size=1101)
    signal[550] = 700
    standard = (signal - typical.mean()) / typical.std()
    widths = widths or silverman(typical / typical.std()) * np.array([1, 8])
    scored = slice(2, None, 274)
    truths = []
    for i in range(len(signal))[scored]:
        earlier = standard[max(0, i - window) if window else 0 : i]
        truths.append(mean_of([eq13(earlier, standard[i], w, 10) for w in widths]))
    check(model, flags, {"signal": typical}, {"signal": signal}, truths, scored)


def test_a_reference_model_scores_alike_on_every_kernel(model):
    outputs, activations, labels = classifier_rows(900, 0, width=77, noise=4)
    fit(model, outputs=outputs, activations=activations, labels=labels)
    outputs, activations, _ = classifier_rows(41, 1, width=77, noise=4)
    results = score_on_every_kernel(model, outputs=outputs, activations=activations)
    for kernel, found in results.items():
        for field in ["log_density", "potential", "error_probability"]:
            assert_close(column(found, field), column(results["reference"], field), 1e-4, kernel)


def test_the_reference_recipe_rescales_p_before_the_modes(model):
    """Regression takes activations as they are, and H_2 = 4p − 2 has its root at half the peak."""
    activations = np.random.default_rng(0).normal(size=(400, 6))
    rows = {"outputs": activations[:, :1], "activations": activations}
    fit(model, "--task", "regression", "--sigma", 0.7, "--damping", 0, "--modes", 2, **rows)
    squares = ((activations[:, None] - activations) ** 2).sum(2) / 0.7**2
    largest = ((np.exp(-squares / 2).sum(1) - 1) / 399).max()

    queries = 0.6 * np.random.default_rng(1).normal(size=(30, 6))
    u = (activations - queries[:, None]) / 0.7
    k = np.exp(-(u**2).sum(2) / 2)
    weights = k / k.sum(1, keepdims=True)
    slope = (np.einsum("qi,qij->qj", weights, u) ** 2).sum(1) / 4
    curvature = ((weights * (u**2).sum(2)).sum(1) - 6) / 2 - slope
    p = np.minimum(k.mean(1) / largest, 1)
    wanted = (4 * p / (2 * p - 1) * (curvature + 2 * p * slope) - 4 * p * slope) / 2

    results = score(model, activations=queries)
    assert_close(column(results, "log_density"), np.log(k.mean(1)), 1e-3)
    found = column(results, "modes")[:, 1] - inspect(model)["mode_energies"][1]
    assert_close(found, np.where(np.abs(p - 0.5) > 0.05, wanted, np.nan), 1e-2)


def test_fit_says_whether_the_papers_score_was_checked(model, weights):
    outputs, _, labels = classifier_rows(1500, 0)
    outputs = outputs + 12
    assert "unchecked" in fit(model, *weights[1], outputs=outputs)
    assert inspect(model)["uncertainty_basis"] == "modes"

    assert "backwards" in fit(model, *weights[1], outputs=outputs, labels=labels)
    outputs, _, labels = classifier_rows(1500, 1)
    results = score(model, outputs=outputs + 12)
    wrong = column(results, "prediction") != labels
    uncertainty = column(results, "uncertainty")
    assert uncertainty[wrong].mean() > uncertainty[~wrong].mean() + 0.2


def test_probabilities_are_no_query(model, weights):
    probabilities = np.random.default_rng(0).dirichlet(np.ones(4), 300)
    assert "before the softmax" in fit(model, *weights[1], outputs=probabilities)


@pytest.mark.parametrize("statistic", ["std", "mean"])
def test_without_labels_uncertainty_ranks_the_papers_statistic(model, statistic):
    rows = {"outputs": logits(199, 1), "activations": relu_rows(199, 1)}
    fit(model, "--recipe", "activations", "--statistic", statistic, **rows)
    results = score(model, **rows)
    ranks = column(results, f"mode_{statistic}").argsort().argsort() / 200
    assert_close(column(results, "uncertainty"), ranks, 1.01 / 200)
