"""What every experiment needs: the data, the qipf program, a cache and a place for figures."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[Any]
Arrays = dict[str, Array]


@dataclass(frozen=True)
class Lab:
    data: Path
    cache: Path
    figures: Path

    @property
    def model(self) -> Path:
        return self.cache / "latest.qipf"

    def qipf(self, *arguments: object, **arrays: Array) -> str:
        """Runs the program, passing each array as a file under the flag of its name."""
        command = ["qipf", *map(str, arguments)]
        with tempfile.TemporaryDirectory() as folder:
            for name, array in arrays.items():
                command += [f"--{name}", f"{folder}/{name}.npy"]
                np.save(command[-1], array)
            done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        return done.stdout

    def fit(self, flags: str, *more: object, **arrays: Array) -> None:
        self.qipf("fit", "-o", self.model, *flags.split(), *more, **arrays)

    def score(self, **arrays: Array) -> Arrays:
        """Each field of the results, from the model fitted last."""
        rows = [json.loads(row) for row in self.qipf("score", self.model, **arrays).splitlines()]
        if failed := [row["error"] for row in rows if "error" in row]:
            sys.exit(f"{len(failed)} rows were not scored: {failed[0]}")
        return {field: np.array([row[field] for row in rows]) for field in rows[0]}

    def cached(self, name: str, make: Callable[[], Arrays]) -> Arrays:
        """Only networks' results are kept: qipf itself runs afresh every time."""
        path = self.cache / f"{name}.npz"
        if not path.exists():
            print(f"training for {name}", file=sys.stderr)
            unfinished = path.with_suffix(".unfinished.npz")
            arrays: dict[str, Any] = make()
            np.savez(unfinished, **arrays)
            unfinished.replace(path)
        return dict(np.load(path))

    def save(self, name: str, figure: Figure) -> None:
        path = self.figures / f"{name}.png"
        figure.savefig(path, dpi=72)
        Image.open(path).quantize(128).save(path, optimize=True)  # a quarter of the size


def new_figure(rows: int, columns: int, height: float = 2.6) -> tuple[Figure, Array]:
    figure = Figure((12, rows * height), layout="constrained")
    return figure, np.asarray(figure.subplots(rows, columns))


def print_table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    print(f"\n## {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def standardised(values: Array, by: Array | None = None) -> Array:
    by = values if by is None else by
    result: Array = (values - by.mean(0)) / by.std(0)
    return result


def rows_of(arrays: Arrays, part: str, copy: int = 0, columns: slice = slice(None)) -> Arrays:
    """One network's outputs and some columns of its hidden layers, as qipf takes them."""
    return {
        "outputs": arrays[f"{part}_outputs"][copy],
        "activations": arrays[f"{part}_hidden"][copy][:, columns],
    }
