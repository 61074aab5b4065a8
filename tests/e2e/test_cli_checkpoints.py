"""`qipf fit --checkpoint`, against weights pooled in NumPy."""

import json
import os
import pickle
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from programs import BUILD, classifier_rows, column, fit, inspect, score
from safetensors.numpy import save_file

OUTPUTS = classifier_rows(300, seed=1)[0]
SHAPES = {"conv.bias": (7,), "conv.weight": (7, 3, 5, 5), "fc.weight": (90, 101), "scale": ()}


def tensor(shape):
    """Sixteenths, which bfloat16 holds exactly, on a slope, so that a wrong order shows."""
    noise = np.random.default_rng(1).integers(-30, 30, shape)
    return np.array((noise + np.indices(shape)[-1:].sum(0)) / 16, np.float32)


WEIGHTS = {name: tensor(shape) for name, shape in SHAPES.items()}
BUFFERS = {"bn.num_batches_tracked": np.array(5000), "mask": np.ones((4, 4), bool)}


def pool(names, most):
    flat = [WEIGHTS[name].ravel().astype(float) for name in names]
    run = 1
    while sum(-(-len(values) // run) for values in flat) > most:
        run += 1
    return [values[at : at + run].mean() for values in flat for at in range(0, len(values), run)]


def assert_pooled(folder, checkpoint, *flags, names=WEIGHTS, most=500):
    read, given = folder / "read.qipf", folder / "given.qipf"
    said = fit(read, "--checkpoint", checkpoint, "--max-centres", most, *flags, outputs=OUTPUTS)
    centres = pool(names, most)
    fit(given, "--recipe", "weights", centres=centres, outputs=OUTPUTS)
    assert (inspect(read)["recipe"], inspect(read)["centres"]) == ("weights", len(centres))
    found, wanted = (column(score(m, outputs=OUTPUTS[:50]), "log_density") for m in [read, given])
    np.testing.assert_allclose(found, wanted, rtol=1e-9)
    return said


@pytest.fixture
def checkpoint(tmp_path):
    save_file(WEIGHTS | BUFFERS, tmp_path / "model.safetensors", {"format": "pt"})
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("kind", [np.float32, np.float16, ml_dtypes.bfloat16, np.float64])
def test_safetensors(tmp_path, kind):
    tensors = {name: values.astype(kind) for name, values in WEIGHTS.items()}
    save_file(tensors | BUFFERS, tmp_path / "model.safetensors")
    said = assert_pooled(tmp_path, tmp_path / "model.safetensors")
    assert "Read 9623 weights in 4 tensors, and skipped 2 integer tensors" in said


def test_a_small_checkpoint_is_not_pooled(tmp_path, checkpoint):
    assert "Averaged" not in assert_pooled(tmp_path, checkpoint, most=9623)


@pytest.mark.parametrize(
    ("save", "kind", "order"), [(np.savez, "<f4", "C"), (np.savez_compressed, ">f2", "F")]
)
def test_npz(tmp_path, save, kind, order):
    tensors = {name: values.astype(kind, order) for name, values in WEIGHTS.items()}
    save(tmp_path / "model.npz", **BUFFERS, **tensors)
    assert_pooled(tmp_path, tmp_path / "model.npz")


def test_shards(tmp_path):
    folder = tmp_path / "net"
    folder.mkdir()
    files = {n: f"model-0000{i % 2 + 1}-of-00002.safetensors" for i, n in enumerate(WEIGHTS)}
    for file in set(files.values()):
        save_file({n: WEIGHTS[n] for n in WEIGHTS if files[n] == file}, folder / file)
    assert_pooled(tmp_path, folder)

    index = folder / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {}, "weight_map": files}))
    save_file(WEIGHTS, folder / "consolidated.safetensors")
    assert_pooled(tmp_path, folder)
    assert_pooled(tmp_path, index)

    first = folder / files["conv.bias"]
    assert "is one shard" in assert_pooled(tmp_path, first, names=["conv.bias", "fc.weight"])
    first.unlink()
    said = fit(tmp_path / "net.qipf", "--checkpoint", folder, outputs=OUTPUTS, status=1)
    assert f"{first}: No such file" in said


@pytest.mark.parametrize(
    ("selection", "flags", "names"),
    [
        (":conv.*", [], ["conv.bias", "conv.weight"]),
        ("", ["--include-tensors", "*.weight,scale"], ["conv.weight", "fc.weight", "scale"]),
        ("", ["--exclude-tensors", "fc.*"], ["conv.bias", "conv.weight", "scale"]),
        (":conv*", ["--exclude-tensors", "*bias"], ["conv.weight"]),
    ],
)
def test_patterns(tmp_path, checkpoint, selection, flags, names):
    assert_pooled(tmp_path, f"{checkpoint}{selection}", *flags, names=names)


def test_standardising_frees_the_scores_from_the_scale_of_the_weights(tmp_path):
    densities = []
    for scale in [1, 64]:
        np.savez(tmp_path / "model.npz", w=scale * WEIGHTS["conv.weight"])
        flags = ["--checkpoint", tmp_path / "model.npz", "--standardise"]
        fit(tmp_path / "net.qipf", *flags, outputs=OUTPUTS)
        densities.append(column(score(tmp_path / "net.qipf", outputs=OUTPUTS), "log_density"))
    np.testing.assert_allclose(*densities, rtol=1e-6)


def test_pickles_get_advice(tmp_path):
    with zipfile.ZipFile(tmp_path / "pytorch_model.bin", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    (tmp_path / "old.pth").write_bytes(pickle.dumps(WEIGHTS, protocol=2))
    for path in [tmp_path / "pytorch_model.bin", tmp_path / "old.pth", tmp_path]:
        said = fit(tmp_path / "net.qipf", "--checkpoint", path, outputs=OUTPUTS, status=1)
        assert "pickle" in said and "safetensors.torch.save_file" in said


def test_bad_checkpoints(tmp_path, checkpoint):
    def refusal(*flags, status=1):
        flags = ["--checkpoint", checkpoint, *flags]
        return fit(tmp_path / "net.qipf", *flags, outputs=OUTPUTS, status=status)

    assert "no tensor matches 'conv'" in refusal("--include-tensors", "conv")
    assert "no floating-point tensors" in refusal("--include-tensors", "mask")
    assert "--max-centres must be at least 4" in refusal("--max-centres", 3, status=2)
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    assert "truncated" in refusal()
    save_file(WEIGHTS | {"attn.mask": np.full(3, -np.inf)}, checkpoint)
    assert "attn.mask: it holds a NaN or an infinity" in refusal()
    save_file({"w": np.ones(4, ml_dtypes.float8_e4m3fn)}, checkpoint)
    assert "F8_E4M3 is not read" in refusal()
    checkpoint.write_text("1,2,3\n")
    assert "not a checkpoint" in refusal()
    assert not (tmp_path / "net.qipf").exists()


PEAK_KILOBYTES = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def test_two_gigabytes_fit_in_200_megabytes(tmp_path):
    size = 2**31
    header = json.dumps({"w": {"dtype": "F32", "shape": [size // 4], "data_offsets": [0, size]}})
    file = tmp_path / "sparse.safetensors"
    file.write_bytes(struct.pack("<Q", len(header)) + header.encode() + OUTPUTS.tobytes())
    os.truncate(file, 8 + len(header) + size)
    np.save(tmp_path / "outputs.npy", OUTPUTS)
    program = Path(os.environ.get("QIPF_PLAIN_BUILD", BUILD)) / "cli" / "qipf"
    command = [program, "fit", "-o", "net.qipf", "--checkpoint", file, "--outputs", "outputs.npy"]
    # A child's peak starts from its parent's, so the parent is a bare interpreter.
    said = subprocess.check_output([sys.executable, "-c", PEAK_KILOBYTES, *command], cwd=tmp_path)
    file.unlink()
    assert b"Read 536870912 weights" in said and int(said.split()[-1]) < 200_000
