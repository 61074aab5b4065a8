"""Several ReLU perceptrons of one shape, trained side by side on data of their own."""

from collections.abc import Callable
from itertools import pairwise

import torch
from lab import Array, Arrays
from torch import Tensor, nn


class Perceptrons(nn.Module):
    """Every array has the copy as its first axis: copies × rows × columns."""

    def __init__(self, copies: int, widths: list[int]) -> None:
        super().__init__()
        torch.manual_seed(0)
        shapes = [(copies, *shape) for shape in pairwise(widths)]
        # Glorot's uniform start and zero biases.
        self.weights = nn.ParameterList(
            (2 * torch.rand(shape) - 1) * (6 / (shape[1] + shape[2])) ** 0.5 for shape in shapes
        )
        self.biases = nn.ParameterList(torch.zeros(copies, 1, width) for width in widths[1:])

    def forward(self, x: Tensor, dropout: float = 0) -> list[Tensor]:
        """Each hidden layer's activations, then the outputs."""
        *hidden, last = zip(self.biases, self.weights, strict=True)
        layers = []
        for bias, weight in hidden:
            layers.append(torch.baddbmm(bias, x, weight).relu())
            x = nn.functional.dropout(layers[-1], dropout)
        return [*layers, torch.baddbmm(last[0], x, last[1])]

    def learn(
        self,
        x: Array,
        y: Array,
        *,
        epochs: int,
        batch: int,
        rate: float,
        dropout: float,
        loss: Callable[[Tensor, Tensor], Tensor] = nn.functional.mse_loss,
    ) -> None:
        inputs, targets = torch.tensor(x).float(), torch.tensor(y).float()
        optimiser = torch.optim.Adam(self.parameters(), rate)
        for _ in range(epochs):
            for rows in torch.randperm(x.shape[1]).split(batch):
                optimiser.zero_grad()
                outputs = self(inputs[:, rows], dropout)[-1]
                loss(outputs.flatten(0, 1), targets[:, rows].flatten(0, 1)).backward()
                optimiser.step()

    @torch.no_grad()
    def observe(self, part: str, x: Array, y: Array) -> Arrays:
        *hidden, outputs = self(torch.tensor(x).float())
        return {
            f"{part}_outputs": outputs.numpy(),
            f"{part}_hidden": torch.cat(hidden, dim=2).numpy(),
            f"{part}_labels": y,
        }

    @torch.no_grad()
    def dropout_spread(self, x: Array, dropout: float, passes: int = 100) -> Array:
        inputs = torch.tensor(x).float()
        samples = torch.stack([self(inputs, dropout)[-1] for _ in range(passes)])
        spread: Array = samples.std(0)[..., 0].numpy()
        return spread
