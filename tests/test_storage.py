import errno
import os
import signal
import struct
import subprocess
import sys

import msgspec
import numpy as np
import pytest

from nanoprop import storage
from nanoprop.memory import TooLargeError, require_memory
from nanoprop.storage import atomic_write, read_container, write_container


class Header(msgspec.Struct, frozen=True):
    name: str
    values: tuple[float, ...] = ()


@pytest.fixture
def path(tmp_path):
    write_container(tmp_path / "file", "thing", Header("old"), {"a": np.arange(6.0)})
    return tmp_path / "file"


def test_a_container_gives_back_what_it_was_given(path):
    arrays = {
        "transposed": np.arange(6, dtype=np.float32).reshape(2, 3).T,
        "big-endian": np.arange(3, dtype=">i4"),
        "empty": np.zeros((0, 2), bool),
        "scalar": np.array(np.nan),
    }
    write_container(path, "thing", Header("né", (np.float32(0.5), -np.inf)), arrays)
    header, loaded = read_container(path, "thing", Header)
    assert header == Header("né", (0.5, -np.inf))
    for name, array in arrays.items():
        native = array.astype(array.dtype.name)
        np.testing.assert_array_equal(loaded[name], native, strict=True)
        assert loaded[name].flags.writeable


def test_every_truncation_and_every_flipped_bit_is_refused(path):
    whole = path.read_bytes()
    spoilt = [whole[:length] for length in range(len(whole))] + [whole + b"\0"]
    for position in range(len(whole)):
        for bit in range(8):
            spoilt.append(bytearray(whole))
            spoilt[-1][position] ^= 1 << bit
    for content in spoilt:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"damaged|not a nanoprop thing|newer version"):
            read_container(path, "thing", Header)


def test_a_newer_format_says_to_upgrade(path):
    version = struct.pack("<I", storage.FORMAT_VERSION)
    path.write_bytes(path.read_bytes().replace(version, struct.pack("<I", 99), 1))
    with pytest.raises(ValueError, match=r"format is 99.*Upgrade"):
        read_container(path, "thing", Header)


def test_another_kind_of_file_is_named(path):
    with pytest.raises(ValueError, match="holds a nanoprop thing, not a model"):
        read_container(path, "model", Header)
    path.write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="not a nanoprop model file"):
        read_container(path, "model", Header)


def test_a_header_of_the_wrong_form_is_refused(path):
    write_container(path, "thing", Header(7), {})
    with pytest.raises(ValueError, match="not a valid thing"):
        read_container(path, "thing", Header)


def test_the_size_limit_holds_both_ways(path, monkeypatch):
    before = path.read_bytes()
    monkeypatch.setattr(storage, "MAX_FILE_BYTES", 100)
    with pytest.raises(ValueError, match="limit"):
        read_container(path, "thing", Header)
    with pytest.raises(ValueError, match="limit"):
        write_container(path, "thing", Header("new"), {"a": np.zeros(100)})
    assert path.read_bytes() == before


def test_a_request_beyond_free_memory_is_refused():
    with pytest.raises(TooLargeError, match=r"The table needs 1,000,000\.00 GB"):
        require_memory(10**15, "The table")


def test_a_full_disk_leaves_the_old_file_and_no_draft(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_container(path, "thing", Header("new"), {})
    assert read_container(path, "thing", Header)[0].name == "old"
    assert list(path.parent.iterdir()) == [path]


def test_a_kill_during_a_write_leaves_the_old_file(path):
    script = """if True:
        import os, signal, sys
        from nanoprop.storage import atomic_write
        with atomic_write(sys.argv[1]) as file:
            file.write(b"half")
            file.flush()
            os.kill(os.getpid(), signal.SIGKILL)
    """
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert read_container(path, "thing", Header)[0].name == "old"


def test_a_write_keeps_the_files_permissions_and_follows_a_link(path):
    path.chmod(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)
    assert link.is_symlink()


def test_an_impossible_path_is_named_as_the_user_gave_it(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere/file"):
        write_container(tmp_path / "nowhere/file", "thing", Header(""), {})
    with pytest.raises(ValueError, match="folder or a device"):
        write_container(tmp_path, "thing", Header(""), {})
