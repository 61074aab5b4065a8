"""A file of each released format version opens, and gives the results it gave when it was made."""

import json
import shutil
import zlib

import numpy as np
import pytest
from programs import ROOT, classifier_rows, fit, inspect, qipf, score
from safetensors import safe_open
from safetensors.numpy import load_file, save

FORMAT_2 = ROOT / "tests" / "fixtures" / "format-2.qipf"
FORMAT_3 = FORMAT_2.with_name("format-3.qipf")
ROWS = json.loads(FORMAT_2.with_suffix(".json").read_text())["rows"]
PER_FEATURE = ["linear_weights", "linear_lows", "linear_highs"]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_old_file_scores_as_it_did(version, tmp_path):
    fixture = ROOT / "tests" / "fixtures" / f"format-{version}.qipf"
    then = json.loads(fixture.with_suffix(".json").read_text())
    model = shutil.copy(fixture, tmp_path / "old.qipf")
    assert then["model"].items() <= inspect(model).items()
    for result, old in zip(score(model, **then["rows"]), then["results"], strict=True):
        for field, value in old.items():
            assert result[field] == pytest.approx(value, rel=1e-4, abs=1e-4), field


class Stored:
    """The parts of a fixture, to change and write as another release would."""

    def __init__(self, folder, fixture=FORMAT_2):
        self.path = folder / "edited.qipf"
        self.arrays = load_file(fixture)
        with safe_open(fixture, "numpy") as file:
            self.metadata = file.metadata()
        self.settings = json.loads(self.metadata["settings"])

    def write(self, **metadata):
        metadata |= {"checksum": "00000000", "settings": json.dumps(self.settings)}
        content = save(self.arrays, self.metadata | metadata)
        checksum = f'"checksum":"{zlib.crc32(content):08x}'.encode()
        self.path.write_bytes(content.replace(b'"checksum":"00000000', checksum))
        return self.path

    def add_feature(self, name, weight):
        self.settings["features"].insert(0, name)
        for array in PER_FEATURE:
            self.arrays[array] = np.insert(self.arrays[array], 0, weight)


@pytest.fixture
def stored(tmp_path):
    return Stored(tmp_path)


def test_a_file_names_the_oldest_release_that_reads_it(stored):
    assert (stored.metadata["format_version"], stored.metadata["needs_release"]) == ("2", "0.2.0")


def test_only_a_grouped_model_needs_the_release_that_brought_groups(tmp_path):
    assert Stored(tmp_path, FORMAT_3).metadata["needs_release"] == "0.3.0"
    fit(tmp_path / "small.qipf", activations=classifier_rows(300, 1)[1])
    assert Stored(tmp_path, tmp_path / "small.qipf").metadata["needs_release"] == "0.2.0"


@pytest.mark.parametrize(
    "change",
    [
        lambda stored: stored.arrays.update(leaf_ends=stored.arrays["leaf_ends"] + 1),
        lambda stored: stored.arrays.update(leaf_ends=stored.arrays["leaf_ends"][::-1].copy()),
        lambda stored: stored.arrays.update(branch_ends=np.array([1e9])),
        lambda stored: stored.arrays.update(centres=stored.arrays["centres"].astype(float)),
        lambda stored: stored.arrays.pop("leaf_ends"),
        lambda stored: stored.settings.update(open_leaves=0),
    ],
)
def test_groups_that_disagree_with_their_centres_are_refused(tmp_path, change):
    stored = Stored(tmp_path, FORMAT_3)
    change(stored)
    assert "centres disagree" in qipf("inspect", stored.write(), status=1).stderr


def test_a_missing_key_takes_its_default(stored):
    stored.settings |= {"flag_rate": 0.3, "damping": 0.7}
    assert inspect(stored.write())["flag_rate"] == 0.3
    for key in ["flag_rate", "damping", "class_names", "exact", "model_version"]:
        del stored.settings[key]
    defaults = {"flag_rate": 0.05, "damping": 0.05, "class_names": [], "exact": False}
    assert defaults.items() <= inspect(stored.write()).items()
    del stored.settings["recipe"]  # which has no default
    assert "'recipe' is missing" in qipf("inspect", stored.write(), status=1).stderr


def test_features_go_by_name_and_not_by_place(stored):
    wanted = [result["error_probability"] for result in score(stored.write(), **ROWS)]
    assert np.count_nonzero(stored.arrays["linear_weights"]) > 5
    stored.settings["features"].reverse()
    for array in PER_FEATURE:
        stored.arrays[array] = stored.arrays[array][::-1].copy()
    stored.add_feature("unused_novelty", 0)
    found = [result["error_probability"] for result in score(stored.write(), **ROWS)]
    assert found == pytest.approx(wanted)


NEWER = {
    "tilt": lambda stored: stored.settings.update(tilt=0.5),
    "median": lambda stored: stored.settings.update(statistic="median"),
    "tilts": lambda stored: stored.arrays.update(tilts=np.ones(3)),
    "slant": lambda stored: stored.add_feature("slant", 0.5),
    "mode_9": lambda stored: stored.add_feature("mode_9", 0.5),
    "99": lambda stored: stored.metadata.update(format_version="99"),
}


@pytest.mark.parametrize("name", NEWER)
def test_what_this_release_does_not_know_is_refused_with_the_release_to_get(stored, name):
    NEWER[name](stored)
    said = qipf("inspect", stored.write(needs_release="17.3.0"), status=1).stderr
    assert f"'{name}'" in said and "upgrade to 17.3.0 or later" in said
