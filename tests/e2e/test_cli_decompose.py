"""`qipf decompose`."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from programs import column, fit, qipf, score
from scipy.special import logsumexp

SPIKE = 250
SIGNAL = 100 + 5 * np.sin(np.arange(600) / 7) + 30 * (np.arange(600) == SPIKE)


def decompose(folder, signal, *flags):
    np.save(folder / "signal.npy", signal)
    lines = qipf("decompose", folder / "signal.npy", *flags).stdout.splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize("window", [0, 50])
def test_each_sample_is_scored_against_the_earlier_ones(tmp_path, window):
    flags = ["--window", window, "--sigma", 0.7, "--modes", 6]
    first, *results = decompose(tmp_path, SIGNAL, *flags)
    assert first["error_code"] == "no_history" and "dominant_mode" not in first
    scaled = SIGNAL / SIGNAL.std() / 0.7
    distances = [(scaled[:at][-window:] - scaled[at]) ** 2 for at in range(1, len(SIGNAL))]
    wanted = [logsumexp(-squares / 2) - np.log(len(squares)) for squares in distances]
    np.testing.assert_allclose(column(results, "log_density"), wanted, rtol=1e-5, atol=1e-5)

    modes = column(results, "modes")
    dominant = [result.pop("dominant_mode") for result in results]
    assert modes.shape == (599, 6) and dominant == list(modes.argmax(1) + 1)
    fit(tmp_path / "signal.qipf", *flags, signal=SIGNAL)
    assert score(tmp_path / "signal.qipf", signal=SIGNAL) == [first, *results]


def test_novelty_flags_a_spike(tmp_path):
    results = decompose(tmp_path, SIGNAL, "--basis", "novelty", "--flag-rate", 0.004)
    assert list(np.flatnonzero(column(results[1:], "flagged")) + 1) == [SPIKE]


def test_a_dated_column_with_gaps_comes_out_as_csv(tmp_path):
    values = np.where(np.isin(np.arange(600), [0, 300]), np.nan, SIGNAL)
    days = pd.date_range("2020-01-01", periods=600, name="day")
    pd.DataFrame({"flow": 1.5, "pressure": values}, days).to_csv(tmp_path / "log.csv")
    done = qipf("decompose", tmp_path / "log.csv:pressure", "--format", "csv")
    table = pd.read_csv(io.StringIO(done.stdout))
    assert list(np.flatnonzero(table.error_code == "not_finite")) == [0, 300]
    assert "2 of 600 rows could not be scored" in done.stderr

    wanted = decompose(tmp_path, values[~np.isnan(values)])[1:]
    scored = table[table.error.isna()]
    assert list(scored.dominant_mode) == list(column(wanted, "dominant_mode"))
    np.testing.assert_allclose(scored.filter(regex=r"mode_\d"), column(wanted, "modes"), atol=1e-9)


def test_a_constant_signal_has_finite_modes(tmp_path):
    assert np.isfinite(column(decompose(tmp_path, np.ones(50))[1:], "modes")).all()


@pytest.mark.parametrize(
    ("signal", "cause"),
    [(np.ones((50, 2)), "expected one column"), ([1.5], "at least 2")],
)
def test_bad_signals(tmp_path, signal, cause):
    np.save(tmp_path / "signal.npy", signal)
    assert cause in qipf("decompose", tmp_path / "signal.npy", status=1).stderr
