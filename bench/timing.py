"""Times contenders in alternating rounds, so that a busy machine slows them alike."""

import statistics
import subprocess
import time
from collections.abc import Callable, Iterable

import numpy as np
from library import Array

Work = Callable[[], object]
Contenders = dict[str, tuple[Work, int]]


def seconds_per_row(contenders: Contenders, rounds: int = 41) -> dict[str, float]:
    """The median for each contender, given its work and the number of rows in that work."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, (work, rows) in contenders.items():
            work()  # refills the caches after the last contender
            start = time.thread_time()
            work()
            times[name].append((time.thread_time() - start) / rows)
    return {name: statistics.median(values) for name, values in times.items()}


def in_batches(function: Callable[[Array], object], rows: Array, batch: int) -> tuple[Work, int]:
    batches = np.split(rows, len(rows) // batch)
    return lambda: [function(part) for part in batches], len(rows)


def run(command: list[str]) -> tuple[float, float]:
    """Seconds and peak megabytes. Through `time`, since our own child would inherit our peak."""
    timed = ["/usr/bin/time", "--format=%M", *command]
    start = time.perf_counter()
    done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) * 1024 / 1e6


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def print_header(*names: str) -> None:
    print()
    print_row(names)
    print("|" + "---|" * len(names))


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
