"""Cases, and the measures taken on them. None of this uses qipf's own arithmetic."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn.metrics import roc_auc_score

Array = NDArray[Any]
Part = dict[str, Array]  # any of outputs, activations and labels

COVERAGE, FLAG_RATE = 0.9, 0.05


@dataclass(frozen=True)
class Case:
    name: str
    reference: Part
    test: Part
    ood: Part

    @property
    def is_regression(self) -> bool:
        return self.reference["labels"].dtype.kind == "f"

    @property
    def wrong(self) -> Array:
        return np.asarray(self.test["outputs"].argmax(1) != self.test["labels"])

    @property
    def queries(self) -> Part:
        """The test rows, then the unfamiliar ones."""
        parts = [self.test, self.ood] if self.ood else [self.test]
        return {name: np.concatenate([part[name] for part in parts]) for name in rows(self.test)}


def case_folders(tops: list[Path]) -> list[Path]:
    return [file.parent for top in tops for file in sorted(top.rglob("reference_labels.npy"))]


def load_case(folder: Path) -> Case:
    def part(prefix: str) -> Part:
        files = sorted(folder.glob(f"{prefix}*.npy"))
        return {file.stem.removeprefix(prefix): np.load(file) for file in files}

    return Case(folder.name, part("reference_"), part("test_"), part("ood_"))


def rows(part: Part) -> Part:
    return {name: array for name, array in part.items() if name != "labels"}


def auroc(positive: Array, scores: Array) -> float:
    return float(roc_auc_score(positive, scores))


def softmax_doubt(logits: Array) -> Array:
    """One less the top probability, summed from the others so that tiny values keep their order."""
    ordered = np.sort(logits.astype(float), 1)
    return np.asarray(np.exp(logsumexp(ordered[:, :-1], 1) - logsumexp(ordered, 1)))


def calibration_error(wrong: Array, probabilities: Array) -> float:
    bins = np.array_split(np.argsort(probabilities, kind="stable"), 10)
    return float(sum(abs(wrong[i].sum() - probabilities[i].sum()) for i in bins) / len(wrong))


def covered(sets: Array, labels: Array) -> Array:
    return np.asarray(sets[np.arange(len(labels)), labels])


def interval_measures(intervals: Array, targets: Array) -> tuple[float, float, float]:
    """Coverage, mean width and Winkler's interval score."""
    low, high = intervals.astype(float).T
    miss = np.maximum(low - targets, 0) + np.maximum(targets - high, 0)
    width = float(np.mean(high - low))
    return float(np.mean(miss == 0)), width, width + 2 / (1 - COVERAGE) * float(miss.mean())
