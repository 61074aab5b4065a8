"""The package is installed as a user would install it, then used from outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1]

USE = """
import sys
from pathlib import Path
sys.path.insert(0, "site")
import qipf
assert Path(qipf.__file__).resolve().with_name("py.typed") == Path("site/qipf/py.typed").resolve()
assert Path("site/qipf/py.typed").exists() and "torch" not in sys.modules
print(qipf.Client(sys.argv[1]).score("classifier", [[3, 0, 0, 9]], [[0] * 16]).prediction[0])
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(checkout):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "./python", cwd=checkout)
    (built,) = checkout.glob("qipf-*-py3-none-any.whl")
    return built


def git_url(checkout):
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init"], ["add", "."], [*author, "commit", "--message", "Package"]):
        run("git", *command, cwd=checkout)
    return f"git+{checkout.as_uri()}#subdirectory=python"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_installs_and_scores(source, url, tmp_path):
    checkout = tmp_path / "checkout"
    shutil.copytree(PACKAGE, checkout / "python")
    pip = (sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site")
    run(*pip, source(checkout), cwd=tmp_path)
    shutil.rmtree(checkout)
    assert run(sys.executable, "-I", "-c", USE, url, cwd=tmp_path) == "3\n"
