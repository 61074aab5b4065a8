"""Section 8.2: finding the errors of a pretrained network adapted to K-MNIST (figure 12)."""

import json
import resource
import time
from functools import partial
from typing import Any

import numpy as np
import timm
import torch
from lab import Array, Arrays, Lab, new_figure, print_table
from safetensors.torch import load_file, save_file
from scipy.special import softmax
from sklearn.metrics import roc_auc_score, roc_curve
from torch import Tensor, nn

POOLED_WEIGHTS = 33736
# Every convolution and the first dense layer.
TENSORS = ("--include-tensors", "stem.0.weight,*conv*,*downsample.0*,dense.*")
# The paper makes 500 passes. They are timed, but fewer score the whole test set.
TIMED_PASSES, SCORED_PASSES = 500, 40


class Network(nn.Module):
    """The first three stages of ResNet-18, the last of them trainable, under two dense layers."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        base: Any = timm.create_model("resnet18.a1_in1k", pretrained=pretrained)
        self.stem = nn.Sequential(base.conv1, base.bn1, base.act1, base.maxpool)
        self.frozen = nn.Sequential(*base.layer1, *base.layer2)
        self.tuned = base.layer3
        self.dense = nn.Linear(1024, 1024)
        self.last = nn.Linear(1024, 10)

    def forward(self, images: Tensor, sample: bool = False) -> tuple[Tensor, Tensor]:
        return self.upper(self.lower(images, sample), sample)

    def lower(self, images: Tensor, sample: bool = False) -> Tensor:
        x: Tensor = self.stem(images)
        for block in self.frozen:
            x = block(nn.functional.dropout(x, 0.1, sample))
        return x

    def upper(self, x: Tensor, sample: bool = False) -> tuple[Tensor, Tensor]:
        """The logits and the dense layer's activations."""
        for block in self.tuned:
            x = block(nn.functional.dropout(x, 0.1, sample))
        hidden = self.dense(nn.functional.dropout(x.flatten(1), 0.2, sample)).relu()
        dropped = nn.functional.dropout(hidden, 0.2 if sample else 0.5, sample or self.training)
        return self.last(dropped), hidden


def kmnist(lab: Lab) -> dict[str, tuple[Tensor, Tensor]]:
    arrays = np.load(lab.data / "images/kmnist_test.npz")
    grey = nn.functional.pad(torch.tensor(arrays["images"])[:, None] / 255, (2, 2, 2, 2))
    images, labels = ((grey - 0.45) / 0.225).expand(-1, 3, -1, -1), torch.tensor(arrays["labels"])
    parts = np.split(np.random.default_rng(0).permutation(len(labels)), [6000, 8000])
    names = ("train", "held", "test")
    return {n: (images[rows], labels[rows].long()) for n, rows in zip(names, parts, strict=True)}


def fine_tune(images: Tensor, labels: Tensor) -> Network:
    torch.manual_seed(0)
    network = Network(pretrained=True).eval()
    with torch.no_grad():
        features = torch.cat([network.lower(batch) for batch in images.split(128)])
    optimiser = torch.optim.Adam(network.train().parameters(), 0.001)
    for _ in range(12):
        for rows in torch.randperm(len(labels)).split(128):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network.upper(features[rows])[0], labels[rows]).backward()
            optimiser.step()
    return network.eval()


@torch.no_grad()
def dropout_spread(network: Network, images: Tensor, passes: int) -> Array:
    """The deviation, over the passes, of the predicted class's probability."""
    spreads = []
    for batch in images.split(max(1, 160 // passes)):
        samples = network(batch.repeat(passes, 1, 1, 1), sample=True)[0].softmax(1)
        deviations = samples.view(passes, len(batch), -1).std(0)
        spreads.append(deviations.gather(1, network(batch)[0].argmax(1, keepdim=True))[:, 0])
    return np.concatenate(spreads)


def train(lab: Lab) -> Arrays:
    parts = kmnist(lab)
    network = fine_tune(*parts.pop("train"))
    save_file(network.state_dict(), lab.cache / "transfer.safetensors")
    arrays = {"dropout_spread": dropout_spread(network, parts["test"][0], SCORED_PASSES)}
    for part, (images, labels) in parts.items():
        with torch.no_grad():
            logits, hidden = network(images)
        named = {"outputs": logits, "activations": hidden, "labels": labels}
        arrays |= {f"{part}_{name}": tensor.numpy() for name, tensor in named.items()}
    return arrays


@torch.no_grad()
def trained_dropout(network: Network, activations: Array) -> tuple[Array, float]:
    """Only the dropout that the network was trained with, which is kinder to the method."""
    torch.manual_seed(0)
    start = time.process_time()
    spreads = []
    for hidden in torch.tensor(activations):
        samples = network.last(nn.functional.dropout(hidden.expand(TIMED_PASSES, -1), 0.5))
        spreads.append(samples.softmax(1)[:, network.last(hidden).argmax()].std().item())
    return np.array(spreads), (time.process_time() - start) * 1000 / len(spreads)


def dropout_milliseconds(network: Network, images: Tensor) -> float:
    start = time.process_time()
    dropout_spread(network, images, TIMED_PASSES)
    return (time.process_time() - start) * 1000 / len(images)


def timed_score(lab: Lab, field: str, **arrays: Array) -> tuple[Array, float]:
    """One field, and the processor milliseconds a row of the whole `qipf score` process."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    values = lab.score(**arrays)[field]
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return values, seconds * 1000 / len(values)


def transfer(lab: Lab) -> None:
    arrays = lab.cached("transfer", partial(train, lab))
    held = {name: arrays[f"held_{name}"] for name in ("outputs", "activations", "labels")}
    logits = arrays["test_outputs"]
    network = Network(pretrained=False).eval()
    network.load_state_dict(load_file(lab.cache / "transfer.safetensors"))
    milliseconds = dropout_milliseconds(network, kmnist(lab)["test"][0][:5])
    methods = {
        "MC dropout, every block": (arrays["dropout_spread"], milliseconds),
        "MC dropout, as trained": trained_dropout(network, arrays["test_activations"]),
    }
    for name, flags in (("paper's recipe, `--exact`", ["--exact"]), ("paper's recipe", [])):
        lab.fit(
            f"--max-centres {POOLED_WEIGHTS} --sigma 1 --modes 8 --query top --statistic mean",
            *("--checkpoint", lab.cache / "transfer.safetensors", *TENSORS, *flags),
            outputs=held["outputs"],
        )
        methods[name] = timed_score(lab, "mode_mean", outputs=logits)
    centres = json.loads(lab.qipf("inspect", lab.model, "--json"))["centres"]
    lab.fit("", **held)
    methods["`reference`"] = timed_score(
        lab, "error_probability", outputs=logits, activations=arrays["test_activations"]
    )
    methods["max-softmax"] = (1 - softmax(logits.astype(float), 1).max(1), 0.0)

    wrong = logits.argmax(1) != arrays["test_labels"]
    figure, axis = new_figure(1, 1, 4.5)
    figure.set_figwidth(5.5)
    for name, (doubt, _) in methods.items():
        if "exact" not in name:
            axis.item().plot(*roc_curve(wrong, doubt)[:2], label=name.strip("`"))
    axis.item().set(xlabel="share of right answers flagged", ylabel="share of errors caught")
    axis.item().legend(loc="center right")
    lab.save("transfer", figure)
    print_table(
        f"Figure 12: {wrong.sum()} errors in {len(wrong)} images, {centres} pooled weights",
        ["method", "error AUROC", "processor ms an image"],
        [[name, roc_auc_score(wrong, doubt), ms] for name, (doubt, ms) in methods.items()],
    )
