"""Extracts outputs and activations of two pretrained networks, as cases for quality.py.

    python bench/quality_networks.py images --unfamiliar kmnist_test.npz --into CASES
    python bench/quality_networks.py text --sentences hutto_ICWSM_2014.tar.gz --into CASES

docs/quality.md says where the data comes from.
"""

import argparse
import tarfile
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from augmented import fashion
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegressionCV
from timm.models import ResNet
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

Array = NDArray[Any]

IMAGE_NETWORK = "resnet18.a1_in1k"
IMAGE_SIDE = 96
TEXT_NETWORK = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
# Ratings run from -4 to 4; the network has no neutral class.
LEAST_POLARITY = 0.5


def save(case: Path, part: str, **arrays: Array) -> None:
    case.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        np.save(case / f"{part}_{name}.npy", array)


@torch.inference_mode()
def image_features(network: ResNet, images: Array) -> Array:
    mean, deviation = (
        torch.tensor(network.pretrained_cfg[key]).view(1, 3, 1, 1) for key in ("mean", "std")
    )
    features = []
    for batch in torch.tensor(images).split(32):
        grey = torch.nn.functional.interpolate(batch[:, None] / 255, IMAGE_SIDE, mode="bilinear")
        colour = ((grey - mean) / deviation).contiguous(memory_format=torch.channels_last)
        features.append(network(colour).numpy())
    return np.concatenate(features)


def extract_images(unfamiliar: Path, case: Path) -> None:
    """A frozen ImageNet ResNet-18 under a linear head trained on Fashion-MNIST."""
    network = timm.create_model(IMAGE_NETWORK, pretrained=True, num_classes=0).eval()
    images, labels = fashion("train")
    head = LogisticRegressionCV(
        Cs=[0.03, 0.1, 0.3, 1],
        l1_ratios=[0],
        cv=3,
        scoring="neg_log_loss",
        max_iter=500,
        use_legacy_attributes=False,
    )
    head.fit(image_features(network, images[:6000]), labels[:6000])

    def extract(part: str, images: Array, **labels: Array) -> None:
        activations = image_features(network, images)
        outputs = head.decision_function(activations).astype(np.float32)
        save(case, part, outputs=outputs, activations=activations, **labels)

    images, labels = fashion("t10k")
    extract("reference", images[:5000], labels=labels[:5000])
    extract("test", images[5000:], labels=labels[5000:])
    extract("ood", np.load(unfamiliar)["images"][:2000])


def rated_sentences(archive: Path, *sources: str) -> dict[str, float]:
    ratings = {}
    with tarfile.open(archive) as files:
        for source in sources:
            file = files.extractfile(f"hutto_ICWSM_2014/{source}_GroundTruth.txt")
            assert file is not None
            for line in file.read().decode().splitlines():
                _, rating, sentence = line.split("\t", 2)
                ratings[sentence] = float(rating)
    return ratings


@torch.inference_mode()
def text_rows(
    network: PreTrainedModel, tokeniser: PreTrainedTokenizerBase, sentences: list[str]
) -> dict[str, Array]:
    # Batches of similar length waste no time on padding.
    order = np.argsort([len(tokens) for tokens in tokeniser(sentences)["input_ids"]])
    outputs, activations = [], []
    hook = network.classifier.register_forward_pre_hook(lambda _, x: activations.append(x[0]))
    for batch in np.array_split(order, len(order) // 32):
        tokens = tokeniser([sentences[i] for i in batch], padding=True, return_tensors="pt")
        outputs.append(network(**tokens).logits)
    hook.remove()
    restore = np.argsort(order)
    return {
        "outputs": torch.cat(outputs).numpy()[restore],
        "activations": torch.cat(activations).numpy()[restore],
    }


def extract_text(archive: Path, case: Path) -> None:
    """DistilBERT tuned on film reviews, put to work on product reviews and tweets.

    The archive's film reviews are left out: the network was trained on those sentences.
    """
    tokeniser = AutoTokenizer.from_pretrained(TEXT_NETWORK)
    network = AutoModelForSequenceClassification.from_pretrained(TEXT_NETWORK).eval()
    random = np.random.default_rng(0)
    ratings = rated_sentences(archive, "amazonReviewSnippets", "tweets")
    polar = [sentence for sentence, rating in ratings.items() if abs(rating) >= LEAST_POLARITY]
    halves = np.array_split(random.permutation(len(polar)), 2)
    for part, half in zip(("reference", "test"), halves, strict=True):
        sentences = [polar[i] for i in half]
        labels = np.array([ratings[sentence] > 0 for sentence in sentences], np.int64)
        save(case, part, labels=labels, **text_rows(network, tokeniser, sentences))
    editorials = list(rated_sentences(archive, "nytEditorialSnippets"))
    chosen = [editorials[i] for i in random.permutation(len(editorials))[:1200]]
    save(case, "ood", **text_rows(network, tokeniser, chosen))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    kinds = parser.add_subparsers(dest="kind", required=True)
    images, text = kinds.add_parser("images"), kinds.add_parser("text")
    images.add_argument("--unfamiliar", type=Path, required=True, help="npz of 28 x 28 `images`")
    text.add_argument("--sentences", type=Path, required=True, help="VADER's rated sentences")
    for kind in (images, text):
        kind.add_argument("--into", type=Path, required=True, help="the folder of cases")
    options = parser.parse_args()
    if options.kind == "images":
        extract_images(options.unfamiliar, options.into / "fashion_resnet18")
    else:
        extract_text(options.sentences, options.into / "sentiment_distilbert")


if __name__ == "__main__":
    main()
