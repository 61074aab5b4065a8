"""Section 8.3: how well uncertainty follows the error on five regression sets (Table 1)."""

import math
from functools import partial

import numpy as np
from lab import Array, Arrays, Lab, print_table, rows_of, standardised
from perceptrons import Perceptrons
from scipy.stats import spearmanr

SPLITS, UNITS, DROPOUT, COVERAGE = 20, 50, 0.05, 0.9
DEPTHS = (1, 2, 3)
METHODS = ("MC dropout", "paper's recipe", "`reference`", "constant")
# The paper's mean RMSE of MC dropout and of QIPF, at each depth.
PUBLISHED = {
    "yacht": ((0.332, 0.204), (0.294, 0.169), (0.226, 0.167)),
    "boston": ((0.246, 0.234), (0.222, 0.234), (0.223, 0.234)),
    "power_plant": ((0.170, 0.124), (0.151, 0.150), (0.146, 0.144)),
    "concrete": ((0.234, 0.221), (0.218, 0.211), (0.220, 0.204)),
    "energy": ((0.238, 0.268), (0.235, 0.274), (0.263, 0.240)),
}


def train(lab: Lab, name: str, depth: int) -> Arrays:
    """Each split trains on 70% of the rows, holds out 20% for calibration and tests on 10%."""
    table = np.loadtxt(lab.data / f"tables/{name}.csv", delimiter=",")
    tenth = len(table) // 10
    shuffled = [np.random.default_rng(split).permutation(table) for split in range(SPLITS)]
    scaled = np.stack([standardised(rows, rows[3 * tenth :]) for rows in shuffled])
    test, held, training = np.split(scaled, [tenth, 3 * tenth], axis=1)
    networks = Perceptrons(SPLITS, [table.shape[1] - 1, *[UNITS] * depth, 1])
    epochs = math.ceil(1000 * 64 / training.shape[1])  # about a thousand steps
    x, y = training[..., :-1], training[..., -1:]
    networks.learn(x, y, epochs=epochs, batch=64, rate=0.003, dropout=DROPOUT)
    arrays: Arrays = {}
    for part, rows in (("held", held), ("test", test)):
        arrays |= networks.observe(part, rows[..., :-1], rows[..., -1:])
        arrays[f"{part}_dropout"] = networks.dropout_spread(rows[..., :-1], DROPOUT, passes=50)
    return arrays


def unit_range(values: Array) -> Array:
    scaled: Array = (values - values.min()) / (np.ptp(values) or 1)
    return scaled


def conformal(held_errors: Array, held_spread: Array, spread: Array) -> Array:
    """Scales a spread into half-widths that cover the asked share of the held-out errors."""
    rank = math.ceil((len(held_errors) + 1) * COVERAGE)
    half_widths: Array = spread * np.sort(held_errors / held_spread)[rank - 1]
    return half_widths


def interval_score(errors: Array, half_widths: Array) -> float:
    return float(np.mean(half_widths + np.maximum(errors - half_widths, 0) / (1 - COVERAGE)) * 2)


def measure(lab: Lab, arrays: Arrays, split: int) -> list[list[float]]:
    """For each of METHODS: the paper's RMSE, rank correlation, coverage and interval score."""
    rows = partial(rows_of, arrays, copy=split)
    held_errors, errors = (
        np.abs(arrays[f"{part}_outputs"] - arrays[f"{part}_labels"])[split, :, 0]
        for part in ("held", "test")
    )
    lab.fit("--recipe activations --task regression --sigma 1 --modes 10", **rows("held"))
    modes = [lab.score(**rows(part))["mode_std"] for part in ("held", "test")]
    last = slice(-UNITS, None)
    labels = arrays["held_labels"][split]
    lab.fit(f"--task regression --coverage {COVERAGE}", labels=labels, **rows("held", columns=last))
    low, high = lab.score(**rows("test", columns=last))["intervals"][:, 0].T
    varying = [
        conformal(held_errors, arrays["held_dropout"][split], arrays["test_dropout"][split]),
        conformal(held_errors, *modes),
        (high - low) / 2,
    ]
    constant = conformal(held_errors, np.ones_like(held_errors), np.ones_like(errors))

    def row(half_widths: Array, guess: Array, rank: float) -> list[float]:
        return [
            np.sqrt(np.mean((guess - unit_range(errors)) ** 2)),
            rank,
            np.mean(errors <= half_widths),
            interval_score(errors, half_widths) / interval_score(errors, constant),
        ]

    return [
        *(row(widths, unit_range(widths), spearmanr(widths, errors)[0]) for widths in varying),
        row(constant, unit_range(held_errors).mean(), 0),
    ]


def tables(lab: Lab) -> None:
    rmse, others = [], []
    for name, published in PUBLISHED.items():
        runs = []
        for depth, claims in zip(DEPTHS, published, strict=True):
            arrays = lab.cached(f"table-{name}-{depth}", partial(train, lab, name, depth))
            runs.append(np.array([measure(lab, arrays, split) for split in range(SPLITS)]))
            cells = [f"{each.mean():.3f} ± {each.std():.3f}" for each in runs[-1][..., 0].T]
            rmse.append([name, depth, *claims, *cells])
        means = np.mean(runs, (0, 1))[:, 1:]
        others.append([name, *(" / ".join(f"{value:.2f}" for value in each) for each in means)])
    header = ["set", "layers", "published: MC dropout", "published: QIPF", *METHODS]
    print_table("Table 1: RMSE between uncertainty and error, both scaled to [0, 1]", header, rmse)
    title = "Table 1, all depths: rank correlation / coverage / interval score over the constant's"
    print_table(title, ["set", *METHODS], others)
