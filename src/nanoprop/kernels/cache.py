"""A disk cache for compiled code, with one file per content hash.

Numba's own cache misses edits to a callee in another file, and concurrent writers can corrupt
its index. This one has no index: the name says what a file holds, and files appear atomically.
"""

import hashlib
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize

from nanoprop.storage import atomic_write

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    """Where compiled code is kept: under NUMBA_CACHE_DIR, or else the user's cache folder."""
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir()) / "nanoprop"


def source_hash(folder: Path) -> str:
    """A hash of the Python files in a folder."""
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()


class ContentCache(caching.NullCache):  # type: ignore[misc]
    """Keeps a dispatcher's overloads under `key`, which must cover all that the code depends on."""

    def __init__(self, key: str, *, allocates: bool = True) -> None:
        self._key = key
        self._allocates = allocates

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            content = self._path(sig, target_context).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        if self._allocates:  # starting Numba's runtime takes longer than all the rest
            target_context.refresh()
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # holds addresses of this process
            return
        payload = serialize.dumps(result._reduce())
        path = self._path(sig, result.target_context)
        with suppress(OSError):  # without a writable folder, each process compiles for itself
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with atomic_write(path) as file:
                file.write(hashlib.sha256(payload).digest() + payload)

    def _path(self, sig: Any, target_context: Any) -> Path:
        machine = target_context.codegen().magic_tuple()
        identity = (self._key, str(sig), machine, numba.__version__, sys.version)
        return cache_folder() / f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:40]}.bin"
