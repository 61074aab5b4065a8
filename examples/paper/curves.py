"""Section 8.1: uncertainty bands around four regression curves (figure 8)."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from lab import Array, Arrays, Lab, new_figure, print_table, rows_of, standardised
from matplotlib.axes import Axes
from numpy.random import Generator
from perceptrons import Perceptrons
from scipy.stats import spearmanr
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

SEEDS = 5
METHODS = ("Gaussian process", "MC dropout", "paper's recipe", "`reference`")

# Inputs and targets of the training, held-out and test rows.
Draw = dict[str, tuple[Array, Array]]


def x_sin_x(random: Generator, outliers: bool) -> Draw:
    def pairs(x: Array) -> tuple[Array, Array]:
        return x, x * np.sin(x)

    def sample(count: int) -> tuple[Array, Array]:
        x, y = pairs(random.uniform(-5, 5, count))
        if outliers:  # six to sixty; the paper does not say where they lie
            x = np.append(x, random.uniform(-0.5, 0.5, count // 10))
            y = np.append(y, random.uniform(-10, 10, count // 10))
        return x, y

    return {"train": sample(60), "held": sample(120), "test": pairs(np.linspace(-15, 15, 120))}


def two_sines(random: Generator) -> Draw:
    def pairs(x: Array) -> tuple[Array, Array]:
        noisy = x + random.normal(0, 0.03, len(x))
        return x, noisy + np.sin(4 * noisy) + np.sin(13 * noisy)

    def sample(count: int) -> tuple[Array, Array]:
        left, right = random.uniform(-1, 0.2, count * 4 // 5), random.uniform(0.7, 1, count // 5)
        return pairs(np.append(left, right))

    return {"train": sample(50), "held": sample(100), "test": pairs(np.linspace(-2, 2, 120))}


def mauna_loa(lab: Lab, random: Generator) -> Draw:
    """Months before 2000 train and calibrate; the test covers every third month of all years."""
    table = np.loadtxt(lab.data / "tables/mauna_loa_co2.csv", delimiter=",", skiprows=1)
    early = table[:, 0] < 2000
    x, y = standardised(table, table[early]).T
    tested = np.arange(len(x)) % 3 == 0
    held, train = np.split(random.permutation(np.flatnonzero(early & ~tested)), [100])
    return {
        "train": (x[train], y[train]),
        "held": (x[held], y[held]),
        "test": (x[tested], y[tested]),
    }


@dataclass(frozen=True)
class Curve:
    name: str
    draw: Callable[[Generator], Draw]
    hidden: list[int]
    dropout: float
    rate: float


def gaussian_process(draw: Draw) -> tuple[Array, Array]:
    kernel = 1.0 * RBF() + WhiteKernel(0.01)
    process = GaussianProcessRegressor(
        kernel, normalize_y=True, n_restarts_optimizer=4, random_state=0
    )
    with warnings.catch_warnings():
        # Noiseless data drives the noise level to its bound.
        warnings.simplefilter("ignore", ConvergenceWarning)
        process.fit(draw["train"][0][:, None], draw["train"][1])
    mean, deviation = process.predict(draw["test"][0][:, None], return_std=True)
    return mean, deviation


def train(curve: Curve) -> Arrays:
    draws = [curve.draw(np.random.default_rng(seed)) for seed in range(SEEDS)]
    parts = {part: np.stack([draw[part] for draw in draws], 1)[..., None] for part in draws[0]}
    networks = Perceptrons(SEEDS, [1, *curve.hidden, 1])
    x, y = parts["train"]
    networks.learn(x, y, epochs=100, batch=x.shape[1], rate=curve.rate, dropout=curve.dropout)
    mean, deviation = np.stack([gaussian_process(draw) for draw in draws], 1)
    arrays = {"process_mean": mean, "process_spread": deviation}
    arrays["dropout_spread"] = networks.dropout_spread(parts["test"][0], 0.2)
    for part, (x, y) in parts.items():
        arrays |= {f"{part}_x": x[..., 0], **networks.observe(part, x, y)}
    return arrays


def bands(lab: Lab, curve: Curve, arrays: Arrays, seed: int) -> list[tuple[Array, Array]]:
    """The prediction and half-width of each of METHODS at the test points."""
    rows = partial(rows_of, arrays, copy=seed)
    lab.fit(
        "--recipe activations --task regression --silverman 20 --modes 5 --statistic std",
        **rows("train"),
    )
    modes = lab.score(**rows("test"))["mode_std"]
    last = slice(-curve.hidden[-1], None)
    lab.fit("--task regression", labels=arrays["held_labels"][seed], **rows("held", columns=last))
    low, high = lab.score(**rows("test", columns=last))["intervals"][:, 0].T
    predicted = arrays["test_outputs"][seed, :, 0]
    return [
        (arrays["process_mean"][seed], arrays["process_spread"][seed]),
        (predicted, arrays["dropout_spread"][seed]),
        (predicted, modes),
        (predicted, (high - low) / 2),
    ]


def measure(arrays: Arrays, seed: int, predicted: Array, spread: Array) -> tuple[float, float]:
    x, trained = arrays["test_x"][seed], arrays["train_x"][seed]
    inside = (trained.min() <= x) & (x <= trained.max())
    error = np.abs(predicted - arrays["test_labels"][seed, :, 0])
    return spearmanr(spread, error)[0], np.median(spread[~inside]) / np.median(spread[inside])


def draw_band(axis: Axes, arrays: Arrays, predicted: Array, spread: Array) -> None:
    x, truth = arrays["test_x"][0], arrays["test_labels"][0, :, 0]
    axis.fill_between(x, predicted - spread, predicted + spread, alpha=0.3)
    axis.plot(x, predicted)
    axis.plot(x, truth, "r:")
    axis.plot(arrays["train_x"][0], arrays["train_labels"][0], "k.", markersize=3)
    margin = np.ptp(truth) / 2
    axis.set_ylim(truth.min() - margin, truth.max() + margin)


def curves(lab: Lab) -> None:
    cases = [
        Curve("x sin x", partial(x_sin_x, outliers=False), [20] * 3, 0.05, 0.03),
        Curve("x sin x, outliers", partial(x_sin_x, outliers=True), [20] * 3, 0.05, 0.03),
        Curve("two sines", two_sines, [50] * 2, 0.1, 0.03),
        Curve("Mauna Loa", partial(mauna_loa, lab), [100] * 5, 0.2, 0.003),
    ]
    figure, axes = new_figure(len(cases), len(METHODS), 2.1)
    table = []
    for number, (curve, row) in enumerate(zip(cases, axes, strict=True)):
        arrays = lab.cached(f"curve-{number}", partial(train, curve))
        runs = [bands(lab, curve, arrays, seed) for seed in range(SEEDS)]
        for axis, band in zip(row, runs[0], strict=True):
            draw_band(axis, arrays, *band)
        row[0].set_ylabel(curve.name)
        figures = [[measure(arrays, seed, *band) for band in run] for seed, run in enumerate(runs)]
        cells = [f"{rank:.2f} / {ratio:.2g}×" for rank, ratio in np.median(figures, 0)]
        table.append([curve.name, *cells])
    for axis, method in zip(axes[0], METHODS, strict=True):
        axis.set_title(method.strip("`"))
    lab.save("curves", figure)
    title = "Figure 8: rank correlation of band and error / band outside over inside the data"
    print_table(title, ["curve", *METHODS], table)
