"""qipfd beside a bare libmicrohttpd handler and FastAPI, each on one core, with wrk on another.

No figure is printed unless the answers agree and every request gets a 200.
"""

import argparse
import contextlib
import ctypes
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from http_load import CORES, SERVER_CORE, Figures, Server, alternate, read_report, serving
from library import Array, Build
from timing import duration, print_header, print_row, seconds_per_row

HERE = Path(__file__).resolve().parent
MAX_BODY, MAX_ROWS = 32 << 20, 100_000
MEGABYTE = 1e6
OVERHEAD_ROWS = 256
random = np.random.default_rng(0)


def body_of(**arrays: Array) -> bytes:
    """As Python writes float32 values, with up to 17 digits."""
    return json.dumps({name: array.tolist() for name, array in arrays.items()}).encode()


class Bench:
    def __init__(self, build: Path, data: Path, rounds: int) -> None:
        self.build = Build(build)
        self.compare = functools.partial(alternate, rounds)
        self.weights = (0.05 * random.standard_normal(33_736)).astype(np.float32)
        self.logits = {"outputs": 4 * random.standard_normal((5000, 10), np.float32)}
        self.rows = {
            name: np.load(data / f"test_{name}.npy") for name in ["outputs", "activations"]
        }
        self.rows = {name: array.astype(np.float32) for name, array in self.rows.items()}
        np.savez(self.build.path("net.npz"), weight=self.weights)
        self.build.fit("weights", checkpoint=self.build.path("net.npz"), **self.logits)
        reference = {name: data / f"reference_{name}.npy" for name in [*self.rows, "labels"]}
        self.model = self.build.fit("fashion", **reference)
        self.model_file = self.model.path

    def qipfd(
        self, workers: int = 1, models: Path | None = None, cores: list[int] | None = None
    ) -> contextlib.AbstractContextManager[Server]:
        program = self.build.folder / "server" / "qipfd"
        flags = ["--listen=127.0.0.1:0", f"--models={models or self.model_file.parent}"]
        return serving(program, *flags, f"--workers={workers}", cores=cores)

    def bodies(self, arrays: dict[str, Array], rows: int = 1, count: int = 256) -> Path:
        """A file of `count` different requests."""
        path = self.build.path(f"{len(arrays)}-{rows}.jsonl")
        picks = random.integers(len(arrays["outputs"]), size=(count, rows))
        lines = [body_of(**{name: array[pick] for name, array in arrays.items()}) for pick in picks]
        path.write_bytes(b"\n".join(lines))
        return path

    def largest_body(self, arrays: dict[str, Array]) -> tuple[Path, int]:
        row_bytes = len(body_of(**arrays)) / len(arrays["outputs"])
        rows = min(MAX_ROWS, int(0.99 * MAX_BODY / row_bytes))
        return self.bodies(arrays, rows, 1), rows


def results(server: Server, model: str, bodies: Path) -> list[dict[str, Any]]:
    lines = bodies.read_bytes().splitlines()
    return [json.loads(server.post(model, line))["results"][0] for line in lines]


def report(work: str, ours: Figures, peer_name: str, peer: Figures) -> None:
    for name, figures in [("qipfd", ours), (peer_name, peer)]:
        print_row(
            [work, name, f"{figures.rate:,.0f}", duration(figures.p99), duration(figures.cpu)]
        )
        work = ""
    ratios = [ours.rate / peer.rate, ours.p99 / peer.p99, ours.cpu / peer.cpu]
    print_row(["", "ratio", *(f"{ratio:.3g}×" for ratio in ratios)])


def against_bare_handler(bench: Bench) -> None:
    bodies = bench.bodies(bench.logits)
    lines = bodies.read_bytes().splitlines()
    tops = np.array([max(json.loads(line)["outputs"][0]) for line in lines])
    expected = [np.log(np.exp(-((top - bench.weights) ** 2) / 2).mean()) for top in tops]
    with bench.qipfd() as ours:
        got = [result["log_density"] for result in results(ours, "weights", bodies)]
        np.testing.assert_allclose(got, expected, 1e-4, 1e-4)
        reply = ours.post("weights", lines[0]).decode()
        with serving(bench.build.folder / "bench" / "http_bare", reply) as bare:
            qipfd, peer = bench.compare(
                lambda: ours.load("weights", bodies), lambda: bare.load("weights", bodies)
            )
    report("ten logits to `weights`", qipfd, "bare libmicrohttpd", peer)


def check_same(ours: list[dict[str, Any]], theirs: list[dict[str, Any]]) -> None:
    """The peer sums every centre and qipf searches them, which may tip a row over a threshold."""
    assert ours[0].keys() - theirs[0].keys() == {"reasons"}
    for field in theirs[0]:
        got, expected = ([result[field] for result in side] for side in (ours, theirs))
        if field == "prediction_set":  # only qipf widens those of unfamiliar rows
            assert np.mean([{*a} >= {*b} for a, b in zip(got, expected, strict=True)]) > 0.97
        elif field in ["flagged", "prediction"]:
            assert np.mean([a == b for a, b in zip(got, expected, strict=True)]) > 0.97, field
        else:
            gap = np.quantile(np.abs(np.subtract(got, expected)), 0.9)
            assert gap <= 0.1 * np.std(expected), field


def against_fastapi(bench: Bench) -> None:
    bodies = bench.bodies(bench.rows)
    fastapi = serving(sys.executable, HERE / "http_fastapi.py", bench.model_file)
    with bench.qipfd() as ours, fastapi as theirs:
        check_same(results(ours, "fashion", bodies), results(theirs, "fashion", bodies))
        for connections in [32, 1]:
            loads = [
                functools.partial(server.load, "fashion", bodies, connections)
                for server in (ours, theirs)
            ]
            qipfd, peer = bench.compare(*loads)
            work = "one `reference` row" + (", one connection" if connections == 1 else "")
            report(work, qipfd, "FastAPI and NumPy", peer)


def peers_table(bench: Bench) -> None:
    print_header("32 connections", "server", "requests/s", "p99", "CPU for each")
    against_bare_handler(bench)
    against_fastapi(bench)


def library_call(bench: Bench, rows: dict[str, Array]) -> Figures:
    """One row a call on the server's core, less what Python spends on calling C."""
    nothing, pointers = ctypes.CDLL(None).labs, [ctypes.c_void_p() for _ in range(5)]

    def call_nothing() -> None:
        for _ in range(OVERHEAD_ROWS):
            nothing(*pointers)

    score = bench.model.scorer(1, rows["outputs"], rows["activations"])
    os.sched_setaffinity(0, [SERVER_CORE])
    times = seconds_per_row({"C": (score, OVERHEAD_ROWS), "Python": (call_nothing, OVERHEAD_ROWS)})
    os.sched_setaffinity(0, CORES)
    cpu = times["C"] - times["Python"]
    return Figures(1 / cpu, float("nan"), cpu)


def binary_header(rows: dict[str, Array]) -> bytes:
    """The JSON before one row's binary tensors, which asks for binary ones in return."""
    inputs = [
        {"name": name, "datatype": "FP32", "shape": x[:1].shape}
        | {"parameters": {"binary_data_size": x[:1].nbytes}}
        for name, x in rows.items()
    ]
    return json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()


def against_the_parts(bench: Bench, rows: dict[str, Array], ours: Server, bodies: Path) -> None:
    is_binary = bodies.suffix == ".hex"
    lines = bodies.read_bytes().splitlines()
    sent = [bytes.fromhex(line.decode()) for line in lines] if is_binary else lines
    replies = [ours.post("fashion", body) for body in sent]
    expected = bench.model.score(rows["outputs"], rows["activations"])["uncertainty"]
    got = [(binary_uncertainty if is_binary else json_uncertainty)(reply) for reply in replies]
    np.testing.assert_allclose(got, expected, 5e-3, 5e-3)

    reply = "x" * round(np.mean([len(reply) for reply in replies]))
    with serving(bench.build.folder / "bench" / "http_bare", reply) as bare:
        servers = [ours, replace(bare, path=ours.path, headers=ours.headers)]
        for clients in [32, 1]:
            loads = [functools.partial(one.load, "fashion", bodies, clients) for one in servers]
            figures = bench.compare(*loads, lambda: library_call(bench, rows))
            whole, *parts = (each.cpu for each in figures)
            work = f"{'binary' if is_binary else 'JSON'}, {clients} connection{'s' * (clients > 1)}"
            print_row([work, *map(duration, [whole, *parts]), f"{whole / sum(parts):.2f}×"])


def json_uncertainty(reply: bytes) -> float:
    return float(json.loads(reply)["results"][0]["uncertainty"])


def binary_uncertainty(reply: bytes) -> float:
    header, end = json.JSONDecoder().raw_decode(reply.decode("latin-1"))
    outputs = header["outputs"]
    earlier = outputs[: [output["name"] for output in outputs].index("uncertainty")]
    start = end + sum(output["parameters"]["binary_data_size"] for output in earlier)
    return float(np.frombuffer(reply, np.float32, 1, start)[0])


def overhead_table(bench: Bench) -> None:
    print_header(
        "CPU for a `reference` row",
        "qipfd",
        "bare handler",
        "library",
        "of their sum; target 1.25×",
    )
    rows = {name: array[:OVERHEAD_ROWS] for name, array in bench.rows.items()}
    each = [{name: x[i : i + 1] for name, x in rows.items()} for i in range(OVERHEAD_ROWS)]
    text, binary = bench.build.path("rows.jsonl"), bench.build.path("rows.hex")
    text.write_bytes(b"\n".join(body_of(**row) for row in each))
    header = binary_header(rows)
    tensors = [b"".join(x.tobytes() for x in row.values()) for row in each]
    binary.write_text("\n".join((header + data).hex() for data in tensors))
    length = {"Inference-Header-Content-Length": str(len(header))}
    with bench.qipfd() as server:
        against_the_parts(bench, rows, server, text)
        server = replace(server, path="/v2/models/{}/infer", headers=length)
        against_the_parts(bench, rows, server, binary)


def beside_batches(
    bench: Bench, model: str, arrays: dict[str, Array], cores: list[int], workers: int
) -> None:
    small, (large, rows) = bench.bodies(arrays), bench.largest_body(arrays)

    def crowded(target: Server, batches: subprocess.Popen[str]) -> Figures:
        start = target.cpu_seconds()
        while target.cpu_seconds() < start + 0.3 and batches.poll() is None:
            time.sleep(0.01)
        figures = server.load(model, small, 1)
        time.sleep(1)  # so that at least one batch is answered
        batches.send_signal(signal.SIGINT)
        read_report(batches)
        wait_until_idle(server)
        return figures

    # wrk's large writes hold up the small requests' client. Aiming them elsewhere shows how much.
    bare = serving(bench.build.folder / "bench" / "http_bare", "{}", cores=cores)
    with bench.qipfd(workers, cores=cores) as server, bare as other:
        alone, *crowds = bench.compare(
            lambda: server.load(model, small, 1),
            lambda: crowded(server, server.start_batches(model, large)),
            lambda: crowded(server, server.start_wrk(model, large, 1, 3600)),
            lambda: crowded(other, other.start_wrk(model, large, 1, 3600)),
        )
    beside = [f"{duration(each.p99)}, {each.p99 / alone.p99:.1f}×" for each in crowds]
    print_row([f"`{model}`, {rows:,} rows", len(cores), workers, duration(alone.p99), *beside])


def wait_until_idle(server: Server) -> None:
    """A batch is finished even if its client has left, and must not run into the next round."""
    before = 0.0
    while (now := server.cpu_seconds()) > before + 1e-3:
        before = now
        time.sleep(0.05)


def fairness_table(bench: Bench) -> None:
    print_header(
        "one row beside the largest batches",
        "cores",
        "workers",
        "p99 alone",
        "batches sent in 64 KB writes; target 5×",
        "sent by wrk, in megabytes",
        "sent by wrk to another server",
    )
    for cores, workers in [(CORES[-1:], 1), (CORES, 1), (CORES, 2)]:
        beside_batches(bench, "fashion", bench.rows, cores, workers)
        beside_batches(bench, "weights", bench.logits, cores, workers)


def growth_table(bench: Bench) -> None:
    print_header("`reference` rows over HTTP", "rows/s", "p99", "CPU for each row")

    def show(work: str, rows: int, figures: Figures) -> None:
        cpu = duration(figures.cpu / rows)
        print_row([work, f"{rows * figures.rate:,.0f}", duration(figures.p99), cpu])

    single, counts = bench.bodies(bench.rows), [3, 32, 320]
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(bench.qipfd())
        loads = [functools.partial(server.load, "fashion", single, count) for count in counts]
        for count, figures in zip(counts, bench.compare(*loads), strict=True):
            show(f"1 row, {count} connections", 1, figures)
        # Two workers need two cores, and wrk then shares one of them.
        servers = [server, stack.enter_context(bench.qipfd(2, cores=CORES))]
        for rows, connections in [(1, 32), (256, 8)]:
            bodies = bench.bodies(bench.rows, rows, 16)
            loads = [functools.partial(one.load, "fashion", bodies, connections) for one in servers]
            for workers, figures in zip(["1 worker", "2"], bench.compare(*loads), strict=True):
                show(f"{rows} × {connections} connections, {workers}", rows, figures)


def idle_models(bench: Bench) -> dict[str, tuple[Path, int, dict[str, Array]]]:
    """Each file, how many copies of it to serve, and rows that it scores."""
    centres = random.standard_normal((100_000, 128), np.float32)
    wide = bench.build.fit("wide", centres=centres, sigma=10, activations=centres[:200]).path
    picked = bench.rows["activations"][random.integers(len(bench.rows["outputs"]), size=110_000)]
    jittered = picked + 0.1 * picked.std() * random.standard_normal(picked.shape, np.float32)
    grouped = bench.build.fit("grouped", activations=jittered, max_centres=100_000).path
    return {
        "`weights`": (bench.build.path("weights.qipf"), 1, bench.logits),
        "`fashion`": (bench.model_file, 1, bench.rows),
        "50 × `fashion`": (bench.model_file, 50, bench.rows),
        "100,000 grouped centres": (grouped, 1, {"activations": jittered}),
        "`wide`": (wide, 1, {"activations": centres}),
    }


def idle_table(bench: Bench) -> None:
    """Every model has scored some rows first, so that all it needs is in memory."""
    print_header("idle", "model files", "resident", "10 MB + 1.1 × the files", "CPU in a second")
    for number, (name, (path, copies, rows)) in enumerate(idle_models(bench).items()):
        folder = bench.build.path(f"idle-{number}")
        folder.mkdir()
        for copy in range(copies):
            shutil.copy(path, folder / f"{copy}.qipf")
        size = copies * path.stat().st_size / MEGABYTE
        body = body_of(**{role: array[:32] for role, array in rows.items()})
        with bench.qipfd(models=folder) as server:
            for copy in range(copies):
                server.post(str(copy), body)
            time.sleep(0.1)
            before = server.cpu_seconds()
            time.sleep(1)
            sizes = [size, server.resident_bytes() / MEGABYTE, 10 + 1.1 * size]
            cpu = duration(server.cpu_seconds() - before)
        print_row([name, *(f"{each:.1f} MB" for each in sizes), cpu])


TABLES = {
    "peers": peers_table,
    "overhead": overhead_table,
    "fairness": fairness_table,
    "growth": growth_table,
    "idle": idle_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a release build with -Dbenchmarks=true")
    parser.add_argument("cases", type=Path, nargs="?", help="holds fashion_mlp/; else the demo")
    parser.add_argument("--only", choices=TABLES)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    data = arguments.cases / "fashion_mlp" if arguments.cases else HERE.parent / "examples" / "demo"
    bench = Bench(arguments.build, data, arguments.rounds)
    for name in [arguments.only] if arguments.only else TABLES:
        TABLES[name](bench)


if __name__ == "__main__":
    main()
