"""Scores a fitted `reference` classifier in NumPy, from the model file alone.

It is the peer in the HTTP benchmark, so it is written for speed as a NumPy user would: float32
matrix products, and no loop over rows. It does not widen the sets of unfamiliar rows, or give
`reasons`, so it does a little less than qipf.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Array = NDArray[Any]


def raw_modes(p: Array, curvature: Array, slope: Array, modes: int, damping: float) -> Array:
    """Eq. 8 and 13, as rows × (modes + 1). H_k is divided by ψ for odd k."""
    raw = [curvature / 2]
    lower, hermite = np.zeros_like(p), np.ones_like(p)
    for k in range(1, modes + 1):
        raised = 2 * hermite * (1 if k % 2 else p)
        lower, hermite = hermite, raised - 2 * (k - 1) * lower
        ratio = k * raised * hermite / (hermite**2 + (damping * k * raised) ** 2)
        raw.append(ratio * (curvature / 2 + p * slope) - k * p * slope)
    return np.stack(raw, axis=1)


def rank(table: Array, scores: Array) -> Array:
    below: Array = np.searchsorted(table, scores - 2e-6 * np.abs(scores) - 1e-7)
    return below / (len(table) + 1)


class NumpyModel:
    """`NumpyModel(path).score(outputs, activations)` gives each field as an array over the rows."""

    def __init__(self, path: Path) -> None:
        with safe_open(path, "numpy") as file:
            self.settings: dict[str, Any] = json.loads(file.metadata()["settings"])
            names = file.keys()
            self.arrays: dict[str, Array] = {name: file.get_tensor(name) for name in names}
        if not {"transform_projection", "class_ends"} <= self.arrays.keys():
            raise ValueError("only a whitened reference model with class labels is supported")
        self.sigma = float(self.arrays["kernel_widths"][0])
        self.centres = (self.arrays["centres"] / self.sigma).astype(np.float32)
        self.half_squares = (self.centres**2).sum(1) / 2
        masses = np.exp(self.arrays.get("log_masses", np.zeros(len(self.centres))))
        self.log_masses = np.log(masses / masses.sum())
        self.biases = self.log_masses.astype(np.float32) - self.half_squares
        self.labels = np.searchsorted(self.arrays["class_ends"], np.arange(len(masses)), "right")

    def project(self, activations: Array) -> tuple[Array, Array]:
        """The coordinates along the kept directions, and the length of what they leave out."""
        kept = self.settings["dimension"] - 1
        centred = activations - self.arrays["transform_mean"]
        projected = centred.astype(np.float32) @ self.arrays["transform_projection"][:, :kept]
        left_out = np.sqrt(np.maximum((centred**2).sum(1) - (projected**2).sum(1), 0))
        return projected, left_out * (kept < centred.shape[1])  # else it is only rounding

    def points(self, activations: Array) -> Array:
        kept = self.settings["dimension"] - 1
        scale = self.arrays["transform_scale"]
        activations = activations * self.arrays.get("column_scales", 1)
        projected, left_out = self.project(activations)
        direction = projected * scale[:kept]
        if not self.settings["unit_length"]:
            return np.column_stack([direction, left_out * scale[kept]]) / self.sigma
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        shortest, longest = self.settings["shortest_row"], self.settings["longest_row"]
        length = np.maximum(np.linalg.norm(activations, axis=1), 1e-30)
        excess = np.clip(np.maximum(length / longest, shortest / length), 1, 1e6)
        last = np.hypot(
            left_out * scale[kept] / np.maximum(length, longest / 100), 4 * (excess - 1)
        )
        points: Array = np.column_stack([direction, last]) / self.sigma
        return points

    def fields(self, points: Array, predictions: Array) -> tuple[Array, Array, Array]:
        """log p, A and B, each for the own class, the others and the whole."""
        exponents = points.astype(np.float32) @ self.centres.T + self.biases
        peak = exponents.max(1)
        weights = np.exp(exponents - peak[:, None])
        own = weights * (self.labels == predictions[:, None])
        both = np.concatenate([own, weights - own])
        sums = np.column_stack([both.sum(1), both @ self.half_squares, both @ self.centres])
        parts = sums.astype(np.float64).reshape(2, len(points), -1)
        parts = np.concatenate([parts, parts.sum(0, keepdims=True)])
        mass = parts[..., 0]
        centroid = parts[..., 2:] / mass[..., None]
        half_square = (points**2).sum(1) / 2
        slope = ((centroid - points) ** 2).sum(2) / 4
        mean_half_square = parts[..., 1] / mass - (centroid * points).sum(2) + half_square
        curvature = mean_half_square - points.shape[1] / 2 - slope
        return np.log(mass) + peak - half_square, curvature, slope

    def distance(self, name: str, rows: Array) -> Array:
        """From the Gaussians of that name, as core/model/model.h defines it."""
        arrays, axes = self.arrays, self.settings[f"{name}_class_axes"]
        if f"{name}_origin" not in arrays:
            return np.zeros(len(rows))
        weights = arrays[f"{name}_weights"]
        centred = (rows - arrays[f"{name}_origin"]) / self.settings[f"{name}_unit"]
        whitened = centred.astype(np.float32) @ arrays[f"{name}_whitening"][:, : len(weights)]
        means = arrays[f"{name}_means"][:, : self.settings[f"{name}_classes"]]
        distance: Array = whitened**2 @ weights + (whitened[:, :axes] @ means[:-1] + means[-1]).min(
            1
        )
        return distance

    def novelty_scores(self, activations: Array, points: Array, log_p: Array) -> Array:
        arrays = self.arrays
        activations = activations * arrays.get("column_scales", 1)
        if activations.shape[1] == len(arrays["spread_origin"]):
            spread = self.distance("spread", activations)
        else:
            projected, left_out = self.project(activations)
            plain = np.column_stack([projected, np.linalg.norm(activations, axis=1)])
            spread = self.distance("spread", plain)
            spread += (left_out * self.settings["left_out_weight"]) ** 2
        signs = (-log_p, spread, self.distance("between", points * self.sigma))
        steps = [
            np.interp(sign, knots, np.arange(17))
            + np.maximum(sign - knots[16], 0) * 8 / max(knots[16] - knots[8], 1e-9)
            for sign, knots in zip(signs, arrays["sign_knots"], strict=True)
        ]
        surprises = np.minimum(self.settings["sign_step"] * np.array(steps), 700)
        scores: Array = np.log(arrays["sign_weights"] @ np.exp(surprises))
        return scores

    def hedged(self, error: Array, scores: Array, novelty: Array) -> Array:
        table = self.arrays["novelty_table"]
        tenfold = table[len(table) * 199 // 200] - table[len(table) * 19 // 20]
        rarity = 10 ** np.clip((scores - table[-1]) / tenfold, 0, 40) / (1 - novelty)
        odds = (self.settings["stranger_tail"] * rarity) ** 2
        guess = 1 - 1 / self.settings["classes"]
        hedged: Array = error + odds / (1 + odds) * np.maximum(guess - error, 0)
        return hedged

    def score(self, outputs: Array, activations: Array) -> dict[str, Array]:
        settings, arrays = self.settings, self.arrays
        outputs = np.asarray(outputs, np.float64)
        predictions = outputs.argmax(1)
        activations = np.asarray(activations, np.float64)
        points = self.points(activations)
        log_p, curvature, slope = self.fields(points, predictions)
        p = np.exp(np.minimum(log_p[2] - settings["log_density_scale"], 0))
        raw = raw_modes(p, curvature[2], slope[2], settings["modes"], settings["damping"])

        predicted = np.arange(outputs.shape[1]) == predictions[:, None]
        others = np.where(predicted, -np.inf, outputs)
        top, runner_up = outputs.max(1), others.max(1)
        log_rest = runner_up + np.log(np.exp(others - runner_up[:, None]).sum(1))
        centred = outputs - outputs.mean(1, keepdims=True)
        ratio, off_plane = log_p[0] - log_p[1], points[:, -1] ** 2 / 4
        curvatures = np.arcsinh(curvature[:2] - off_plane)
        slopes = np.arcsinh(np.sqrt(np.maximum(slope[:2] - off_plane, 0)))
        named = {
            "log_odds": top - log_rest,
            "soft_log_odds": np.arcsinh(top - log_rest),
            "gap": top - runner_up,
            "sharpness": centred.max(1) / np.linalg.norm(centred, axis=1),
            "positive": predictions == 1,
            "density": np.arcsinh(log_p[2]),
            "ratio": np.clip(ratio, -20, 20),
            "soft_ratio": np.arcsinh(ratio),
            "class_unseen": np.zeros(len(outputs)),
            "own_curvature": curvatures[0],
            "others_curvature": curvatures[1],
            "own_slope": slopes[0],
            "others_slope": slopes[1],
        } | {f"mode_{k}": mode for k, mode in enumerate(np.arcsinh(raw).T)}
        used = np.flatnonzero(arrays["linear_weights"])
        features = np.column_stack([named[settings["features"][i]] for i in used])
        features = features.clip(arrays["linear_lows"][used], arrays["linear_highs"][used])
        log_odds = features @ arrays["linear_weights"][used] + settings["linear_intercept"]
        if "linear_knots" in arrays:
            knots, values = arrays["linear_knots"], arrays["linear_knot_values"]
            at = np.searchsorted(knots[1:-1], log_odds)
            log_odds = values[at] + (log_odds - knots[at]) * (np.diff(values) / np.diff(knots))[at]

        novelty_scores = self.novelty_scores(activations, points, log_p[2])
        novelty = rank(arrays["novelty_table"], novelty_scores)
        count = len(arrays["novelty_table"])
        beyond = 1 - novelty * (count + 1) / count
        odds = (settings["novelty_tail"] / np.maximum(beyond, 1e-9)) ** settings["novelty_power"]
        unfamiliar = np.where(beyond < 0.5 / count, 1e100, odds)
        uncertainty = rank(arrays["uncertainty_table"], np.log(np.exp(log_odds) + unfamiliar))
        doubt = log_odds if settings["sets_use_error_probability"] else log_rest - top
        set_scores = outputs - (log_rest + np.logaddexp(0, -doubt))[:, None]
        energies = raw + arrays["energies"]
        return {
            "uncertainty": uncertainty,
            "flagged": uncertainty > 1 - settings["flag_rate"],
            "novelty": novelty,
            "modes": energies[:, 1:],
            "mode_mean": energies[:, 1:].mean(1),
            "mode_std": energies[:, 1:].std(1),
            "potential": energies[:, 0],
            "log_density": log_p[2],
            "prediction": predictions,
            "error_probability": self.hedged(1 / (1 + np.exp(-log_odds)), novelty_scores, novelty),
            "prediction_set": predicted | (set_scores >= arrays["set_thresholds"]),
        }
