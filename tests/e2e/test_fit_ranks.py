"""Ranks mean what they say on fresh rows, whatever the reference looks like."""

import numpy as np
import pytest
from programs import classifier_rows, column, fit, inspect, score


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.qipf"


def rows(count, seed, **shape):
    outputs, activations, labels = classifier_rows(count, seed, **shape)
    return {"outputs": outputs, "activations": activations}, labels


def assert_flag_rate(model, fresh, independent_rows):
    """Allows three deviations of the sampling error of the calibration rows and the fresh ones."""
    flagged = column(score(model, **fresh), "flagged")
    margin = 3 * np.sqrt(0.05 * 0.95 * (1 / independent_rows + 1 / len(flagged)))
    assert abs(flagged.mean() - 0.05) < margin


@pytest.mark.parametrize("labelled", [False, True])
def test_fewer_rows_than_columns(model, labelled):
    known, labels = rows(600, 1, width=768, noise=12)
    fit(model, **known, **({"labels": labels} if labelled else {}))
    assert_flag_rate(model, rows(2000, 2, width=768, noise=12)[0], 450)


@pytest.mark.parametrize("second", [np.float32, np.float16])
def test_every_row_present_twice(model, second):
    known, labels = rows(1000, 1)
    doubled = {name: np.concatenate([array, array.astype(second)]) for name, array in known.items()}
    fit(model, **doubled, labels=np.tile(labels, 2))
    assert_flag_rate(model, rows(3000, 2)[0], 750)


@pytest.mark.parametrize("method", ["quantize", "cholesky"])
def test_a_reduced_reference(model, method):
    known, labels = rows(2500, 1)
    summary = fit(model, "--reduce", method, "--max-centres", 300, **known, labels=labels)
    assert 200 <= inspect(model)["centres"] <= 300
    assert "with all centres and" in summary
    assert_flag_rate(model, rows(3000, 2)[0], 1000)


@pytest.mark.full
def test_a_large_reference_is_reduced_unasked(model):
    fit(model, activations=rows(132_000, 1, width=4)[0]["activations"])
    assert 120_000 < inspect(model)["centres"] <= 131_072
    assert_flag_rate(model, {"activations": rows(3000, 2, width=4)[0]["activations"]}, 3600)


@pytest.mark.parametrize("factor", [1e6, 1e-6])
def test_a_fault_of_scale_is_flagged(model, factor):
    known, labels = rows(800, 1)
    fit(model, **known, labels=labels)
    fresh = rows(200, 2)[0]
    fresh["activations"] *= factor
    assert column(score(model, **fresh), "flagged").all()


def test_constant_columns_are_harmless_until_they_move(model):
    def padded(count, seed, value):
        return np.column_stack([rows(count, seed)[0]["activations"], np.full((count, 5), value)])

    fit(model, activations=padded(1000, 1, 3.0))
    assert_flag_rate(model, {"activations": padded(2000, 2, 3.0)}, 750)
    assert column(score(model, activations=padded(100, 3, 30.0)), "flagged").all()


def test_a_block_of_equal_rows_is_not_flagged(model):
    def saturated(count, seed):
        outputs = rows(count, seed)[0]["outputs"]
        outputs[::2] = [30, 0, 0, 0]
        return outputs

    fit(model, outputs=saturated(1500, 1))
    assert not column(score(model, outputs=saturated(400, 2)), "flagged")[::2].any()


@pytest.mark.parametrize(
    ("activations", "cause"),
    [(np.ones((500, 8)), "all the same"), (rows(5, 1)[0]["activations"], "too few different rows")],
)
def test_too_small_a_reference_is_refused(model, activations, cause):
    message = fit(model, status=1, activations=activations)
    assert cause in message and "bring" in message
    assert not model.exists()


def test_too_few_rows_for_the_flag_rate_get_a_warning(model):
    message = fit(model, "--flag-rate", 0.001, **rows(200, 1)[0])
    assert "no row can ever be flagged: bring at least" in message


def test_a_huge_value_in_the_reference_spoils_no_other_row(model):
    activations = rows(1000, 1)[0]["activations"]
    activations[::100, 3] = 1e30
    fit(model, activations=activations)
    fresh = rows(2000, 2)[0]["activations"]
    assert np.isfinite(column(score(model, activations=fresh), "modes")).all()
    assert column(score(model, activations=fresh[:100] * 100), "flagged").mean() > 0.9


def test_the_same_inputs_give_the_same_bytes(model, tmp_path):
    known, labels = rows(500, 1)
    for path in (model, tmp_path / "again.qipf"):
        fit(path, **known, labels=labels)
    assert model.read_bytes() == (tmp_path / "again.qipf").read_bytes()
