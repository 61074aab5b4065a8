"""Rows a second over gRPC beside binary HTTP: one qipfd on one core, and h2load on another.

No figure is printed unless both give the native route's scores, and every reply under load is as
long as the one that was checked. A gRPC error is a 200 too, but has no body.
"""

import argparse
import functools
import json
import re
import struct
import subprocess
import sys
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from http_load import CLIENT_CORE, ROUND_SECONDS, Figures, Server, alternate, pinned, serving
from library import Array, Build
from timing import duration, print_header, print_row

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "e2e"))
from protobuf_wire import field, infer_input, values_of  # noqa: E402

MODEL = "fashion"
JSON_LENGTH = "Inference-Header-Content-Length"
GRPC_HEADERS = ["-H", "content-type: application/grpc", "-H", "te: trailers"]
TARGET = 0.7


@dataclass
class Request:
    """One that h2load can repeat, with the outputs of its reply by name."""

    arguments: list[str]
    reply_size: int
    outputs: dict[str, bytes]


def over_http(server: Server, rows: dict[str, Array], path: Path) -> Request:
    inputs = [
        {"name": name, "datatype": "FP32", "shape": x.shape}
        | {"parameters": {"binary_data_size": x.nbytes}}
        for name, x in rows.items()
    ]
    header = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    path.write_bytes(header + b"".join(x.tobytes() for x in rows.values()))
    url = f"{server.url}/v2/models/{MODEL}/infer"
    request = urllib.request.Request(url, path.read_bytes(), {JSON_LENGTH: str(len(header))})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        described = json.loads(reply.read(int(reply.headers[JSON_LENGTH])))["outputs"]
        outputs = {x["name"]: reply.read(x["parameters"]["binary_data_size"]) for x in described}
        size = int(reply.headers["Content-Length"])
    flags = ["--h1", "-H", f"{JSON_LENGTH}: {len(header)}", "-d", str(path), url]
    return Request(flags, size, outputs)


def over_grpc(server: Server, rows: dict[str, Array], path: Path) -> Request:
    message = field(1, MODEL)
    for name, x in rows.items():
        message += infer_input(name, "FP32", x.shape) + field(7, x.tobytes())
    path.write_bytes(struct.pack(">BI", 0, len(message)) + message)
    address = re.findall(r"serving gRPC on (\S+)", server.log)[0]
    url = f"http://{address}/inference.GRPCInferenceService/ModelInfer"
    flags = [*GRPC_HEADERS, "-d", str(path), url]
    framed = subprocess.run(["nghttp", *flags], capture_output=True, check=True).stdout
    names = [values_of(output, 1)[0].decode() for output in values_of(framed[5:], 5)]
    return Request(flags, len(framed), dict(zip(names, values_of(framed[5:], 6), strict=True)))


def check_scores(server: Server, rows: dict[str, Array], http: Request, grpc: Request) -> None:
    body = json.dumps({name: x.tolist() for name, x in rows.items()}).encode()
    expected = [result["uncertainty"] for result in json.loads(server.post(MODEL, body))["results"]]
    np.testing.assert_allclose(np.frombuffer(grpc.outputs["uncertainty"], "f4"), expected, 1e-5)
    assert grpc.outputs == http.outputs


def load(server: Server, request: Request, count: int, connections: int, streams: int) -> Figures:
    flags = [f"-n{count}", f"-c{connections}", f"-m{streams}", *request.arguments]
    before = server.cpu_seconds()
    report = subprocess.check_output(pinned([CLIENT_CORE], "h2load", *flags), text=True)
    cpu = (server.cpu_seconds() - before) / count
    found = re.search(r"([\d.]+) req/s.* (\d+) 2xx.*\((\d+)\) data", report, re.DOTALL)
    if not found or (int(found[2]), int(found[3])) != (count, count * request.reply_size):
        raise RuntimeError(f"requests failed:\n{report}")
    return Figures(float(found[1]), float("nan"), cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a release build")
    parser.add_argument("cases", type=Path, nargs="?", help="holds fashion_mlp/; else the demo")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    data = arguments.cases / "fashion_mlp" if arguments.cases else ROOT / "examples" / "demo"
    build, names = Build(arguments.build), ["outputs", "activations"]
    reference = {name: data / f"reference_{name}.npy" for name in [*names, "labels"]}
    models = build.fit(MODEL, **reference).path.parent
    flags = ["--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0", f"--models={models}"]

    print_header(
        "rows a request", "over", "rows/s", "CPU for each", f"of HTTP; target {TARGET:.0%}"
    )
    with serving(build.folder / "server" / "qipfd", *flags, "--workers=1") as server:
        for size, at_once in [(1, 32), (256, 8)]:
            rows = {name: np.load(data / f"test_{name}.npy")[:size].astype("f4") for name in names}
            http = over_http(server, rows, build.path("http.body"))
            grpc = over_grpc(server, rows, build.path("grpc.body"))
            check_scores(server, rows, http, grpc)
            count = int(ROUND_SECONDS * load(server, http, 20 * at_once, at_once, 1).rate)
            ways = {
                f"HTTP, {at_once} connections": (http, at_once, 1),
                f"gRPC, {at_once} connections": (grpc, at_once, 1),
                f"gRPC, {at_once} streams on one": (grpc, 1, at_once),
            }
            loads = [
                functools.partial(load, server, request, max(count, at_once), connections, streams)
                for request, connections, streams in ways.values()
            ]
            medians = alternate(arguments.rounds, *loads)
            for way, figures in zip(ways, medians, strict=True):
                rate, share = size * figures.rate, figures.rate / medians[0].rate
                print_row([size, way, f"{rate:,.0f}", duration(figures.cpu / size), f"{share:.0%}"])


if __name__ == "__main__":
    main()
