"""Keeping each trained net on disk, so that a killed search can be replayed without training."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nanoprop.model.member import Dense
from nanoprop.model.record import Curve
from nanoprop.search.training import Fit, Job
from nanoprop.storage import StrPath, read_container, write_container

_KIND = "checkpoint"
_MANIFEST = "search.checkpoint"


class Manifest(msgspec.Struct, frozen=True):
    """Digests of all that decides what a job gives."""

    data: str
    settings: str


class _Header(msgspec.Struct, frozen=True):
    activations: tuple[str, ...]
    seconds: float
    curve: Curve | None


class Checkpoint:
    """A folder with a manifest and a file per finished job."""

    def __init__(self, folder: StrPath, manifest: Manifest) -> None:
        self._folder = Path(folder)
        if self._folder.exists() and not self._folder.is_dir():
            raise ValueError(f"The checkpoint {folder} is a file. Name a folder.")
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / _MANIFEST
        if not path.exists():
            write_container(path, _KIND, manifest, {})
        found, _ = read_container(path, _KIND, Manifest)
        if found != manifest:
            other = "data" if found.data != manifest.data else "settings, or by another version"
            raise ValueError(
                f"The checkpoint in {folder} was made from other {other}. "
                "Name another folder, or delete this one to start afresh."
            )
        self._manifest = manifest

    def load(self, job: Job) -> Fit | None:
        """The job's saved result. A damaged one counts as missing, and is trained again."""
        try:
            header, arrays = read_container(self._path(job), _KIND, _Header)
        except (FileNotFoundError, ValueError):
            return None
        layers = tuple(
            Dense(arrays[f"weights{i}"], arrays[f"biases{i}"], activation)
            for i, activation in enumerate(header.activations)
        )
        return Fit(layers, arrays["outputs"], header.seconds, header.curve)

    def save(self, job: Job, fit: Fit) -> None:
        arrays = {"outputs": fit.outputs}
        for i, layer in enumerate(fit.layers):
            arrays |= {f"weights{i}": layer.weights, f"biases{i}": layer.biases}
        header = _Header(tuple(layer.activation for layer in fit.layers), fit.seconds, fit.curve)
        write_container(self._path(job), _KIND, header, arrays)

    def _path(self, job: Job) -> Path:
        return self._folder / f"{digest([self._manifest, job])}.net"


def digest(values: Any, arrays: Iterable[NDArray[Any]] = ()) -> str:
    """A short name for plain values and the contents of arrays."""
    hashed = hashlib.sha256(msgspec.json.encode(values))
    for array in arrays:
        hashed.update(f"{array.shape}".encode())
        hashed.update(np.ascontiguousarray(array, float).data)
    return hashed.hexdigest()[:24]
