"""The steps of docs/guide.md: serve a model, capture its reference, fit, score live traffic."""

import argparse
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import urllib3
from expose import expose_penultimate
from network import Array, read_images, train


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def answers(url: str) -> bool:
    try:
        return bool(urllib3.request("GET", url, retries=False, timeout=5).status == 200)
    except urllib3.exceptions.HTTPError:
        return False


@contextlib.contextmanager
def serving(command: list[str], port: int, work: Path, **variables: object) -> Iterator[None]:
    log = work / f"{command[0]}.log"
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    with (
        log.open("w") as file,
        subprocess.Popen(command, env=environment, cwd=work, stdout=file, stderr=file) as process,
    ):
        try:
            limit = time.monotonic() + 180
            while not answers(f"http://127.0.0.1:{port}/v2/models/fashion/ready"):
                if process.poll() is not None or time.monotonic() > limit:
                    sys.exit(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.2)
            yield
        finally:
            process.terminate()


def predict(port: int, images: Array) -> dict[str, Array]:
    """Calls MLServer as any of its clients would."""
    tensors: dict[str, list[Array]] = {}
    for batch in np.array_split(images, max(1, len(images) // 50)):
        data = {"datatype": "FP32", "shape": batch.shape, "data": batch.ravel().tolist()}
        url = f"http://127.0.0.1:{port}/v2/models/fashion/infer"
        reply = urllib3.request("POST", url, json={"inputs": [{"name": "images", **data}]})
        if reply.status != 200:
            sys.exit(f"MLServer answered {reply.status}: {reply.data!r}")
        for tensor in reply.json()["outputs"]:
            array = np.reshape(tensor["data"], tensor["shape"])
            tensors.setdefault(tensor["name"], []).append(array)
    return {name: np.concatenate(arrays) for name, arrays in tensors.items()}


def fit(work: Path, reference: dict[str, Array], labels: Array) -> None:
    np.savez(work / "reference.npz", **reference, labels=labels)  # type: ignore[arg-type]
    (work / "models").mkdir()
    command = (
        "qipf fit -o models/fashion.qipf --outputs reference.npz:logits"
        " --activations reference.npz:embedding --labels reference.npz:labels"
        " --output-tensors logits --activation-tensors embedding"
    )
    print(f"$ {command}", flush=True)
    subprocess.run(command.split(), cwd=work, check=True)


def live_traffic(port: int, images: Array, labels: Array) -> dict[str, float]:
    """Prints how each kind of image fares, and returns the shares flagged."""
    noise = np.random.default_rng(0).normal(0, 0.4, images.shape)
    kinds = {
        "clean": images,
        "noisy": np.clip(images + noise, 0, 1),
        "inverted": 1 - images,
        "on its side": np.rot90(images.reshape(-1, 28, 28), axes=(1, 2)).reshape(-1, 784),
    }
    shares = {}
    print("\n| images | accuracy | flagged |\n| --- | --- | --- |")
    for kind, batch in kinds.items():
        reply = predict(port, batch)
        shares[kind] = float(reply["flagged"].mean())
        accuracy = np.mean(reply["logits"].argmax(1) == labels)
        print(f"| {kind} | {accuracy:.1%} | {shares[kind]:.1%} |", flush=True)
    return shares


def walk(data: Path, work: Path) -> None:
    print("1. Training a classifier, and exposing its penultimate layer", flush=True)
    model = train(*read_images(data, "train"))
    expose_penultimate(model)
    onnx.save(model, work / "fashion.onnx")

    images, labels = read_images(data, "t10k")
    http, grpc, metrics, sidecar = free_ports(4)
    with serving(
        ["mlserver", "start", str(Path(__file__).resolve().parent)],
        http,
        work,
        MLSERVER_HOST="127.0.0.1",
        MLSERVER_HTTP_PORT=http,
        MLSERVER_GRPC_PORT=grpc,
        MLSERVER_METRICS_PORT=metrics,
        MLSERVER_PARALLEL_WORKERS=0,
        ONNX_FILE=work / "fashion.onnx",
        QIPF_URL=f"http://127.0.0.1:{sidecar}",
    ):
        print("2. Capturing the reference through MLServer, with no sidecar yet", flush=True)
        reference = predict(http, images[:5000])
        print("3. Fitting", flush=True)
        fit(work, reference, labels[:5000])
        print("4. Starting qipfd, and sending live traffic to MLServer", flush=True)
        daemon = ["qipfd", "--models", "models", "--listen", f"127.0.0.1:{sidecar}"]
        with serving(daemon, sidecar, work):
            shares = live_traffic(http, images[5000:6000], labels[5000:6000])
        print(f"\n5. With qipfd stopped, MLServer still returns {list(predict(http, images[:1]))}")
    if 3 * shares.pop("clean") > min(shares.values()):
        sys.exit("corrupted images were not flagged three times as often as clean ones")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default="/usr/share/datasets/fashion-mnist",
        help="the folder with Fashion-MNIST's four .gz files (default: %(default)s)",
    )
    data = parser.parse_args().data
    if not data.is_dir():
        parser.error(f"{data} is missing: install dataset-fashion-mnist, or pass --data")
    with tempfile.TemporaryDirectory() as work:
        walk(data, Path(work))


if __name__ == "__main__":
    main()
