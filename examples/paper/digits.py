"""Section 8.2: a handwritten 1 is turned until a perceptron misreads it (figure 9)."""

from functools import partial

import numpy as np
from lab import Array, Arrays, Lab, new_figure, print_table, rows_of
from perceptrons import Perceptrons
from scipy.ndimage import rotate
from scipy.special import softmax
from sklearn.metrics import roc_auc_score
from torch.nn.functional import cross_entropy

ANGLES = np.linspace(0, 180, 60)
DIGITS = 50
FIRST_LAYER, LAST_LAYER = slice(512), slice(-128, None)


def train(lab: Lab) -> Arrays:
    mnist = np.load(lab.data / "images/mnist_test.npz")
    images, labels = mnist["images"].astype(np.float32) / 255, mnist["labels"]
    training, held, spare = np.split(
        np.random.default_rng(0).permutation(len(labels)), [7000, 9000]
    )
    ones = images[spare[labels[spare] == 1][:DIGITS]]
    turned = np.array(
        [rotate(one, angle, reshape=False, order=1) for one in ones for angle in ANGLES]
    )

    def flat(images: Array) -> Array:
        return images.reshape(1, len(images), -1)

    network = Perceptrons(1, [784, 512, 256, 128, 10])
    x, y = flat(images[training]), np.eye(10)[None, labels[training]]
    network.learn(x, y, epochs=10, batch=100, rate=0.001, dropout=0, loss=cross_entropy)
    return {
        "pictures": turned[: len(ANGLES)],
        **network.observe("held", flat(images[held]), labels[held]),
        **network.observe("test", flat(turned), np.ones(len(turned))),
    }


def rotated_digit(lab: Lab) -> None:
    arrays = lab.cached("digits", partial(train, lab))
    lab.fit(
        "--recipe activations --query mean --silverman 20,30 --modes 10 --statistic std",
        **rows_of(arrays, "held", columns=FIRST_LAYER),
    )
    modes = lab.score(**rows_of(arrays, "test", columns=FIRST_LAYER))["mode_std"]
    lab.fit("", labels=arrays["held_labels"], **rows_of(arrays, "held", columns=LAST_LAYER))
    reference = lab.score(**rows_of(arrays, "test", columns=LAST_LAYER))["uncertainty"]
    logits = arrays["test_outputs"][0].astype(float)
    doubts = {
        "paper's recipe": modes,
        "`reference`": reference,
        "max-softmax": 1 - softmax(logits, 1).max(1),
    }
    wrong, first = logits.argmax(1) != 1, slice(len(ANGLES))

    figure, axes = new_figure(len(doubts) + 1, 1, 1.3)
    axes[0].imshow(np.hstack(list(arrays["pictures"][2::4])), cmap="gray_r", aspect="auto")
    axes[0].axis("off")
    for axis, (name, doubt) in zip(axes[1:], doubts.items(), strict=True):
        height = axis.get_xaxis_transform()
        axis.fill_between(ANGLES, 0, 1, where=wrong[first], color="pink", transform=height)
        axis.plot(ANGLES, doubt[first])
        axis.set(ylabel=name.strip("`"), xlim=(0, 180))
    axes[-1].set_xlabel("angle in degrees (pink: misread)")
    lab.save("rotated-digit", figure)
    table = [
        [name, *(roc_auc_score(wrong[rows], doubt[rows]) for doubt in doubts.values())]
        for name, rows in (("the one drawn", first), (f"{DIGITS} together", slice(None)))
    ]
    print_table("Figure 9: AUROC for misread rotations", ["digits", *doubts], table)
