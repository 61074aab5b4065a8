"""Captures a PyTorch module's outputs and one layer's activations, for fitting and for serving."""

import difflib
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

__all__ = ["Capture", "Captured", "Reference"]

_LABEL_KEYS = ("labels", "label")
# torch numbers its hooks with a counter that is not thread-safe.
_hook_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class Captured:
    result: Any  # what the module returned, untouched
    outputs: torch.Tensor
    activations: torch.Tensor


@dataclass(frozen=True, eq=False)
class Reference:
    outputs: NDArray[Any]
    activations: NDArray[Any]
    labels: NDArray[Any] | None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an .npz file whose arrays `qipf fit` reads as PATH:outputs and so on."""
        arrays: dict[str, Any] = {"outputs": self.outputs, "activations": self.activations}
        if self.labels is not None:
            arrays["labels"] = self.labels
        np.savez(path, **arrays)


def _main_tensor(value: object, what: str) -> torch.Tensor:
    if isinstance(value, Mapping) and "logits" in value:
        value = value["logits"]
    elif isinstance(value, Mapping) and len(value) == 1:
        (value,) = value.values()
    elif isinstance(value, tuple | list) and value:
        value = value[0]
    if not isinstance(value, torch.Tensor):
        raise TypeError(
            f"{what} must be a tensor, a tuple that starts with one, or a mapping with 'logits' "
            f"or a single entry, not {type(value).__name__}"
        )
    return value.detach()


def _as_rows(tensor: torch.Tensor) -> torch.Tensor:
    return tensor[:, None] if tensor.ndim == 1 else tensor.flatten(1)


def _average_pixels(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.ndim == 3 and 1 not in tensor.shape[1:]:
        raise ValueError(
            f"the layer gives shape {tuple(tensor.shape)}, in which either axis could hold the "
            "tokens: pass pool, such as pool=lambda x: x[:, 0] for the first token"
        )
    return tensor.flatten(2).mean(2) if tensor.ndim > 3 else tensor


def _split(batch: object) -> tuple[list[Any], dict[str, Any], Any]:
    """A loader's batch as the module's positional arguments, keyword arguments and labels."""
    if isinstance(batch, Mapping):
        labels = next((batch[key] for key in _LABEL_KEYS if key in batch), None)
        return [], {key: batch[key] for key in batch if key not in _LABEL_KEYS}, labels
    if not isinstance(batch, tuple | list):
        return [batch], {}, None
    *inputs, labels = batch if len(batch) > 1 else (*batch, None)
    if len(inputs) == 1 and isinstance(inputs[0], Mapping):
        return [], dict(inputs[0]), labels
    return inputs, {}, labels


def _to_numpy(value: object) -> NDArray[Any]:
    if isinstance(value, torch.Tensor):
        tensor: torch.Tensor = value
        widened = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
        value = widened.detach().cpu()
    return np.asarray(value).copy()  # loaders and CUDA graphs reuse their buffers


class Capture:
    """Calls `module` and keeps what goes into or comes out of the submodule named `layer`.

    `take="input"` on the last linear layer gives the penultimate activations. `pool` turns the
    layer's tensor into rows; by default images (N, C, H, W) are averaged over their pixels.
    The module is left as it was after each call, and threads may share one Capture.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        layer: str,
        *,
        take: Literal["input", "output"] = "output",
        pool: Callable[[torch.Tensor], torch.Tensor] = _average_pixels,
    ) -> None:
        layers = dict(module.named_modules(remove_duplicate=False))
        if layer not in layers:
            hints = difflib.get_close_matches(layer, layers) or list(layers)[-5:]
            raise ValueError(f"the module has no layer {layer!r}; it has {hints}, for example")
        if take not in ("input", "output"):
            raise ValueError(f"take must be 'input' or 'output', not {take!r}")
        self._module, self._layer, self._name = module, layers[layer], layer
        self._take, self._pool = take, pool

    def __call__(self, *arguments: object, **keywords: object) -> Captured:
        caller, seen = threading.get_ident(), []

        def keep(_: torch.nn.Module, *tensors: object) -> None:
            if threading.get_ident() == caller:
                tensor = _main_tensor(tensors[-1], f"the {self._take} of {self._name!r}")
                # Cloned, because an in-place ReLU further on would overwrite it.
                seen.append(_as_rows(self._pool(tensor)).clone())

        with _hook_lock:
            if self._take == "input":
                hook = self._layer.register_forward_pre_hook(keep)
            else:
                hook = self._layer.register_forward_hook(keep)
        with hook:
            result = self._module(*arguments, **keywords)
        if len(seen) != 1:
            raise RuntimeError(
                f"{self._name!r} ran {len(seen)} times in one call: name a layer that runs once"
            )
        return Captured(result, _as_rows(_main_tensor(result, "the module's result")), seen[0])

    def collect(self, loader: Iterable[Any]) -> Reference:
        """Runs the module in evaluation mode over a loader of examples it was not trained on.

        A batch is a tensor, a tuple of inputs with the labels last, or a mapping of keyword
        arguments with the labels, if any, under 'labels' or 'label'.
        """
        modes = [(module, module.training) for module in self._module.modules()]
        self._module.eval()
        try:
            with torch.no_grad():
                batches = [self._run(batch) for batch in loader]
        finally:
            for module, training in modes:
                module.training = training
        if not batches:
            raise ValueError("the loader gave no batches")
        labels = [batch.labels for batch in batches if batch.labels is not None]
        if labels and len(labels) != len(batches):
            raise ValueError(f"only {len(labels)} of {len(batches)} batches have labels")
        return Reference(
            np.concatenate([batch.outputs for batch in batches]),
            np.concatenate([batch.activations for batch in batches]),
            np.concatenate(labels) if labels else None,
        )

    def _run(self, batch: object) -> Reference:
        arguments, keywords, labels = _split(batch)
        captured = self(
            *map(self._to_device, arguments),
            **{key: self._to_device(value) for key, value in keywords.items()},
        )
        return Reference(
            _to_numpy(captured.outputs),
            _to_numpy(captured.activations),
            None if labels is None else _to_numpy(labels),
        )

    def _to_device(self, value: object) -> object:
        parameter = next(self._module.parameters(), None)
        if isinstance(value, torch.Tensor) and parameter is not None:
            return value.to(parameter.device)
        return value
