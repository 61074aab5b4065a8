"""The installed wheel, as scripts/wheel makes it."""

import os
import re
import signal
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import programs
import pytest
import qipf

WHEEL = distribution("qipf")
SITE = Path(WHEEL.locate_file(""))
BIN = Path(sys.executable).parent
# What the manylinux standard lets a wheel expect of any Linux.
EVERYWHERE = {"libc", "libm", "libz", "libgcc_s", "libpthread", "libdl", "librt", "libresolv"}


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_the_suite_imports_the_wheel_and_not_the_source():
    assert Path(qipf.__file__).parent == SITE / "qipf"


def test_every_source_file_is_packaged():
    source = programs.ROOT / "python/src"
    wanted = [path for path in source.rglob("*.*") if path.suffix in (".py", ".pyi", ".typed")]
    assert len(wanted) > 5
    assert [path for path in wanted if not (SITE / path.relative_to(source)).exists()] == []


@pytest.mark.parametrize(
    "pattern",
    ["qipf/_native*.so", "qipf.scripts/qipf", "qipf.scripts/qipfd", ".qipf*/libqipf-fit.so"],
)
def test_needs_no_system_package(pattern):
    (binary,) = SITE.glob(pattern)
    needed = re.findall(r"(\S+)\.so\S* => (\S+)", output("ldd", binary))
    outside = {name for name, path in needed if not path.startswith(str(SITE))}
    assert "libc" in outside and outside <= EVERYWHERE


def test_each_bundled_library_has_its_licence():
    (folder,) = SITE.glob("qipf-*.dist-info/licenses/bundled")
    rows = [line.split() for line in (folder / "README").read_text().splitlines()[1:]]
    assert {row[0] for row in rows} == set(os.listdir(SITE / "qipf.libs"))
    assert all("copyright" in (folder / row[1]).read_text().lower() for row in rows)


@pytest.mark.parametrize("name", ["qipf", "qipfd"])
def test_programs_start_through_a_link(name, tmp_path):
    (tmp_path / "other").symlink_to(BIN / name)
    assert output(tmp_path / "other", "--version").split()[:2] == [name, WHEEL.version]


def test_programs_start_when_the_package_is_not_in_the_default_folder():
    found = output(sys.executable, "-S", BIN / "qipf", "--version", env={"PYTHONPATH": str(SITE)})
    assert WHEEL.version in found


def test_a_closed_pipe_ends_the_program_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        done = subprocess.run([BIN / "qipf", "--help"], stdout=pipe, check=False)
    assert done.returncode == -signal.SIGPIPE
