"""Every array that a kernel sees ends at a page that cannot be touched, so an overrun crashes."""

import ctypes
import mmap
import sys

import numpy as np
import pytest
from scipy import sparse

from nanoprop import Adam, Muon, train_many
from nanoprop.network import Factors, fleet, layout
from tests.network import naive

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")


def fenced_zeros(count, dtype):
    size = count * np.dtype(dtype).itemsize
    room = layout.round_up(size, mmap.PAGESIZE)
    pages = np.frombuffer(mmap.mmap(-1, room + mmap.PAGESIZE), np.uint8)
    fence = ctypes.c_void_p(pages.ctypes.data + room)
    assert ctypes.CDLL(None).mprotect(fence, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return pages[room - size : room].view(dtype)


def fenced(array, dtype):
    copy = fenced_zeros(array.size, dtype).reshape(array.shape)
    copy[...] = array
    return copy


@pytest.mark.parametrize("seed", range(60))
def test_kernels_stay_inside_their_arrays(seed, monkeypatch):
    for module in (layout, fleet):
        monkeypatch.setattr(module, "aligned_zeros", fenced_zeros)
    rng = np.random.default_rng(seed)
    net = naive.make_net(
        np.exp(rng.uniform(0, 5.7, rng.integers(2, 6))).astype(int).tolist(),
        activation=rng.choice(["relu", "sigmoid"]),
        output=rng.choice(["softmax", "identity"]),
        dtype=rng.choice(["float32", "float64"]),
        dropout=rng.choice([0, 0, 0.1]),
        factors=Factors(input_scale_rate=rng.choice([0, 0, 1])),
        optimizer=Adam() if seed % 3 else Muon(),
        l2=1e-4,
    )
    X, Y = (fenced(array, net.dtype) for array in naive.problem(net, rng.integers(1, 70)))
    for inputs in (X, sparse.csr_array(X)):
        for batch_size in (1, 2, 5, None):
            train_many([net], inputs, Y, epochs=1, batch_size=batch_size, tolerance=1e-30)
        net.step(X[-1], Y[-1])
        np.testing.assert_allclose(net.predict(inputs), naive.activations(net, X)[-1], atol=1e-4)
        assert net.error(inputs, Y) == pytest.approx(naive.row_errors(net, X, Y).mean(), rel=1e-3)
