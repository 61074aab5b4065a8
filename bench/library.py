"""Fits with the `qipf` program and scores through libqipf.so, as a C caller would."""

import ctypes as c
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FLOAT32 = 1  # QIPF_F32


class Matrix(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("rows", c.c_size_t),
        ("columns", c.c_size_t),
        ("dtype", c.c_int),
    ]


class Result(c.Structure):
    _fields_ = [
        ("status", c.c_int),
        ("fields", c.c_uint32),
        ("error", c.c_char_p),
        ("flagged", c.c_bool),
        ("prediction", c.c_int32),
        ("uncertainty", c.c_double),
        ("novelty", c.c_double),
        ("error_probability", c.c_double),
        ("log_density", c.c_double),
        ("potential", c.c_double),
        ("mode_mean", c.c_double),
        ("mode_std", c.c_double),
        ("modes", c.POINTER(c.c_double)),
        ("intervals", c.c_void_p),
        ("prediction_set", c.c_void_p),
    ]


class Build:
    """A build folder, and a temporary one for the files that its programs read and write."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.files = tempfile.TemporaryDirectory()
        self.library = c.CDLL(str(self.folder / "core" / "libqipf.so"))
        self.library.qipf_workspace_new.restype = c.c_void_p
        self.library.qipf_results_new.restype = c.POINTER(Result)

    def path(self, name: str) -> Path:
        return Path(self.files.name) / name

    def command(self, *words: object, **flags: object) -> list[str]:
        """A `qipf` command line. An array stands for a file that holds it."""
        command = [str(self.folder / "cli" / "qipf"), *map(str, words)]
        for name, value in flags.items():
            if isinstance(value, np.ndarray):
                np.save(self.path(name), value)
                value = self.path(f"{name}.npy")
            command += [f"--{name.replace('_', '-')}", str(value)]
        return command

    def fit(self, name: str, **flags: object) -> "Model":
        path = self.path(f"{name}.qipf")
        done = subprocess.run(
            self.command("fit", out=path, **flags), capture_output=True, check=False, text=True
        )
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return Model(self.library, path)

    def kernel(self) -> str:
        name = c.c_char_p()
        self.library.qipf_kernel_name(c.byref(name), None)
        return (name.value or b"").decode()


class Model:
    def __init__(self, library: c.CDLL, path: Path) -> None:
        self.library, self.path = library, path
        self.handle = c.c_void_p()
        self.error = c.create_string_buffer(512)
        self.check(library.qipf_model_load(bytes(path), c.byref(self.handle), self.error))
        self.workspace = c.c_void_p(library.qipf_workspace_new())

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.error.value.decode())

    def scorer(
        self, batch: int, outputs: Array | None = None, activations: Array | None = None
    ) -> Callable[[], "c._Pointer[Result]"]:
        """A function that scores all the rows, `batch` at a time, and returns the last results."""
        arrays = [a if a is None else np.array(a, np.float32) for a in (outputs, activations)]
        count = next(len(array) for array in arrays if array is not None)
        batches = [
            (Matrix * 2)(*(matrix_of(array, first, batch) for array in arrays))
            for first in range(0, count, batch)
        ]
        results: c._Pointer[Result] = self.library.qipf_results_new(self.handle, c.c_size_t(batch))
        score, model, own_rate = self.library.qipf_score, self.handle, c.c_double(0)
        workspace, error = self.workspace, self.error

        def run(_kept_alive: object = arrays) -> "c._Pointer[Result]":
            for rows in batches:
                if status := score(model, rows, own_rate, workspace, results, error):
                    self.check(status)
            return results

        return run

    def score(self, outputs: Array | None = None, activations: Array | None = None) -> list[Result]:
        count = next(len(array) for array in (outputs, activations) if array is not None)
        return self.scorer(count, outputs, activations)()[:count]


def matrix_of(array: Array | None, first: int, count: int) -> Matrix:
    if array is None:
        return Matrix()
    rows = array[first : first + count]
    return Matrix(rows.ctypes.data, *rows.shape, FLOAT32)
