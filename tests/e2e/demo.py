"""The demo's model and traffic."""

import subprocess
import sys

from programs import ROOT, qipf

DEMO = ROOT / "examples" / "demo"


def demo_fit_arguments(model):
    arrays = ["outputs", "activations", "labels"]
    flags = [f"--{name}={DEMO}/reference_{name}.npy" for name in arrays]
    return ["fit", "-o", model, f"--classes={DEMO}/classes.txt", *flags]


def fit_demo(model):
    qipf(*demo_fit_arguments(model))


def start_traffic(url, **options):
    flags = [f"--{name}={value}" for name, value in options.items()]
    return subprocess.Popen([sys.executable, DEMO / "traffic.py", "--url", url, *flags])
