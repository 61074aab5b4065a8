"""How the cost of scoring and fitting grows with the size of the job, on one core."""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
from library import Array, Build
from sklearn.neighbors import NearestNeighbors
from timing import Contenders, Work, duration, print_header, print_row, run, seconds_per_row

random = np.random.default_rng(0)


def normal(*shape: int) -> Array:
    return random.standard_normal(shape, np.float32)


def show(what: str, times: dict[str, float]) -> None:
    steps = [f"{after / before:.2g}×" for before, after in itertools.pairwise(times.values())]
    print_row([what, ", ".join(times), ", ".join(map(duration, times.values())), ", ".join(steps)])


def cloud(build: Build, centres: int, width: int, batch: int) -> tuple[Work, int]:
    model = build.fit(
        "cloud", centres=normal(centres, width), sigma=width**0.5, activations=normal(100, width)
    )
    return model.scorer(batch, activations=normal(100, width)), 100


def scoring(build: Build) -> None:
    print_header("what grows", "sizes", "time for a row", "each step")
    series = {
        "centres of width 128": {f"{n:,}": (n, 128, 1) for n in (1000, 10_000, 100_000)},
        "width of 10,000 centres": {f"{d:,}": (10_000, d, 1) for d in (16, 160, 1600)},
        "batch, on 100,000 × 128": {f"{b}": (100_000, 128, b) for b in (1, 10, 100)},
    }
    for what, sizes in series.items():
        contenders = {name: cloud(build, *size) for name, size in sizes.items()}
        show(what, seconds_per_row(contenders, 7))

    lines: Contenders = {}
    for name, count in {"10³": 10**3, "10⁵": 10**5, "10⁷": 10**7}.items():
        model = build.fit("line", centres=normal(count, 1), sigma=0.2, outputs=normal(2000, 10))
        lines[name] = (model.scorer(256, normal(8192, 10)), 8192)
    show("scalar centres", seconds_per_row(lines))

    signals = {}
    for name, count in {"10⁴": 10**4, "10⁵": 10**5, "10⁶": 10**6}.items():
        np.save(build.path("signal"), np.sin(np.arange(count) / 50) + normal(count) / 4)
        signals[name] = (
            run(build.command("decompose", build.path("signal.npy"), window=0))[0] / count
        )
    show("samples for `decompose --window 0`", signals)


def fitting(build: Build) -> None:
    labels = random.integers(10, size=50_000)
    means = normal(10, 512) / 6
    activations = np.maximum(means[labels] + normal(len(labels), 512), 0)
    outputs = (activations - activations.mean(0)) @ means.T
    start = time.perf_counter()
    NearestNeighbors(n_neighbors=10, algorithm="brute").fit(activations).kneighbors(activations)
    peer = time.perf_counter() - start

    print_header("fitting 50,000 × 512", "time", "peak memory", "of scikit-learn's search")
    data = {"out": build.path("large.qipf"), "outputs": outputs, "activations": activations}
    ways: dict[str, dict[str, object]] = {
        "no labels": {},
        "labels": {"labels": labels},
        "labels, 8,192 centres": {"labels": labels, "max_centres": 8192},
    }
    for name, flags in ways.items():
        seconds, megabytes = run(build.command("fit", **data, **flags))
        print_row([name, duration(seconds), f"{megabytes:.0f} MB", f"{seconds / peer:.2f}×"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--only", choices=["scoring", "fitting"])
    arguments = parser.parse_args()
    for part in (scoring, fitting):
        if arguments.only in (None, part.__name__):
            part(Build(arguments.build))


if __name__ == "__main__":
    main()
