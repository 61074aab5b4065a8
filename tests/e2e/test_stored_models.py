"""A file of each released format version opens, and gives the results it gave when it was made."""

import json
import shutil

import pytest
from programs import ROOT, inspect, score


@pytest.mark.parametrize("version", [1])
def test_an_old_file_scores_as_it_did(version, tmp_path):
    fixture = ROOT / "tests" / "fixtures" / f"format-{version}.qipf"
    then = json.loads(fixture.with_suffix(".json").read_text())
    model = shutil.copy(fixture, tmp_path / "old.qipf")
    assert then["model"].items() <= inspect(model).items()
    for result, old in zip(score(model, **then["rows"]), then["results"], strict=True):
        for field, value in old.items():
            assert result[field] == pytest.approx(value, rel=1e-4, abs=1e-4), field
