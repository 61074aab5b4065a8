"""Reruns the experiments of Singh and Principe (arXiv 2001.11495) through the qipf program.

Prints the tables behind docs/paper.md, and draws the figures. examples/paper/README.md says what
belongs in DATA.
"""

import argparse
import shutil
from pathlib import Path

import torch
from curves import curves
from digits import rotated_digit
from lab import Lab
from signals import dominance, sine_modes
from tables import PUBLISHED, tables
from transfer import transfer

# Each experiment, and the files that it reads from DATA.
EXPERIMENTS = {
    "figure4": (sine_modes, []),
    "figure5": (dominance, []),
    "figure8": (curves, ["tables/mauna_loa_co2.csv"]),
    "figure9": (rotated_digit, ["images/mnist_test.npz"]),
    "figure12": (transfer, ["images/kmnist_test.npz"]),
    "table1": (tables, [f"tables/{name}.csv" for name in PUBLISHED]),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="examples/paper/run", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA", help="holds tables/ and images/")
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--figures", type=Path, default="build-paper", help="default: %(default)s")
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path.home() / ".cache/qipf-paper",
        help="trained networks; delete it to train again (default: %(default)s)",
    )
    options = parser.parse_args()
    if shutil.which("qipf") is None:
        parser.error("qipf is neither built nor on PATH")
    needed = [options.data / file for name in options.only for file in EXPERIMENTS[name][1]]
    if missing := [str(file) for file in needed if not file.exists()]:
        parser.error(f"missing {', '.join(missing)}; see examples/paper/README.md")
    for folder in (options.cache, options.figures):
        folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)  # so that its times compare with qipf's
    for name in options.only:
        EXPERIMENTS[name][0](Lab(options.data, options.cache, options.figures))


if __name__ == "__main__":
    main()
