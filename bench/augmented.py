"""Activations of a small network on augmented Fashion-MNIST: as many real rows as are wanted.

The network, the reference and the test rows each come from images of their own.
"""

import gzip
from pathlib import Path

import numpy as np
import torch
from library import Array
from torch import nn

FASHION = Path("/usr/share/datasets/fashion-mnist")
WIDTH = 384
TRAINING_IMAGES = 15_000


def fashion(part: str) -> tuple[Array, Array]:
    images = gzip.decompress((FASHION / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FASHION / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    return (
        np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28),
        np.frombuffer(labels, np.uint8, offset=8).astype(np.int64),
    )


def augment(images: Array) -> torch.Tensor:
    """Turns, zooms, shifts, mirrors and dims each image at random."""
    count = len(images)
    turn, zoom, across, down, mirror, light = torch.rand(6, count) * 2 - 1
    cosine, sine = (
        function(turn * 0.25) * (1 + zoom * 0.12) for function in (torch.cos, torch.sin)
    )
    side = torch.where(mirror < 0, -1, 1)
    moves = torch.stack([side * cosine, -sine, across * 0.15, side * sine, cosine, down * 0.15], 1)
    grid = nn.functional.affine_grid(moves.view(-1, 2, 3), [count, 1, 28, 28], align_corners=False)
    moved = nn.functional.grid_sample(
        torch.tensor(images)[:, None] / 255, grid, align_corners=False
    )
    return moved.flatten(1) * (1 + light[:, None] * 0.2)


def train(images: Array, labels: Array, random: np.random.Generator) -> nn.Sequential:
    network = nn.Sequential(
        nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 10)
    )
    optimiser = torch.optim.Adam(network.parameters())
    for chosen in random.integers(len(images), size=(2000, 128)):
        optimiser.zero_grad()
        outputs = network(augment(images[chosen]))
        nn.functional.cross_entropy(outputs, torch.tensor(labels[chosen])).backward()
        optimiser.step()
    return network


@torch.inference_mode()
def rows_of(
    network: nn.Sequential, images: Array, labels: Array, chosen: Array
) -> dict[str, Array]:
    activations = np.empty((len(chosen), WIDTH), np.float32)
    for first in range(0, len(chosen), 1000):
        part = slice(first, first + 1000)
        activations[part] = network[:-1](augment(images[chosen[part]])).numpy()
    outputs = network[-1](torch.from_numpy(activations)).numpy()
    return {"outputs": outputs, "activations": activations, "labels": labels[chosen]}


def make_case(folder: Path, count: int) -> None:
    """Writes `count` reference rows and 10,000 test rows, unless they are there already."""
    last = folder / "test_labels.npy"
    if last.exists() and len(np.load(folder / "reference_labels.npy")) >= count:
        return
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    images, labels = fashion("train")
    network = train(images[:TRAINING_IMAGES], labels[:TRAINING_IMAGES], random)
    parts = {
        "reference": (images, labels, random.integers(TRAINING_IMAGES, len(images), count)),
        "test": (*fashion("t10k"), np.arange(10_000)),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for part, source in parts.items():
        for name, array in rows_of(network, *source).items():
            np.save(folder / f"{part}_{name}.npy", array)
