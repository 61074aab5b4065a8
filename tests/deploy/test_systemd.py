import subprocess

from programs import QIPFD, ROOT

UNIT = ROOT / "deploy/systemd/qipfd.service"


def analyse(*arguments):
    return subprocess.run(
        ["systemd-analyze", *arguments], capture_output=True, text=True, check=False
    )


def test_the_unit_is_valid(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/usr/local/bin/qipfd", str(QIPFD)))
    done = analyse("verify", unit)
    assert done.returncode == 0, done.stderr
    # An unknown setting draws only a warning.
    assert UNIT.name not in done.stderr


def test_the_unit_is_hardened():
    done = analyse("security", "--offline=true", "--threshold=15", UNIT)
    assert done.returncode == 0, done.stdout + done.stderr
