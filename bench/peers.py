"""The field in NumPy and PyTorch, in float32, written as a user who cares for speed would."""

from typing import NamedTuple

import numpy as np
import torch
from library import Array


class Field(NamedTuple):
    log_p: Array
    curvature: Array
    slope: Array


def line_field(centres: Array, query: float, sigma: float) -> tuple[float, float, float]:
    u = (centres - np.float32(query)) * np.float32(1 / sigma)
    squares = u * u
    nearest = squares.min()
    weights = np.exp((nearest - squares) * np.float32(0.5))
    mass = float(weights.sum())
    slope = (float(weights @ u) / mass) ** 2 / 4
    curvature = (float(weights @ squares) / mass - 1) / 2 - slope
    return np.log(mass / len(centres)) - float(nearest) / 2, curvature, slope


def line_fields(centres: Array, queries: Array, sigma: float) -> Field:
    """A row at a time, which stays in the cache and so beats one broadcast over the batch."""
    return Field(*np.array([line_field(centres, query, sigma) for query in queries]).T)


def activation_fields(activations: Array, queries: Array, multiple: float) -> Field:
    """Silverman's rule over the whole batch, which beats a call to `percentile` per row."""
    deviation = activations.std(1, ddof=1)
    low, high = np.percentile(activations, [25, 75], axis=1)
    spread = np.where(high > low, np.minimum(deviation, (high - low) / 1.349), deviation)
    sigmas = multiple * 0.9 * spread * activations.shape[1] ** -0.2
    rows = zip(activations, queries, sigmas, strict=True)
    return Field(*np.array([line_field(*row) for row in rows]).T)


class Attention:
    """Softmax attention whose keys and values are both the centres."""

    def __init__(self, centres: Array, sigma: float) -> None:
        self.sigma = np.float32(sigma)
        self.centres = centres.astype(np.float32) / self.sigma
        self.half_squares = (self.centres**2).sum(1) / 2
        self.keys = torch.from_numpy(self.centres)
        self.bias = torch.from_numpy(-self.half_squares)[None]

    def numpy(self, queries: Array) -> tuple[Array, Array, Array]:
        """The weighted mean of the centres, the weights before scaling, and their log-sum."""
        weights = (queries / self.sigma) @ self.centres.T
        weights -= self.half_squares
        peak = weights.max(1, keepdims=True)
        weights -= peak
        np.exp(weights, out=weights)
        mass = weights.sum(1, keepdims=True)
        return weights @ self.centres / mass, weights, (np.log(mass) + peak)[:, 0]

    def field(self, queries: Array) -> Field:
        centroid, weights, log_sum = self.numpy(queries)
        points = (queries / self.sigma).astype(np.float64)
        half_square = (points**2).sum(1) / 2
        slope = ((centroid - points) ** 2).sum(1) / 4
        mean_half_square = weights @ self.half_squares / weights.sum(1)
        mean_half_square = mean_half_square - (centroid * points).sum(1) + half_square
        log_p = log_sum - half_square - np.log(len(self.centres))
        return Field(log_p, mean_half_square - points.shape[1] / 2 - slope, slope)

    def torch_fused(self, queries: Array) -> Array:
        points = torch.from_numpy(queries / self.sigma)[None, None]
        keys = self.keys[None, None]
        attend = torch.nn.functional.scaled_dot_product_attention
        return attend(points, keys, keys, attn_mask=self.bias, scale=1)[0, 0].numpy()

    def torch_plain(self, queries: Array) -> Array:
        scores = torch.addmm(self.bias, torch.from_numpy(queries / self.sigma), self.keys.T)
        return (scores.softmax(1) @ self.keys).numpy()
