import shutil

import pytest
from demo import fit_demo


@pytest.fixture(scope="session")
def demo_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("fitted") / "fashion.qipf"
    fit_demo(path)
    return path


@pytest.fixture
def models(demo_model, tmp_path):
    folder = tmp_path / "models"
    folder.mkdir()
    shutil.copy(demo_model, folder)
    return folder
