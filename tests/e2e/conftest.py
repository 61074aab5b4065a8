import shutil
import subprocess

import numpy as np
import pytest
from programs import ROOT, classifier_rows, fit


def pytest_itemcollected(item):
    # The quick run lacks the third-party clients, so the slow run must take their tests.
    if item.path.is_relative_to(ROOT / "tests/e2e/clients"):
        item.add_marker(pytest.mark.full)


@pytest.fixture(scope="session")
def every_recipe(tmp_path_factory):
    """A folder of models, to be read only. They take 4 outputs and 16 activations."""
    folder = tmp_path_factory.mktemp("recipes")
    outputs, activations, labels = classifier_rows(300, seed=1)
    rows = {"outputs": outputs, "activations": activations}
    random = np.random.default_rng(0)
    np.savez(folder / ".weights.npz", layer=random.normal(size=(50, 20)))
    signal = np.sin(np.arange(300) / 5)
    names = ["--output-tensors", "logits", "--activation-tensors", "early,late"]
    fit(folder / "net.qipf", "--model-version", 3, *names, **rows, labels=labels)
    fit(folder / "unlabelled.qipf", **rows)
    fit(folder / "values.qipf", "--task", "regression", **rows, labels=outputs + activations[:, :4])
    fit(folder / "centres.qipf", "--sigma", 3, centres=activations)
    fit(folder / "weights.qipf", "--checkpoint", folder / ".weights.npz", outputs=outputs)
    fit(folder / "layers.qipf", "--recipe", "activations", **rows)
    fit(folder / "wave.qipf", "--window", 50, signal=signal)
    fit(folder / "endless.qipf", "--window", 0, signal=signal)
    return folder


@pytest.fixture(scope="session")
def slow_model(tmp_path_factory):
    """Sums 20,000 centres for each row of one value, so a short body keeps a worker busy."""
    path = tmp_path_factory.mktemp("slow") / "slow.qipf"
    centres = np.random.default_rng(0).normal(size=(20_000, 1))
    fit(path, "--exact", "--sigma", 1, centres=centres, outputs=centres[:50])
    return path


@pytest.fixture(scope="session")
def tls_flags(tmp_path_factory):
    cert, key = (tmp_path_factory.mktemp("tls") / name for name in ["cert.pem", "key.pem"])
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=qipfd"
    subprocess.run(
        [*command.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    return ["--tls-cert", cert, "--tls-key", key]


@pytest.fixture
def model_folder(every_recipe, slow_model, tmp_path):
    """A folder of the test's own."""
    folder = tmp_path / "models"
    folder.mkdir()
    for path in [
        slow_model,
        *(every_recipe / f"{name}.qipf" for name in ["net", "weights", "wave"]),
    ]:
        shutil.copy(path, folder)
    return folder
