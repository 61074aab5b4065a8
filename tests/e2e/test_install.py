"""What `meson install` leaves behind works with the checkout gone."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from programs import ROOT

# It builds the whole project again.
pytestmark = pytest.mark.full

DEMO = ROOT / "examples" / "demo"
PROGRAM = r"""#include <qipf.h>
#include <stdio.h>
int main(int argc, char **argv) {
    qipf_model *model;
    double x[2] = {0.5, -0.25};
    qipf_rows rows = {.outputs = {x, 1, 2, QIPF_F64}};
    if (argc != 2 || qipf_model_load(argv[1], &model, NULL)) return 1;
    qipf_result *result = qipf_results_new(model, 1);
    return qipf_score(model, &rows, 0, NULL, result, NULL) || !printf("%g", result->log_density);
}
"""


def run(*command, **variables):
    done = subprocess.run(
        command, env={**os.environ, **variables}, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    source, prefix = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("prefix")
    for build_file in ROOT.glob("*/meson.build"):
        shutil.copytree(build_file.parent, source / build_file.parent.name)
    for file in ROOT.glob("meson*"):
        shutil.copy(file, source)
    # With the flags and the depth of build-test/plain, so that ccache has every object already.
    build = source / "build-test" / "plain"
    options = [f"--prefix={prefix}", "--libdir=lib", f"-Dwerror={os.environ.get('CI', 'false')}"]
    run("meson", "setup", build, source, *options)
    run("meson", "install", "-C", build)
    shutil.rmtree(source)
    return prefix


def test_a_ten_line_program_links_through_pkg_config(prefix, tmp_path):
    centres = np.array([[0.0, 0], [1, 0], [0, 2]])
    np.save(tmp_path / "centres.npy", centres)
    model, program = tmp_path / "m.qipf", tmp_path / "program"
    run(prefix / "bin/qipf", "fit", "-o", model, "--centres", tmp_path / "centres.npy", "--sigma=1")
    program.with_suffix(".c").write_text(PROGRAM)

    flags = run(
        "pkg-config", "--cflags", "--libs", "qipf", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
    )
    run("cc", "-Wall", "-Werror", "-o", program, program.with_suffix(".c"), *flags.split())

    expected = np.log(np.exp(-((centres - [0.5, -0.25]) ** 2).sum(1) / 2).mean())
    printed = run(program, model, LD_LIBRARY_PATH=prefix / "lib")
    assert float(printed) == pytest.approx(expected, abs=1e-4)


def test_a_program_fits_through_the_installed_library(prefix, tmp_path):
    samples = np.random.default_rng(0).normal(size=500)
    samples.tofile(tmp_path / "samples")
    np.save(tmp_path / "samples.npy", samples)
    program, model, wanted = (tmp_path / name for name in ["program", "c.qipf", "cli.qipf"])
    flags = run(
        "pkg-config", "--cflags", "--libs", "qipf-fit", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
    )
    source = ROOT / "tests/fixtures/fit_program.c"
    run("cc", "-Wall", "-Werror", "-o", program, source, *flags.split())
    printed = run(program, model, tmp_path / "samples", LD_LIBRARY_PATH=prefix / "lib")

    said = dict(line.split(": ", 1) for line in printed.splitlines())
    assert said["bad key"] == "2 there is no setting 'windo'"
    assert said["bad value"] == "2 `flag_rate` takes a number between 0 and 1, not '5'"
    assert said["misplaced"] == "2 `max_centres` does not apply to the recipe 'signal'"
    assert said["cancel"] == "6 the fit was cancelled"
    assert printed.split("cancel: ")[0].count("progress: ") == 3
    assert "progress: calibrating: 1\n" in printed and "unchecked" in said["warning"]
    assert "--" not in printed

    signal = ["--signal", tmp_path / "samples.npy", "--basis=modes"]
    run(prefix / "bin/qipf", "fit", "-o", wanted, *signal, "--window=40", "--silverman=2,5")
    assert model.read_bytes() == wanted.read_bytes()

    settings = {setting["key"]: setting for setting in json.loads(said["settings"])}
    assert settings["flag_rate"]["default"] == 0.05 and "default" not in settings["sigma"]
    assert settings["query"]["choices"] == ["top", "mean", "each"]
    usage = run(prefix / "bin/qipf", "fit", "--help").split("The network:")[1]
    keys = {flag.replace("-", "_") for flag in re.findall(r"^  --([a-z-]+)", usage, re.MULTILINE)}
    assert keys | {"class_names"} == settings.keys()


def test_only_fitting_needs_lapack_and_its_library_exports_only_its_own(prefix):
    for file in ["lib/libqipf.so", "bin/qipfd"]:
        assert not re.search("lapack|blas", run("ldd", prefix / file))
    exported = run("nm", "-Dj", "--defined-only", prefix / "lib/libqipf-fit.so").split()
    assert "qipf_fit" in exported and all(name.startswith("qipf_fit") for name in exported)
