"""Fits with the `qipf` program and scores through libqipf.so, as a C caller would."""

import ctypes as c
import itertools
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Results = dict[str, Array]
FLOAT64, FLOAT32 = 0, 1  # qipf_dtype


class Matrix(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("rows", c.c_size_t),
        ("columns", c.c_size_t),
        ("dtype", c.c_int),
    ]


class Neighbour(c.Structure):
    _fields_ = [
        ("id", c.c_char_p),
        ("label_name", c.c_char_p),
        ("label", c.c_double),
        ("distance", c.c_double),
    ]


class Build:
    """A build folder, and a temporary one for the files that its programs read and write."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.files = tempfile.TemporaryDirectory()
        self.library = c.CDLL(str(self.folder / "core" / "libqipf.so"))
        for name in ("qipf_workspace_new", "qipf_batch_new", "qipf_batch_new_results_for"):
            getattr(self.library, name).restype = c.c_void_p
        self.library.qipf_batch_neighbours.restype = c.c_size_t
        self.library.qipf_batch_name.restype = c.c_char_p
        self.library.qipf_batch_values.restype = Matrix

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

    def load(self, path: Path, kernel: str) -> "Model":
        with mock.patch.dict(os.environ, QIPF_KERNEL=kernel):
            return Model(self.library, path)

    def vector_kernels(self) -> list[str]:
        return ["avx512", "avx2"] if self.kernel() == "avx512" else [self.kernel()]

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

    def inputs(self, arrays: dict[bytes, Array], first: int, count: int) -> c.c_void_p:
        batch = c.c_void_p(self.library.qipf_batch_new())
        for name, array in arrays.items():
            rows = array[first : first + count]
            values = c.byref(Matrix(rows.ctypes.data, *rows.shape, FLOAT32))
            self.check(self.library.qipf_batch_set(batch, name, values, self.error))
        return batch

    def scorer(
        self,
        batch: int,
        outputs: Array | None = None,
        activations: Array | None = None,
        neighbours: int = 0,
    ) -> Callable[[], c.c_void_p]:
        """A function that scores all the rows, `batch` at a time, and returns the last results."""
        given = {b"outputs": outputs, b"activations": activations}
        arrays = {name: np.array(a, np.float32) for name, a in given.items() if a is not None}
        count = len(next(iter(arrays.values())))
        batches = [self.inputs(arrays, first, batch) for first in range(0, count, batch)]
        for inputs in batches:
            self.library.qipf_batch_set_neighbours(inputs, c.c_size_t(neighbours))
        results = c.c_void_p(self.library.qipf_batch_new_results_for(self.handle, batches[0]))
        score, model = self.library.qipf_batch_score, self.handle
        workspace, error = self.workspace, self.error

        def run(_kept_alive: object = arrays) -> c.c_void_p:
            for inputs in batches:
                if status := score(model, inputs, workspace, results, error):
                    self.check(status)
            return results

        return run

    def neighbours(self, results: c.c_void_p, row: int) -> list[Neighbour]:
        found = c.POINTER(Neighbour)()
        count = self.library.qipf_batch_neighbours(results, c.c_size_t(row), c.byref(found))
        return [found[i] for i in range(count)]

    def score(self, outputs: Array | None = None, activations: Array | None = None) -> Results:
        """The fields that hold numbers."""
        count = next(len(array) for array in (outputs, activations) if array is not None)
        results, fields = self.scorer(count, outputs, activations)(), {}
        for index in itertools.count():
            name = self.library.qipf_batch_name(results, c.c_size_t(index))
            if name is None:
                break
            values = self.library.qipf_batch_values(results, name)
            if values.dtype == FLOAT64:
                numbers = c.cast(values.data, c.POINTER(c.c_double))
                array = np.ctypeslib.as_array(numbers, (count, values.columns))
                fields[name.decode()] = array[:, 0] if values.columns == 1 else array
        return fields
