"""Starts servers on one core, and loads them with wrk from another."""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, CLIENT_CORE = CORES[-1], CORES[0]
ROUND_SECONDS = 1


def pinned(cores: list[int], *command: object) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cores)), *map(str, command)]


@dataclass
class Figures:
    rate: float
    p99: float
    cpu: float  # the server's seconds for each request, the kernel's share included


@dataclass
class Server:
    pid: int
    url: str
    log: str  # up to when it was ready
    path: str = "/v1/models/{}/score"
    headers: dict[str, str] = field(default_factory=dict)

    def score_url(self, model: str) -> str:
        return self.url + self.path.format(model)

    def post(self, model: str, body: bytes) -> bytes:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        request = urllib.request.Request(self.score_url(model), body, self.headers)
        with direct.open(request) as reply:
            return reply.read()

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def start_wrk(
        self, model: str, bodies: Path, connections: int, seconds: int
    ) -> subprocess.Popen[str]:
        script = Path(__file__).with_suffix(".lua")
        flags = ["-t1", f"-c{connections}", f"-d{seconds}", "--timeout=60", f"-s{script}"]
        flags += [f"-H{name}: {value}" for name, value in self.headers.items()]
        command = pinned([CLIENT_CORE], "wrk", *flags, self.score_url(model), "--", bodies)
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def start_batches(self, model: str, body: Path) -> subprocess.Popen[str]:
        script = Path(__file__).with_name("http_batches.py")
        command = pinned([CLIENT_CORE], sys.executable, script, self.score_url(model), body)
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def load(self, model: str, bodies: Path, connections: int = 32) -> Figures:
        """Posts the lines of `bodies` for one round."""
        before = self.cpu_seconds()
        report = read_report(self.start_wrk(model, bodies, connections, ROUND_SECONDS))
        cpu = (self.cpu_seconds() - before) / report["requests"]
        return Figures(report["requests"] / report["seconds"], report["p99"], cpu)


def read_report(wrk: subprocess.Popen[str]) -> dict[str, float]:
    output = wrk.communicate()[0]
    report: dict[str, float] = json.loads(output.splitlines()[-1])
    if report["errors"] or not report["requests"]:
        raise RuntimeError(f"requests failed:\n{output}")
    return report


@contextlib.contextmanager
def serving(*command: object, cores: list[int] | None = None) -> Iterator[Server]:
    """Runs a program that names its address on standard error."""
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(pinned(cores or [SERVER_CORE], *command), stderr=log)
        try:
            while not (found := re.search(r"(http://\S+) ", Path(log.name).read_text())):
                if process.poll() is not None:
                    raise RuntimeError(Path(log.name).read_text())
                time.sleep(0.02)
            yield Server(process.pid, found[1], found.string)
        finally:
            process.terminate()
            process.wait()


def alternate(rounds: int, *loads: Callable[[], Figures]) -> list[Figures]:
    """The medians of each load, after a round to warm up."""

    def in_turn(load: Callable[[], Figures]) -> Figures:
        time.sleep(0.1)  # the last server is still answering the requests that wrk left behind
        return load()

    taken = [[in_turn(load) for load in loads] for _ in range(1 + rounds)][1:]
    return [
        Figures(*(statistics.median(vars(run)[name] for run in runs) for name in vars(runs[0])))
        for runs in zip(*taken, strict=True)
    ]
