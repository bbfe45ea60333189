"""Compiled and interpreted code give the same bits, on random shapes, relations and orders."""

import numpy as np
import pytest

from nanoprop.units import (
    Channels,
    Each,
    Inputs,
    Layer,
    PerLink,
    Unit,
    at_random,
    dot,
    full,
    neighbours,
    one_to_one,
    order,
    others,
    program,
    sigmoid,
)


class Mixer(Unit):
    y: float
    spikes: int
    x = Inputs()
    counts = Inputs(int)
    w = PerLink(x)
    out = Channels()
    back = Channels()

    def ascending(self, drive: Each[float], rate: float) -> float:
        self.y = sigmoid(dot(self.w, self.x) + sum(self.back) + drive - self.index[-1] / 4)
        self.w.add(rate * (self.y - 0.5), self.x)
        self.out.assign(self.y, self.w)
        for i, count in enumerate(self.counts):
            self.spikes += (count + i) % 3
        return self.y + self.counts.sum()

    @order("synchronous")
    def synchronous(self, drive: Each[float], rate: float) -> float:
        return self.ascending(drive, rate)

    @order("random")
    def random(self, drive: Each[float], rate: float) -> float:
        self.x.add(rate / 10, self.out)
        return self.ascending(drive, rate)


@program
def play(layer, other, drive, orders):
    results = np.empty((len(orders), len(layer)))
    for turn, which in enumerate(orders):
        if which == 0:
            results[turn] = layer.ascending(drive, 0.3).ravel()
        elif which == 1:
            results[turn] = layer.synchronous(drive, 0.3).ravel()
        else:
            results[turn] = layer.random(drive, 0.3).ravel()
        other.y[...] *= 0.9
    return results


def random_relation(rng, same_shape):
    choices = [
        full,
        others,
        neighbours(int(rng.integers(3))),
        at_random(rng.random(), int(rng.integers(99))),
        lambda r, s: (sum(r) + s[-1]) % 2 == 0,
    ]
    if same_shape:
        choices += [one_to_one, neighbours(wrap=True)]
    return choices[rng.integers(len(choices))]


def outcome(seed):
    rng = np.random.default_rng(seed)
    ndim = seed % 3 + 1
    shapes = rng.integers(1, [14, 6, 4][ndim - 1], (2, ndim))
    layer = Layer(Mixer, shapes[0], seed)
    other = layer if rng.random() < 0.6 else Layer(Mixer, shapes[1])
    relation = random_relation(rng, other is layer)
    layer.x.connect(other.y, relation)
    layer.counts.connect(layer.spikes, random_relation(rng, True))
    layer.out.associate(other.back, relation)
    if other is not layer:
        other.out.associate(layer.back, random_relation(rng, False))
    for view in (other.y, layer.w[...], layer.back[...]):
        view[...] = rng.normal(size=view.shape)

    drive = rng.normal(size=layer.shape)
    direct = getattr(layer, rng.choice(["ascending", "synchronous", "random"]))(drive, 0.1)
    played = play(layer, other, drive, rng.integers(3, size=6))
    return direct, played, layer.y, layer.spikes, layer.w[...], other.y, other.back[...]


@pytest.mark.parametrize("seed", range(120))
def test_compiled_equals_interpreted(seed, monkeypatch):
    compiled = outcome(seed)
    monkeypatch.setenv("NANOPROP_INTERPRET", "1")
    for ours, theirs in zip(compiled, outcome(seed), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
