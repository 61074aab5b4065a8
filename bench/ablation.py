"""What the field, its ground state and the higher modes each add to finding wrong predictions.

    python bench/ablation.py BUILD CASES [CASES …]

`qipf fit` supplies the transform, the centres and the width. Each group of features is then worked
out for the test rows, and judged there by a five-fold logistic regression.
"""

import argparse
from pathlib import Path

import numpy as np
from library import Array, Build
from numpy_model import NumpyModel, raw_modes
from quality_cases import Case, auroc, case_folders, load_case
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import print_header, print_row

GROUND_STATE = ["log-odds", "logits", "field", "ground state"]
TRIALS = {
    "log-odds alone": GROUND_STATE[:1],
    "+ the other logits": GROUND_STATE[:2],
    "+ the field, own class against the others": GROUND_STATE[:3],
    "+ their ground states": GROUND_STATE,
    "those + modes 1 to 8": [*GROUND_STATE, "modes"],
    "those + modes per class": [*GROUND_STATE, "class modes"],
    "those + two more widths": [*GROUND_STATE, "widths"],
    "those + two more widths and all their modes": [*GROUND_STATE, "widths", "every mode"],
}


def field_features(
    model: NumpyModel, points: Array, predictions: Array, widen: float
) -> dict[str, Array]:
    """In double precision, where the sums of a far class do not underflow."""
    centres, points = model.arrays["centres"] / model.sigma / widen, points / widen
    squares = (points**2).sum(1)[:, None] + (centres**2).sum(1) - 2 * points @ centres.T
    own = model.labels == predictions[:, None]
    log_p, curvature, modes = [], [], []
    for part in (own, ~own, own | ~own):
        exponents = np.where(part, model.log_masses - squares / 2, -np.inf)
        log_p.append(logsumexp(exponents, 1))
        weights = np.exp(exponents - log_p[-1][:, None])
        slope = ((weights @ centres - points) ** 2).sum(1) / 4
        curvature.append(((weights * squares).sum(1) - points.shape[1]) / 2 - slope)
        density = np.exp(log_p[-1] - log_p[-1].max())
        modes.append(raw_modes(density, curvature[-1], slope, 8, 0.05)[:, 1:])
    return {
        "field": np.arcsinh([log_p[2], log_p[0] - log_p[1]]).T,
        "ground state": np.arcsinh(curvature).T,
        "modes": np.arcsinh(modes[2]),
        "class modes": np.arcsinh(np.hstack(modes[:2])),
    }


def features(build: Build, case: Case) -> dict[str, Array]:
    fitted = build.fit("case", **case.reference)
    model = NumpyModel(fitted.path)
    outputs, activations = case.test["outputs"].astype(float), case.test.get("activations")
    points = model.points(outputs if activations is None else activations.astype(float))
    narrow, usual, wide = (field_features(model, points, outputs.argmax(1), w) for w in (0.5, 1, 2))
    served = fitted.score(outputs, activations)["log_density"]
    # These features sum every centre, and qipf only those that its search finds.
    assert np.quantile(np.abs(np.sinh(usual["field"][:, 0]) - served), 0.95) < 0.1

    ordered = np.sort(outputs, 1)
    log_odds = ordered[:, -1] - logsumexp(ordered[:, :-1], 1)
    centred = ordered - ordered.mean(1, keepdims=True)
    sharpness = centred[:, -1] / np.linalg.norm(centred, axis=1)
    return usual | {
        "log-odds": log_odds[:, None],
        "logits": np.column_stack([np.arcsinh(log_odds), np.diff(ordered[:, -2:]), sharpness]),
        "widths": np.hstack([at[name] for at in (narrow, wide) for name in GROUND_STATE[2:]]),
        "every mode": np.hstack(
            [at[name] for at in (narrow, usual, wide) for name in ("modes", "class modes")]
        ),
    }


def error_auroc(case: Case, columns: list[Array]) -> float:
    regression = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
    scores = cross_val_predict(regression, np.hstack(columns), case.wrong, method="predict_proba")
    return auroc(case.wrong, scores[:, 1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("build", type=Path)
    parser.add_argument("cases", type=Path, nargs="+", help="a folder of cases, or one case")
    arguments = parser.parse_args()
    loaded = map(load_case, case_folders(arguments.cases))
    cases = [case for case in loaded if not case.is_regression]
    groups = [features(Build(arguments.build), case) for case in cases]
    print_header("error AUROC with", *(f"`{case.name}`" for case in cases))
    for trial, names in TRIALS.items():
        areas = [
            error_auroc(case, [found[name] for name in names])
            for case, found in zip(cases, groups, strict=True)
        ]
        print_row([trial, *(f"{area:.3f}" for area in areas)])


if __name__ == "__main__":
    main()
