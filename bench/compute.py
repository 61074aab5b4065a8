"""libqipf beside NumPy, PyTorch and faiss on one core. No time is printed unless answers agree."""

import argparse
import itertools
from pathlib import Path

import faiss
import limits
import numpy as np
import peers
import torch
from library import Array, Build, Model, Results
from numpy_model import NumpyModel, raw_modes
from safetensors.numpy import load_file
from timing import Contenders, duration, in_batches, print_header, print_row, seconds_per_row

DEMO = Path(__file__).resolve().parent.parent / "examples" / "demo"
random = np.random.default_rng(0)


def normal(*shape: int) -> Array:
    return random.standard_normal(shape, np.float32)


def modes_of(field: peers.Field, modes: int) -> Array:
    return raw_modes(np.exp(field.log_p), field.curvature, field.slope, modes, 0.05)


def check_field(model: Model, results: Results, field: peers.Field) -> None:
    """As closely as the peers' float32 sums allow."""
    energies = load_file(model.path)["energies"]
    modes = len(energies) - 1
    ours = np.column_stack([results["potential"], results["modes"]]) - energies
    np.testing.assert_allclose(results["log_density"], field.log_p, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(ours, modes_of(field, modes), rtol=2e-3, atol=2e-3)


def report(work: str, contenders: Contenders, floors: Contenders) -> None:
    """`floors` is empty for a search, which need not read every centre."""
    times = seconds_per_row(contenders | floors)
    ours = times.pop("qipf")
    floor, bound = max(((times.pop(name), name) for name in floors), default=(0, ""))
    others = ", ".join(f"{name} {duration(time)}" for name, time in times.items())
    best = min(time for name, time in times.items() if name != "faiss")
    share = f"{floor / ours:.0%} ({bound})" if floors else ""
    print_row([work, duration(ours), others, f"{best / ours:,.1f}×", share])


def weights(build: Build) -> None:
    centres, logits = normal(33_736) * 0.05, normal(8192, 10) * 4
    np.savez(build.path("net.npz"), weight=centres)
    model = build.fit("weights", checkpoint=build.path("net.npz"), outputs=normal(5000, 10) * 4)
    few = logits[:32]
    check_field(model, model.score(few), peers.line_fields(centres, few.max(1), 1))
    report(
        "33,736 scalar centres, 8 modes, 256 rows",
        {
            "qipf": (model.scorer(256, logits), len(logits)),
            "NumPy": (lambda: modes_of(peers.line_fields(centres, few.max(1), 1), 8), len(few)),
        },
        limits.copying(logits.shape[1] * 4 + 8 * (8 + 10)),  # 8 modes and 10 other values
    )


def activations(build: Build) -> None:
    for name, lowest in (("ReLU", 0), ("dense", -np.inf)):
        values, logits = normal(264, 4096).clip(lowest), normal(264, 10) * 2
        model = build.fit(name, recipe="activations", activations=values[64:], outputs=logits[64:])
        values, logits = values[:64], logits[:64]

        def peer(values: Array = values, logits: Array = logits) -> peers.Field:
            return peers.activation_fields(values, logits.max(1), 20)

        check_field(model, model.score(logits, values), peer())
        report(
            f"`activations`, 4,096 {name} values, 64 rows",
            {
                "qipf": (model.scorer(64, logits, values), 64),
                "NumPy": (lambda peer=peer: modes_of(peer(), 10), 64),  # type: ignore[misc]
            },
            limits.reading(values[0].nbytes, len(values)),
        )


def attention_peers(attention: peers.Attention, rows: Array, batch: int) -> Contenders:
    """They return only the weighted mean, which is less than qipf works out."""
    for function in (attention.torch_fused, attention.torch_plain):
        np.testing.assert_allclose(function(rows), attention.numpy(rows)[0], rtol=1e-2, atol=1e-2)
    return {
        "NumPy": in_batches(attention.numpy, rows, batch),
        "PyTorch": in_batches(attention.torch_plain, rows, batch),
        "PyTorch fused": in_batches(attention.torch_fused, rows, batch),
    }


def wide(build: Build) -> None:
    centres, queries, sigma = normal(10_000, 128), normal(256, 128), 128**0.5
    model = build.fit("wide", centres=centres, sigma=sigma, activations=normal(200, 128))
    attention = peers.Attention(centres, sigma)
    check_field(model, model.score(activations=queries), attention.field(queries))
    for batch, rows in ((1, queries[:32]), (256, queries)):
        ours = {"qipf": (model.scorer(batch, activations=rows), len(rows))}
        report(
            f"10,000 × 128 random centres, σ = √128, {batch} row{'s' * (batch > 1)}",
            ours | attention_peers(attention, rows, batch),
            limits.field(centres.size, batch),
        )


def case_arrays(case: Path) -> tuple[dict[str, Array], Array, Array]:
    """The reference, and the outputs and activations of 256 test rows."""
    known = {
        name: np.load(case / f"reference_{name}.npy")
        for name in ("outputs", "activations", "labels")
    }
    logits, values = (
        np.load(case / f"test_{name}.npy")[:256].astype(np.float32)
        for name in ("outputs", "activations")
    )
    return known, logits, values


def reference(build: Build, case: Path) -> None:
    known, logits, values = case_arrays(case)
    model = build.fit("reference", **known)
    results, wanted = model.score(logits, values), NumpyModel(model.path).score(logits, values)
    # The peer sums every centre, and qipf only those that its search finds.
    bounds = {"log_density": 0.15, "error_probability": 0.04, "novelty": 0.01, "uncertainty": 0.05}
    for name, bound in bounds.items():
        assert np.quantile(np.abs(results[name] - wanted[name]), 0.98) <= bound, name

    centres = known["activations"].astype(np.float32)
    # Wide enough that no weight is subnormal, which would slow the peers several times over.
    attention = peers.Attention(centres, float(np.linalg.norm(centres, axis=1).mean()))
    index = faiss.IndexFlatL2(centres.shape[1])
    index.add(centres)
    for kernel, (batch, count) in itertools.product(build.vector_kernels(), ((1, 32), (256, 256))):
        rows = values[:count]
        report(
            f"`{case.name}`, {len(centres):,} × {centres.shape[1]}, all fields, {kernel}, "
            f"{batch} row{'s' * (batch > 1)}",
            {"qipf": (build.load(model.path, kernel).scorer(batch, logits[:count], rows), count)}
            | attention_peers(attention, rows, batch)
            | {"faiss": in_batches(lambda part: index.search(part, 10), rows, batch)},
            {},
        )


def neighbours(build: Build, case: Path) -> None:
    known, logits, values = case_arrays(case)
    model = build.fit("neighbours", **known)
    peer = NumpyModel(model.path)
    results = model.scorer(256, logits, values, 5)()
    right = []
    for row, point in enumerate(peer.points(values)):
        squares = ((peer.arrays["centres"] / peer.sigma - point) ** 2).sum(1)
        heaviest = np.argsort(squares / 2 - peer.arrays.get("log_masses", 0))[:5]
        wanted = np.sort(squares[heaviest]) ** 0.5
        found = [near.distance for near in model.neighbours(results, row)]
        right.append(np.isclose(found, wanted, rtol=0.05, atol=0.02))
    assert np.mean(right) >= 0.95  # the recall that the search promises
    print_header("work", "a plain row", "with 5 neighbours", "ratio")
    for batch in (1, 256):
        work = {str(count): (model.scorer(batch, logits, values, count), 256) for count in (0, 5)}
        plain, asked = seconds_per_row(dict(work)).values()
        name = f"`{case.name}`, {batch} row{'s' * (batch > 1)}"
        print_row([name, duration(plain), duration(asked), f"{asked / plain:.2f}×"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--case", type=Path, default=DEMO, help="a classifier's arrays")
    parser.add_argument(
        "--only", choices=["weights", "activations", "wide", "reference", "neighbours"]
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    faiss.omp_set_num_threads(1)
    build = Build(arguments.build)
    print(f"Kernel: {build.kernel()}")
    print_header("work", "qipf, a row", "peers, a row", "ratio", "share of the limit")
    for part in (weights, activations, wide):
        if arguments.only in (None, part.__name__):
            part(build)
    for on_case in (reference, neighbours):
        if arguments.only in (None, on_case.__name__):
            on_case(build, arguments.case)


if __name__ == "__main__":
    main()
