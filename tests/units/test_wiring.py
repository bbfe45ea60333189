from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nanoprop.units import (
    Channels,
    Inputs,
    Layer,
    PerLink,
    Unit,
    UnitError,
    at_random,
    from_pairs,
    full,
    neighbours,
    one_to_one,
    others,
)

SHAPES = [(1,), (2,), (7,), (1, 4), (3, 2), (5, 6), (2, 3, 4)]


class Node(Unit):
    y: float
    n: int
    x = Inputs()
    w = PerLink(x)
    c = Channels()


def wired(relation, shape, source_shape=None):
    layer, sources = Layer(Node, shape), Layer(Node, source_shape or shape)
    sources.y.flat = np.arange(len(sources))
    layer.x.connect(sources.y, relation)
    return layer


def seen(*arguments):
    return [[int(source) for source in vector] for vector in wired(*arguments).x]


@pytest.mark.parametrize("relation", [full, others, neighbours(0), neighbours(), neighbours(2)])
def test_built_ins_equal_their_predicates(relation):
    for shapes in product(SHAPES, SHAPES):
        if len(shapes[0]) == len(shapes[1]):
            assert seen(relation, *shapes) == seen(lambda r, s: relation(r, s), *shapes)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("radius", [1, 2, 9])
def test_wrapped_neighbours_link_each_source_once(shape, radius):
    def is_near(receiver, source):
        apart = np.abs(np.subtract(receiver, source))
        return 0 < np.minimum(apart, shape - apart).max() <= radius

    assert seen(neighbours(radius, wrap=True), shape) == seen(is_near, shape)


def test_small_wirings():
    assert seen(one_to_one, (2, 2)) == [[0], [1], [2], [3]]
    assert seen(others, 3) == [[1, 2], [0, 2], [0, 1]]
    assert seen(neighbours(), (2, 3))[0] == [1, 3, 4]
    assert seen(full, 2, (1, 3)) == [[0, 1, 2]] * 2
    assert seen(from_pairs([]), 2) == [[], []]
    assert seen(from_pairs(np.array([(1, 1), (1, 0), (1, 1)])), 2) == [[], [0, 1]]
    assert seen(from_pairs([((0,), (1, 0))]), 1, (2, 3)) == [[3]]


def test_at_random_is_seeded_and_even():
    assert seen(at_random(0.3, 1), 20) == seen(at_random(0.3, 1), 20) != seen(at_random(0.3, 2), 20)
    assert (seen(at_random(0, 1), 2), seen(at_random(1, 1), 2)) == ([[], []], [[0, 1], [0, 1]])
    assert seen(at_random(1e-300, 1), 2) == [[], []]
    layer = wired(at_random(0.2, seed=0), 400, 600)
    layer.w[...] = 1
    quarters = layer.w.matrix().toarray().reshape(2, 200, 2, 300).mean(axis=(1, 3))
    np.testing.assert_allclose(quarters, 0.2, atol=0.01)


def test_a_predicate_is_asked_once_per_pair():
    asked = []
    Layer(Node, (1, 2)).c.associate(Layer(Node, 2).c, lambda *pair: asked.append(pair))
    assert asked == list(product([(0, 0), (0, 1)], [(0,), (1,)]))


def test_large_sparse_wirings_never_visit_every_pair():
    assert wired(neighbours(wrap=True), (1000, 1000)).x[0, 0][-1] == 999_999
    assert wired(at_random(1e-7, 0), 10**6).w.matrix().nnz == pytest.approx(1e5, rel=0.02)


@pytest.mark.parametrize(
    "relation", [full, others, neighbours(400), at_random(0.5, 0), lambda r, s: True]
)
def test_a_wiring_too_large_is_refused_and_changes_nothing(relation):
    layer = Layer(Node, (1000, 1000))
    with pytest.raises(ValueError, match="memory"):
        layer.x.connect(layer.y, relation)
    layer.x.connect(layer.y, one_to_one)


def test_vectors_are_writable_views_from_outside():
    layer = Layer(Node, (2, 3))
    layer.x.connect(layer.y, neighbours())
    layer.x[0, 0][:] = [1, 2, 3]
    layer.x[0] *= 2
    layer.x[0, 0, 1] += 1
    assert_array_equal(layer.y, [[0, 2, 0], [5, 6, 0]])
    assert (layer.x[0].sum(), layer.x[0].tolist(), len(layer.x[1])) == (13, [2, 5, 6], 5)
    layer.w[...] = 1
    layer.w[-1][1:] = 9
    assert_array_equal(layer.w.matrix().toarray()[5], [0, 1, 9, 0, 9, 0])
    for outside in (6, -7, (2, 0)):
        with pytest.raises(IndexError):
            layer.w[outside]
    with pytest.raises(UnitError, match="differ in length"):
        layer.w[:, 0]


def test_equally_long_vectors_index_as_one_block():
    layer = wired(full, 2, 3)
    layer.w[...] = [[1, 2, 3], [4, 5, 6]]
    layer.w[:, 0] = 0
    assert_array_equal(layer.w.matrix().toarray(), [[0, 2, 3], [0, 5, 6]])
    assert_array_equal(layer.x[...], [[0, 1, 2]] * 2)


@pytest.mark.parametrize(
    ("wire", "words"),
    [
        (lambda a, b: a.x.connect(b.y.copy(), full), "whole field"),
        (lambda a, b: a.x.connect(b.y[:2], full), "whole field"),
        (lambda a, b: a.x.connect(b.y[::-1], full), "whole field"),
        (lambda a, b: a.x.connect(b, full), "whole field"),
        (lambda a, b: a.x.connect(b.n, full), r"Inputs\(int\)"),
        (lambda a, b: a.w.connect(b.y, full), "Node.w is declared PerLink"),
        (lambda a, b: a.c.associate(b.x, full), "Node.x is declared Inputs"),
        (lambda a, b: a.c.associate(b.y, full), "takes a layer's Channels"),
        (lambda a, b: a.c.associate(a.c, lambda r, s: r < s), "mutual"),
        (lambda a, b: a.x.connect(b.y, neighbours), r"neighbours\(...\)"),
        (lambda a, b: a.x.connect(b.y, "full"), "a relation is a function"),
        (lambda a, b: a.x.connect(b.y, one_to_one), r"\(2,\) and \(3,\)"),
        (lambda a, b: a.x.connect(b.y, from_pairs([(0, 3)])), "source 3 is outside"),
        (lambda a, b: a.x.connect(b.y, from_pairs([(-1, 0)])), "receiver -1 is outside"),
        (lambda a, b: a.x.connect(b.y, from_pairs([(0.5, 0)])), "must be an int"),
        (lambda a, b: from_pairs([1, 2]), "pairs"),
        (lambda a, b: at_random(1.5, 0), "from 0 to 1"),
        (lambda a, b: neighbours(-1), "radius"),
        (lambda a, b: a.w[0], r"Node.w is not wired yet. Call layer.x.connect"),
    ],
)
def test_wiring_mistakes(wire, words):
    with pytest.raises(UnitError, match=rf"test_wiring.py, line \d+\): .*{words}"):
        wire(Layer(Node, 2), Layer(Node, 3))


def test_a_second_wiring_names_the_first():
    layer = wired(full, 2)
    with pytest.raises(UnitError, match=r"Node.x is already wired, by wired \(test_wiring.py"):
        layer.x.connect(layer.y, full)
    layer.c.associate(Layer(Node, 1).c, full)
    with pytest.raises(UnitError, match=r"Node\.c is already wired"):
        Layer(Node, 1).c.associate(layer.c, full)
