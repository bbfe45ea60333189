"""Atomic writes, and the container that models and nets are saved in.

A container is a fixed preamble (magic, format version, SHA-256 of the body) and a MessagePack
body. It holds data only, and nothing in it is compressed, so it cannot unpack to more than it is.
"""

import hashlib
import os
import secrets
import shutil
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from nanoprop.memory import require_memory

StrPath = str | os.PathLike[str]
Header = TypeVar("Header", bound=msgspec.Struct)

# Raise the version whenever an older release would misread a new file, and keep reading the old.
FORMAT_VERSION = 1
MAX_FILE_BYTES = 4 * 10**9

_MAGIC = b"\x89nanoprop\r\n\x1a"  # as in PNG, a transfer in text mode spoils it at once
_PREAMBLE = struct.Struct(f"<{len(_MAGIC)}sI32s")

_Dtype = Literal[
    "bool", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint32", "uint64"
]


class _Array(msgspec.Struct, frozen=True):
    dtype: _Dtype
    shape: tuple[int, ...]
    data: memoryview  # little-endian, row-major


class _Body(msgspec.Struct, frozen=True):
    kind: str
    header: msgspec.Raw
    arrays: dict[str, _Array]


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    draft = target.with_name(f".nanoprop-{secrets.token_hex(8)}.tmp")
    try:
        file = draft.open("xb")
    except OSError as error:  # name the user's path, not the draft's
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)  # a private file stays private
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_container(
    path: StrPath, kind: str, header: msgspec.Struct, arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Save a header and named arrays. `kind` is the word that messages use, such as "model"."""
    size = sum(array.nbytes for array in arrays.values())
    _require_size(size, f"This {kind}")
    packed = {name: _pack(array) for name, array in arrays.items()}
    raw_header = msgspec.msgpack.encode(header, enc_hook=_plain_scalar)
    body = msgspec.msgpack.encode(_Body(kind, msgspec.Raw(raw_header), packed))
    _require_size(_PREAMBLE.size + len(body), f"This {kind}")
    with atomic_write(path) as file:
        file.write(_PREAMBLE.pack(_MAGIC, FORMAT_VERSION, hashlib.sha256(body).digest()))
        file.write(body)


def read_container(
    path: StrPath, kind: str, header_type: type[Header]
) -> tuple[Header, dict[str, NDArray[Any]]]:
    """Load what `write_container` saved, or raise a ValueError that says why it cannot be."""
    checked = _read_checked_body(path, kind)
    with refusing_damage(path, kind):
        body = msgspec.msgpack.decode(checked, type=_Body)
    if body.kind != kind:
        raise ValueError(f"{path} holds a nanoprop {body.kind}, not a {kind}.")
    with refusing_damage(path, kind):
        header = msgspec.msgpack.decode(body.header, type=header_type)
        return header, {name: _unpack(array) for name, array in body.arrays.items()}


@contextmanager
def refusing_damage(path: StrPath, kind: str) -> Iterator[None]:
    """Report what goes wrong while making sense of a file's contents as damage to that file."""
    try:
        yield
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise ValueError(
            f"{path} is damaged: its contents are not a valid {kind} ({error}). "
            "Restore it from a copy, or make it again."
        ) from error


def _read_checked_body(path: StrPath, kind: str) -> bytes:
    with Path(path).open("rb") as file:
        preamble = file.read(_PREAMBLE.size)
        if not preamble or not _MAGIC.startswith(preamble[: len(_MAGIC)]):
            raise ValueError(f"{path} is not a nanoprop {kind} file.")
        _, version, checksum = _PREAMBLE.unpack(preamble.ljust(_PREAMBLE.size, b"\0"))
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{path} comes from a newer version of nanoprop: its format is {version}, and "
                f"this version reads up to {FORMAT_VERSION}. Upgrade nanoprop."
            )
        _require_size(os.fstat(file.fileno()).st_size, str(path))
        body = file.read()
    if version < 1 or hashlib.sha256(body).digest() != checksum:
        raise ValueError(
            f"{path} is damaged: it was cut short or altered, so its checksum does not match. "
            "Restore it from a copy, or make it again."
        )
    return body


def _require_size(n_bytes: int, what: str) -> None:
    if n_bytes > MAX_FILE_BYTES:
        raise ValueError(
            f"{what} takes {n_bytes / 1e9:,.1f} GB, and the limit for a nanoprop file is "
            f"{MAX_FILE_BYTES / 1e9:g} GB. Use smaller nets."
        )
    require_memory(2 * n_bytes, what)


def _plain_scalar(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"A {type(value).__name__} cannot be saved.")


def _pack(array: NDArray[Any]) -> _Array:
    little_endian = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    dtype: _Dtype = msgspec.convert(array.dtype.name, _Dtype)
    return _Array(dtype, array.shape, little_endian.reshape(-1).view(np.uint8).data)


def _unpack(array: _Array) -> NDArray[Any]:
    stored = np.frombuffer(array.data, np.dtype(array.dtype).newbyteorder("<"))
    return stored.reshape(array.shape).astype(array.dtype)
