"""Stands in for the model that you already have: a Fashion-MNIST classifier in ONNX form."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier

Array = NDArray[Any]

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
fashion (float[N, 784] images) => (float[N, 10] logits) {
    sum0 = Gemm(images, weights0, biases0)
    hidden0 = Relu(sum0)
    sum1 = Gemm(hidden0, weights1, biases1)
    hidden1 = Relu(sum1)
    logits = Gemm(hidden1, weights2, biases2)
}
"""


def read_images(folder: Path, part: str) -> tuple[Array, Array]:
    """Rows of 784 pixels between 0 and 1, and their labels."""
    with gzip.open(folder / f"{part}-images-idx3-ubyte.gz") as file:
        pixels = np.frombuffer(file.read()[16:], np.uint8).reshape(-1, 784)
    with gzip.open(folder / f"{part}-labels-idx1-ubyte.gz") as file:
        return pixels / np.float32(255), np.frombuffer(file.read()[8:], np.uint8)


def train(images: Array, labels: Array) -> onnx.ModelProto:
    classifier = MLPClassifier(hidden_layer_sizes=(256, 128), random_state=0)
    for _ in range(5):
        classifier.partial_fit(images, labels, classes=range(10))
    model = onnx.parser.parse_model(GRAPH)
    for name, arrays in (("weights", classifier.coefs_), ("biases", classifier.intercepts_)):
        for layer, array in enumerate(arrays):
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, f"{name}{layer}"))
    return model
