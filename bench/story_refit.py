"""story_refit.py CASES: a refit from labels on the flagged rows and a 2% audit stays calibrated.

Half of a case's rows pass through a real qipfd, and those that it chooses for review get their true
labels. The refitted model then scores the other half. The test rows are traffic like the reference,
and a mild shift is traffic that has moved.
"""

import json
import sys
from pathlib import Path

import numpy as np
from quality_cases import Case, Part, load_case, rows
from quality_programs import BUILD, fitted, run_qipf, score_rows
from story_new_class import call, recording

RUNS, AUDIT_RATE, LARGEST_GAP = 10, 0.02, 0.015


def review(model: Path, traffic: Part) -> None:
    log = model.with_name("log")
    body = {name: array.tolist() for name, array in rows(traffic).items()}
    with recording(model, "--audit-rate", str(AUDIT_RATE), "--results-log", log) as url:
        call(f"{url}/score", {**body, "id": "traffic"})
    chosen = [json.loads(line)["row"] for line in log.read_text().splitlines()]
    labels = [{"id": "traffic", "row": row, "label": int(traffic["labels"][row])} for row in chosen]
    with recording(model) as url:
        call(f"{url}/labels", {"labels": labels})


def run(case: Case, part: Part, seed: int) -> list[float]:
    """The later rows' error rate, both models' mean error_probability, and the new flag rate."""
    order = np.random.default_rng(seed // 2).permutation(len(part["labels"]))
    halves = [
        {name: array[half] for name, array in part.items()} for half in np.array_split(order, 2)
    ]
    traffic, later = halves[seed % 2], halves[1 - seed % 2]
    with fitted(case.reference) as model:
        before = score_rows(model, rows(later))
        review(model, traffic)
        refit = ["refit", model, "--recorded", model.with_name("record"), "--force"]
        printed = run_qipf(BUILD, refit, case.reference, model.parent)
        after = score_rows(model, rows(later))
    return [
        np.mean(later["outputs"].argmax(1) != later["labels"]),
        before["error_probability"].mean(),
        after["error_probability"].mean(),
        after["flagged"].mean(),
        "  worse" not in printed,
    ]


def tell(case: Case, name: str, part: Part) -> bool:
    found = np.array([run(case, part, seed) for seed in range(RUNS)])
    truth, before, after, flagged, taken = found.mean(0)
    met = abs(after - truth) <= LARGEST_GAP
    print(
        f"| {case.name}, {name} | {truth:.3f} | {before:.3f} | {after:.3f} "
        f"| {np.abs(found[:, 2] - found[:, 0]).max():.3f} | {flagged:.1%} | {taken:.0%} "
        f"| {'met' if met else 'MISSED'} |",
        flush=True,
    )
    return bool(met)


def main(cases: Path) -> int:
    print(
        "| traffic | error rate | old error_probability | refitted | largest gap in a run "
        "| flagged | no worse | target |\n" + "|---" * 8 + "|"
    )
    met = []
    for name, shift in [("clinc_minilm", "typos_mild"), ("fashion_cnn_shift", "noise_mild")]:
        case = load_case(cases / name)
        met += [tell(case, "test rows", case.test), tell(case, shift, case.shifts[shift])]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
