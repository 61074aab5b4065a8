"""Fits with the built `qipf` and scores through the built `qipfd`, as a user would."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import qipf
from quality_cases import Array, Part

BUILD = Path(os.environ.get("QIPF_BUILD", Path(__file__).resolve().parents[1] / "build")).resolve()
FIELDS = ("uncertainty", "flagged", "novelty", "error_probability", "prediction_set", "intervals")
BATCH = 500


def fit(model: Path, reference: Part, flags: tuple[object, ...]) -> None:
    command = [str(BUILD / "cli/qipf"), "fit", "-o", str(model), *map(str, flags)]
    for name, array in reference.items():
        command += [f"--{name}", str(model.with_name(f"{name}.npy"))]
        np.save(command[-1], array)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")


def score_when_ready(client: qipf.Client, batch: Part) -> qipf.Scores:
    limit = time.monotonic() + 60
    while True:
        try:
            return client.score("case", batch["outputs"], batch.get("activations"))
        except qipf.Unavailable:
            if time.monotonic() > limit:
                raise
            time.sleep(0.05)


def score(models: Path, queries: Part) -> list[qipf.Scores]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [str(BUILD / "server/qipfd"), "--models", str(models), "--listen", address]
    batches = (
        {name: array[first : first + BATCH] for name, array in queries.items()}
        for first in range(0, len(queries["outputs"]), BATCH)
    )
    with (
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as daemon,
        qipf.Client(address, deadline=60) as client,
    ):
        try:
            return [score_when_ready(client, batch) for batch in batches]
        finally:
            daemon.terminate()


def fit_and_score(reference: Part, queries: Part, *flags: object) -> dict[str, Array]:
    """Each of FIELDS that the model gives, for all the queries."""
    with tempfile.TemporaryDirectory() as folder:
        fit(Path(folder, "case.qipf"), reference, flags)
        replies = score(Path(folder), queries)
    if failures := [error for reply in replies for error in reply.error if error]:
        sys.exit(f"{len(failures)} rows were not scored: {failures[0]}")
    return {
        field: np.concatenate([getattr(reply, field) for reply in replies])
        for field in FIELDS
        if getattr(replies[0], field) is not None
    }
