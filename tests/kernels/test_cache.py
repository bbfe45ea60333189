import os
import subprocess
import sys

import pytest

from nanoprop.kernels.cache import source_hash

PROGRAM = """
import numpy as np
from nanoprop.kernels.inference import extremes

kernel = extremes.load(np.dtype("float64"), on_compile=lambda: print("compiled", end=" "))
print(kernel(np.array([2.0, -1.0, 5.0]), 3))
"""
LOADED = "(-1.0, 5.0)\n"
COMPILED = f"compiled {LOADED}"


def start(cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-W", "error", "-c", PROGRAM]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def run(cache):
    return start(cache).communicate()[0]


def test_processes_that_compile_at_once_leave_a_cache_that_spares_the_next(tmp_path):
    for process in [start(tmp_path), start(tmp_path)]:
        assert process.communicate()[0] in (COMPILED, LOADED)
    assert run(tmp_path) == LOADED

    (file,) = (tmp_path / "nanoprop").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert run(tmp_path) == COMPILED


def test_runs_where_the_cache_cannot_be_written(tmp_path):
    (tmp_path / "a file").touch()
    assert run(tmp_path / "a file") == COMPILED


@pytest.mark.parametrize("name", ["caller.py", "callee.py"])
def test_an_edit_to_any_source_changes_the_key(tmp_path, name):
    for file in ("caller.py", "callee.py"):
        (tmp_path / file).write_text("x = 1")
    before = source_hash(tmp_path)
    (tmp_path / name).write_text("x = 2")
    assert source_hash(tmp_path) != before
