"""Runs the built `qipf` as a user would. QIPF_BUILD names the build directory."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("QIPF_BUILD", ROOT / "build")).resolve()
# Where only the daemon is under test, a faster build may fit its models.
QIPF = Path(os.environ.get("QIPF_CLI_BUILD", BUILD)).resolve() / "cli" / "qipf"
QIPFD = BUILD / "server" / "qipfd"


def qipf(*arguments, status=0, env=None):
    done = subprocess.run(
        [QIPF, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env={**os.environ, **(env or {})},
        check=False,
    )
    assert done.returncode == status, done.stderr
    return done


def array_flags(stem, arrays):
    """Saves each array beside `stem` and returns the flags that name the files."""
    flags = []
    for name, array in arrays.items():
        path = f"{stem}.{name}.npy"
        np.save(path, np.asarray(array))
        flags += [f"--{name.replace('_', '-')}", path]
    return flags


def fit(model, *flags, status=0, env=None, **arrays):
    """`fit(path, "--modes", 4, outputs=x, labels=y)` returns what the fit printed."""
    files = array_flags(model.with_name(f".{model.name}"), arrays)
    done = qipf("fit", "-o", model, *flags, *files, status=status, env=env)
    return done.stdout + done.stderr


def score(model, *flags, env=None, **arrays):
    files = array_flags(model.with_name(f".{model.name}.scored"), arrays)
    lines = qipf("score", model, *flags, *files, env=env).stdout.splitlines()
    return [json.loads(line) for line in lines]


def inspect(model):
    return json.loads(qipf("inspect", model, "--json").stdout)


def column(results, field):
    return np.array([result[field] for result in results])


def classifier_rows(count, seed, classes=4, width=16, noise=1.6):
    """Outputs, activations and labels of one fixed linear classifier that makes some errors."""
    means = np.random.default_rng(0).normal(size=(classes, width))
    random = np.random.default_rng([1, seed])
    labels = random.integers(classes, size=count)
    activations = means[labels] + noise * random.normal(size=(count, width))
    outputs = (activations @ means.T - (means**2).sum(1) / 2) / noise**2
    return outputs.astype(np.float32), activations.astype(np.float32), labels
