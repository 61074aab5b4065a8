"""References of 100,000 and 1,000,000 real rows, beside faiss's indexes of the same points.

Everything runs on one core, and faiss keeps its widest instructions whichever kernel qipf uses.
The rows are written to --data once, and take 1.6 GB.
"""

import argparse
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import augmented
import faiss
import numpy as np
from library import Array, Build, Model
from numpy_model import NumpyModel, rank
from timing import Contenders, duration, in_batches, print_header, print_row, run, seconds_per_row

NEIGHBOURS = 10
RECALL = 0.95
QUERIES = 2048


@dataclass
class Size:
    """A fit, and what the exact sum says of the test rows."""

    count: int
    path: Path
    points: Array
    novelty: Array
    nearest: Array  # places among the centres
    ids: Array  # of the centres
    indexes: dict[str, faiss.Index]


def exact_search(peer: NumpyModel, points: Array) -> tuple[Array, Array]:
    """log p and the nearest centres, from every centre."""
    log_p, nearest = [], []
    for part in np.array_split(points, len(points) // 64):
        exponents = part @ peer.centres.T
        exponents += peer.biases
        for point, row in zip(part, exponents, strict=True):
            peak = row.max()
            near = np.flatnonzero(row > peak - 40)  # the rest add under 1e-11 together
            log_p.append(np.log(np.exp(row[near] - peak).sum()) + peak - point @ point / 2)
            nearest.append(near[np.argpartition(-row[near], NEIGHBOURS)[:NEIGHBOURS]])
    return np.array(log_p), np.array(nearest)


def recall(found: Array, wanted: Array) -> float:
    return float((found[:, :, None] == wanted[:, None, :]).any(1).mean())


def tune(index: faiss.Index, setting: str, least: int, points: Array, nearest: Array) -> str:
    """Sets the least effort that reaches RECALL, and returns it in words."""
    effort = least
    while True:
        faiss.ParameterSpace().set_index_parameter(index, setting, effort)
        if recall(index.search(points, NEIGHBOURS)[1], nearest) >= RECALL:
            return f"{setting} {effort}"
        effort += max(1, effort // 10)


def build_indexes(
    centres: Array, points: Array, nearest: Array
) -> tuple[dict[str, faiss.Index], float]:
    """Also the seconds that building HNSW took."""
    graph = faiss.IndexHNSWFlat(centres.shape[1], 16)
    start = time.process_time()
    graph.add(centres)
    seconds = time.process_time() - start
    lists = faiss.index_factory(centres.shape[1], f"IVF{2 * round(len(centres) ** 0.5)},Flat")
    lists.cp.max_points_per_centroid = 64
    lists.train(centres)
    lists.add(centres)
    return {
        f"HNSW ({tune(graph, 'efSearch', NEIGHBOURS, points, nearest)})": graph,
        f"IVF ({tune(lists, 'nprobe', 1, points, nearest)})": lists,
    }, seconds


def fit(build: Build, data: Path, count: int, activations: Array) -> Size:
    """Prints the fit's row of the table."""
    rows = {
        name: np.load(data / f"reference_{name}.npy", mmap_mode="r")[:count]
        for name in ("outputs", "activations", "labels")
    }
    path = build.path(f"{count}.qipf")
    seconds, megabytes = run(build.command("fit", out=path, max_centres=count, **rows))
    peer = NumpyModel(path)
    points = peer.points(activations)
    log_p, nearest = exact_search(peer, points.astype(np.float32))
    novelty = rank(peer.arrays["novelty_table"], peer.novelty_scores(activations, points, log_p))
    indexes, peer_seconds = build_indexes(peer.centres, points.astype(np.float32), nearest)
    share = megabytes * 1e6 / sum(array.nbytes for array in rows.values())
    print_row(
        [
            f"{count:,} × {augmented.WIDTH}",
            *(duration(seconds), duration(peer_seconds), f"{seconds / peer_seconds:.2f}×"),
            f"{megabytes:,.0f} MB ({share:.2f}× the input)",
        ]
    )
    ids = np.array(peer.arrays["centre_ids"].tobytes().split(b"\0")[:-1])
    return Size(count, path, points.astype(np.float32), novelty, nearest, ids, indexes)


def report_errors(size: Size, model: Model, outputs: Array, activations: Array) -> list[str]:
    gaps = np.abs(model.score(outputs, activations)["novelty"] - size.novelty)
    results = model.scorer(QUERIES, outputs, activations, NEIGHBOURS)()
    found = np.array([[near.id for near in model.neighbours(results, i)] for i in range(QUERIES)])
    return [f"{recall(found, size.ids[size.nearest]):.1%}", f"{(gaps <= 0.01).mean():.1%}"]


def report_speed(build: Build, sizes: list[Size], outputs: Array, activations: Array) -> None:
    print_header(
        *("centres", "kernel", "batch", "qipf, a row", "faiss", "ratio", "growth"),
        *("recall", "`novelty` within 0.01"),
    )
    for kernel in build.vector_kernels():
        models = [build.load(size.path, kernel) for size in sizes]
        for batch in (1, 256):
            contenders: Contenders = {}
            for size, model in zip(sizes, models, strict=True):
                ours = model.scorer(batch, outputs, activations, NEIGHBOURS)
                contenders[f"{size.count} qipf"] = (ours, QUERIES)
                for name, index in size.indexes.items():
                    search = partial(index.search, k=NEIGHBOURS)
                    contenders[f"{size.count} {name}"] = in_batches(search, size.points, batch)
            times = seconds_per_row(contenders, 7)
            for size, model in zip(sizes, models, strict=True):
                taken = times[f"{size.count} qipf"]
                peers = {name: times[f"{size.count} {name}"] for name in size.indexes}
                print_row(
                    [
                        *(f"{size.count:,}", kernel, batch, duration(taken)),
                        ", ".join(f"{name} {duration(time)}" for name, time in peers.items()),
                        f"{taken / min(peers.values()):.2f}×",
                        f"{taken / times[f'{sizes[0].count} qipf']:.1f}×",
                        *report_errors(size, model, outputs, activations),
                    ]
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--data", type=Path, help="default: a folder in the build")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    faiss.omp_set_num_threads(1)
    data = arguments.data or arguments.build / "augmented"
    augmented.make_case(data, max(arguments.sizes))
    outputs, activations = (
        np.load(data / f"test_{name}.npy")[:QUERIES] for name in ("outputs", "activations")
    )
    build = Build(arguments.build)
    print_header("fitting", "qipf", "building HNSW", "ratio", "qipf's peak memory")
    sizes = [fit(build, data, count, activations) for count in arguments.sizes]
    report_speed(build, sizes, outputs, activations)


if __name__ == "__main__":
    main()
