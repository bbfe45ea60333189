"""What the processor offers: the width of its vectors and the tile that fills its registers."""

import os
import platform
from typing import NamedTuple

import numba
from numba.core import codegen

CACHE_LINE = 64


class Host(NamedTuple):
    vector_bytes: int
    tile_rows: int  # of a matrix tile two vectors wide, whose sums all stay in registers


_HOSTS = {
    "+avx512f": Host(vector_bytes=64, tile_rows=8),
    "+avx": Host(vector_bytes=32, tile_rows=6),
    "+neon": Host(vector_bytes=16, tile_rows=8),
}
_OTHER = Host(vector_bytes=16, tile_rows=6)


def _detect() -> Host:
    features = numba.config.CPU_FEATURES
    if features is None:
        features = codegen.get_host_cpu_features()
    host = next((_HOSTS[name] for name in _HOSTS if name in features.split(",")), _OTHER)
    # LLVM splits vectors that are too wide, so any processor can test any row of the table.
    return _HOSTS.get(os.environ.get("NANOPROP_HOST", ""), host)


HOST = _detect()
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
IS_ARM = platform.machine().lower() in ("aarch64", "arm64")
