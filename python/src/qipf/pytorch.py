"""Captures a PyTorch module's outputs and one layer's activations, for fitting and for serving."""

import difflib
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from ._layout import LAST, TELLING_LAYERS, Layouts, axis_of
from ._watch import hooked, keyword_input

__all__ = ["Capture", "Captured", "Reference"]

_LABEL_KEYS = ("labels", "label")
_BACKBONE_KEYS = ("last_hidden_state", "feature_maps")
_POOLS = ("mean", "first", "last")
_NO_LABEL = -100


@dataclass(frozen=True, eq=False)
class Captured:
    result: Any  # what the module returned, untouched
    outputs: torch.Tensor
    activations: torch.Tensor
    lengths: torch.Tensor | None = None  # with rows="tokens": how many rows each sequence has


@dataclass(frozen=True, eq=False)
class Reference:
    outputs: NDArray[Any]
    activations: NDArray[Any]
    labels: NDArray[Any] | None
    lengths: NDArray[Any] | None = None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an .npz file whose arrays `qipf fit` reads as PATH:outputs and so on."""
        np.savez(path, **{name: rows for name, rows in vars(self).items() if rows is not None})


def _main_tensor(value: object, what: str) -> torch.Tensor:
    if isinstance(value, Mapping):
        keys = [key for key in ("logits", *_BACKBONE_KEYS) if key in value]
        if keys or len(value) == 1:
            value = value[(keys or list(value))[0]]
        if keys == ["feature_maps"] and isinstance(value, tuple | list):
            value = value[-1]
    elif isinstance(value, tuple | list) and value:
        value = value[0]
    if not isinstance(value, torch.Tensor):
        raise TypeError(
            f"{what} must be a tensor, a tuple that starts with one, or a mapping with 'logits', "
            f"'last_hidden_state' or a single entry, not {type(value).__name__}"
        )
    return value.detach()


def _is_backbone(result: object) -> bool:
    return (
        isinstance(result, Mapping)
        and "logits" not in result
        and any(key in result for key in _BACKBONE_KEYS)
    )


def _as_rows(tensor: torch.Tensor) -> torch.Tensor:
    return tensor[:, None] if tensor.ndim == 1 else tensor.flatten(1)


def _named_inputs(
    module: torch.nn.Module, arguments: Iterable[object], keywords: Mapping[str, object]
) -> dict[str, torch.Tensor]:
    """A call's tensors by name, whether they came by position, by keyword or in a mapping."""
    names = list(inspect.signature(module.forward).parameters)
    named: dict[str, object] = {}
    for place, value in enumerate(arguments):
        name = names[place] if place < len(names) else str(place)
        named.update(value if isinstance(value, Mapping) else {name: value})
    named.update(keywords)
    return {name: value for name, value in named.items() if isinstance(value, torch.Tensor)}


def _mask(inputs: Mapping[str, torch.Tensor], layer: str = "") -> torch.Tensor | None:
    """An encoder-decoder's result, and its layers outside `encoder`, have the decoder's tokens."""
    decoding = "decoder_input_ids" in inputs and "encoder" not in layer.split(".")
    return inputs.get("decoder_attention_mask" if decoding else "attention_mask")


def _real_tokens(tokens: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
    """(N, T), true where (N, T, C) is not padding."""
    if mask is None:
        return torch.ones(tokens.shape[:2], dtype=torch.bool, device=tokens.device)
    if mask.shape != tokens.shape[:2]:
        raise ValueError(
            f"attention_mask has shape {tuple(mask.shape)}, which does not fit tokens of shape "
            f"{tuple(tokens.shape)}: name another layer, or pass pool a function"
        )
    if (mask < 0).any():
        raise ValueError("attention_mask must hold 1 for a token and 0 for padding")
    return mask.to(tokens.device) != 0


def _pool_tokens(tokens: torch.Tensor, mask: torch.Tensor | None, how: str) -> torch.Tensor:
    """(N, T, C) as (N, C). A row of nothing but padding gives NaN, which is never scored."""
    chosen = _real_tokens(tokens, mask)
    if how != "mean":
        counts = chosen.cumsum(1)
        chosen = chosen & (counts == (1 if how == "first" else counts[:, -1:]))
    wide = tokens.to(torch.promote_types(tokens.dtype, torch.float32))  # half floats overflow
    mean = wide.masked_fill(~chosen[..., None], 0).sum(1) / chosen.sum(1, keepdim=True)
    return mean.to(tokens.dtype) if tokens.is_floating_point() else mean


def _token_rows(tensor: torch.Tensor, mask: torch.Tensor | None, what: str) -> torch.Tensor:
    if tensor.ndim != 3:
        raise ValueError(f"rows='tokens' needs (N, T, C), but {what} is {tuple(tensor.shape)}")
    return tensor[_real_tokens(tensor, mask)]


def _token_labels(labels: NDArray[Any], inputs: Mapping[str, torch.Tensor]) -> NDArray[Any]:
    ids, mask = inputs.get("input_ids"), _mask(inputs)
    if ids is not None and labels.shape == ids.shape:
        labelled = labels != _NO_LABEL
        if labelled.sum() > 3 and (labels == _to_numpy(ids))[labelled].all():
            raise ValueError(
                "the labels repeat input_ids, but a language model's logits predict the next "
                f"token: shift the labels one place to the left, and end them with {_NO_LABEL}"
            )
    if mask is not None and labels.shape[:2] == mask.shape:
        labels = labels[_to_numpy(mask) != 0]
    elif labels.ndim > 1:
        labels = labels.reshape(-1, *labels.shape[2:])
    return labels


def _refuse_token_logits(
    outputs: torch.Tensor, result: object, others: Iterable[torch.Tensor]
) -> None:
    """Flattened, (N, T, C) would pass for T x C classes. A forecast's (N, H, D) may be flattened.

    Tokens are told by their name, or by a sequence of the same length among `others`.
    """
    if outputs.ndim != 3 or 1 in outputs.shape[1:]:
        return
    lengths = [
        other.shape[1]
        for other in others
        if other.ndim == 3 or (other.ndim == 2 and not other.is_floating_point())
    ]
    named_logits = isinstance(result, Mapping) and "logits" in result
    if named_logits or any(length in outputs.shape[1:] for length in lengths):
        raise ValueError(
            f"the module's result has shape {tuple(outputs.shape)}, a prediction for each token: "
            "pass rows='tokens' to score each, or outputs=, a function that turns the result into "
            "one row for each example"
        )


def _check_counts(batch: Reference) -> None:
    arrays = {"outputs": batch.outputs, "activations": batch.activations, "labels": batch.labels}
    counts = {name: len(rows) for name, rows in arrays.items() if rows is not None}
    if len(set(counts.values())) > 1:
        found = ", ".join(f"{count} rows of {name}" for name, count in counts.items())
        raise ValueError(f"a batch gave {found}: the layer and pool must keep one row for each")


def _all_alike(rows: NDArray[Any]) -> bool:
    """True if the rows differ by no more than rounding."""
    low, high = rows.min(0).astype(float), rows.max(0).astype(float)
    return bool((high - low <= 1e-5 * np.abs(high).max()).all())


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

    `take="input"` on the last linear layer gives the penultimate activations.

    By default feature maps are averaged over their pixels, and tokens (N, T, C) over those that
    the call's `attention_mask` keeps. `pool` may instead be "mean", "first" or "last" of the kept
    tokens, or a function from the layer's tensor to rows. `channel_axis` names the channels where
    the layers that run leave that in doubt. `rows="tokens"` gives a row for each kept token, with
    each sequence's count in `lengths`; without it, token logits are refused.

    The outputs are the module's result if that is a tensor, or else a tuple's first item, a
    mapping's `logits` or only entry, or a backbone's pooled embedding. `outputs` is a function that
    picks others from the result.

    The module is left as it was after each call, and threads may share one Capture.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        layer: str,
        *,
        take: Literal["input", "output"] = "output",
        pool: Callable[[torch.Tensor], torch.Tensor]
        | Literal["mean", "first", "last"]
        | None = None,
        channel_axis: int | None = None,
        rows: Literal["examples", "tokens"] = "examples",
        outputs: Callable[[Any], torch.Tensor] | None = None,
    ) -> None:
        layers = dict(module.named_modules(remove_duplicate=False))
        if layer not in layers:
            hints = difflib.get_close_matches(layer, layers) or list(layers)[-5:]
            raise ValueError(f"the module has no layer {layer!r}; it has {hints}, for example")
        if take not in ("input", "output"):
            raise ValueError(f"take must be 'input' or 'output', not {take!r}")
        if not (pool is None or callable(pool) or pool in _POOLS):
            raise ValueError(f"pool must be a function or one of {_POOLS}, not {pool!r}")
        if rows not in ("examples", "tokens"):
            raise ValueError(f"rows must be 'examples' or 'tokens', not {rows!r}")
        if rows == "tokens" and isinstance(pool, str):
            raise ValueError(f"rows='tokens' keeps every token, so pool={pool!r} does not apply")
        if channel_axis == 0:
            raise ValueError("channel_axis cannot be 0, which counts the examples")
        self._module, self._layer, self._name = module, layers[layer], layer
        self._take, self._pool, self._outputs = take, pool, outputs
        self._by_token, self._channel_axis = rows == "tokens", channel_axis
        # Watching every layer costs time, so it ends once the layer's channels are known.
        self._learning_axis = channel_axis is None and not callable(pool)

    def __call__(self, *arguments: object, **keywords: object) -> Captured:
        result, tensor, layouts = self._watch(arguments, keywords)
        inputs = _named_inputs(self._module, arguments, keywords)
        activations = self._activation_rows(tensor, _mask(inputs, self._name), layouts)
        picked = self._outputs(result) if self._outputs else result
        outputs = self._output_rows(picked, tensor, inputs)
        lengths = None
        if self._by_token:
            lengths = _real_tokens(_main_tensor(picked, "the result"), _mask(inputs)).sum(1)
        return Captured(result, outputs, _as_rows(activations), lengths)

    def _watch(
        self, arguments: Iterable[object], keywords: Mapping[str, object]
    ) -> tuple[Any, torch.Tensor, Layouts]:
        seen, layouts = [], Layouts()

        def keep(value: object) -> None:
            # Cloned, because an in-place ReLU further on would overwrite it.
            seen.append(_main_tensor(value, f"the {self._take} of {self._name!r}").clone())

        def note(layer: torch.nn.Module, given: Iterable[object], output: object) -> None:
            for tensor in (*given, output):
                layouts.note(layer, tensor)

        layer = self._layer
        if self._take == "input":
            watches = [
                hooked(
                    layer.register_forward_pre_hook, lambda _, given: keep(given) if given else None
                ),
                keyword_input(layer, keep),
            ]
        else:
            watches = [hooked(layer.register_forward_hook, lambda _, __, output: keep(output))]
        if self._learning_axis:
            telling = [each for each in self._module.modules() if isinstance(each, TELLING_LAYERS)]
            watches += [hooked(each.register_forward_hook, note) for each in telling]
        with ExitStack() as stack:
            for watch in watches:
                stack.enter_context(watch)
            result = self._module(*arguments, **keywords)
        if len(seen) != 1:
            raise RuntimeError(
                f"{self._name!r} ran {len(seen)} times in one call: name a layer that runs once"
            )
        return result, seen[0], layouts

    def _activation_rows(
        self, tensor: torch.Tensor, mask: torch.Tensor | None, layouts: Layouts
    ) -> torch.Tensor:
        if callable(self._pool):
            tensor = self._pool(tensor).clone()  # a slice would keep the whole tensor alive
            if not self._by_token or tensor.ndim < 3:
                return tensor
        if tensor.ndim > 3 and not self._by_token:
            return self._average_pixels(tensor, layouts)
        self._learning_axis = False
        if tensor.ndim < 3 and not self._by_token:
            return tensor
        shape = tuple(tensor.shape)
        tokens = tensor.movedim(self._channel_axis or axis_of(self._layer, shape) or LAST, LAST)
        if self._by_token:
            return _token_rows(tokens, mask, "the layer")
        masked = mask is not None and mask.shape == tokens.shape[:2]
        if masked or self._pool or self._channel_axis:
            return _pool_tokens(tokens, mask, self._pool if isinstance(self._pool, str) else "mean")
        if 1 in shape[1:]:
            return tensor
        raise ValueError(
            f"the layer gives shape {shape}, and no attention_mask shows which axis holds the "
            "tokens: pass pool='mean' to average (N, T, C), or channel_axis=1 for (N, C, T)"
        )

    def _average_pixels(self, tensor: torch.Tensor, layouts: Layouts) -> torch.Tensor:
        shape = tuple(tensor.shape)
        if self._pool in ("first", "last"):
            raise ValueError(f"pool={self._pool!r} needs tokens, but the layer gives shape {shape}")
        axis = self._channel_axis or axis_of(self._layer, shape) or layouts.channel_axis(shape)
        if axis is None:
            raise ValueError(
                f"the layer gives shape {shape}, in which either end could hold the channels: "
                "pass channel_axis=1 for (N, C, H, W) or channel_axis=-1 for (N, H, W, C)"
            )
        self._channel_axis, self._learning_axis = axis, False
        return tensor.movedim(axis, 1).flatten(2).mean(2)

    def _output_rows(
        self, result: object, layer_tensor: torch.Tensor, inputs: Mapping[str, torch.Tensor]
    ) -> torch.Tensor:
        mask = _mask(inputs)
        outputs = _main_tensor(result, "the module's result")
        if self._by_token:
            return _token_rows(outputs, mask, "the module's result")
        if isinstance(result, Mapping) and _is_backbone(result):
            # With no head there are no logits, so the embedding stands in for them.
            if result.get("pooler_output") is not None:
                outputs = result["pooler_output"].detach()
            elif outputs.ndim == 3:
                outputs = _pool_tokens(outputs, mask, "mean")
            elif outputs.ndim > 3:
                outputs = outputs.flatten(2).mean(2)
        _refuse_token_logits(outputs, result, [layer_tensor, *inputs.values()])
        return _as_rows(outputs)

    def collect(self, loader: Iterable[Any]) -> Reference:
        """Runs the module in evaluation mode over a loader of examples it was not trained on.

        A batch is a tensor, a tuple of inputs with the labels last, or a mapping of keyword
        arguments with the labels, if any, under 'labels' or 'label'. Batches are moved to the
        module's device, and its mode is restored afterwards. Unequal row counts and identical
        activations are refused.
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
        lengths = [batch.lengths for batch in batches if batch.lengths is not None]
        reference = Reference(
            np.concatenate([batch.outputs for batch in batches]),
            np.concatenate([batch.activations for batch in batches]),
            np.concatenate(labels) if labels else None,
            np.concatenate(lengths) if lengths else None,
        )
        if _all_alike(reference.activations) and not _all_alike(reference.outputs):
            raise ValueError(
                f"every example has the same activations at {self._name!r}, as a decoder's first "
                "token does: name another layer, or pass pool='mean' or pool='last'"
            )
        return reference

    def _run(self, batch: object) -> Reference:
        arguments, keywords, labels = _split(batch)
        captured = self(
            *map(self._to_device, arguments),
            **{key: self._to_device(value) for key, value in keywords.items()},
        )
        labels = None if labels is None else np.atleast_1d(_to_numpy(labels))
        if labels is not None and self._by_token:
            labels = _token_labels(labels, _named_inputs(self._module, arguments, keywords))
        lengths = None if captured.lengths is None else _to_numpy(captured.lengths)
        rows = Reference(
            _to_numpy(captured.outputs), _to_numpy(captured.activations), labels, lengths
        )
        _check_counts(rows)
        return rows

    def _to_device(self, value: object) -> object:
        parameter = next(self._module.parameters(), None)
        if isinstance(value, torch.Tensor) and parameter is not None:
            return value.to(parameter.device)
        return value
