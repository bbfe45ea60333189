import copy
import enum
import io
import math
import pickle
from typing import ClassVar

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nanoprop.units import (
    Channels,
    Each,
    Inputs,
    Layer,
    PerLink,
    Unit,
    Vector,
    dot,
    from_pairs,
    full,
    neighbours,
    order,
    others,
    program,
    sigmoid,
)

pytestmark = pytest.mark.usefixtures("mode")


class Phase(enum.IntEnum):
    RESTING = 0
    FIRING = 3


def halve(x, by=2.0):
    return x / by


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


class Plain(Unit):
    y: float = 0.5
    count: int
    on: bool = True
    GAIN: ClassVar[float] = 3.0
    STEPS = (1, 10)
    v = Vector(3)

    def show(self, value: Each[float], shift: float = 0.0, *, scale: float = 1.0) -> None:
        self.y = scale * value + shift

    def load(self, row: Each[np.ndarray]) -> None:
        self.v.assign(1, row)

    def tick(self) -> int:
        self.count += self.STEPS[1]
        self.on = not self.on
        return self.count

    def where(self):
        return self.index

    def is_high(self):
        return self.y > 1

    def draw(self, rng) -> float:
        return rng.normal()

    def look_up(self, table) -> float:
        return table[self.index[0]]

    @property
    def doubled(self):
        return 2 * self.y

    @staticmethod
    def square(x):
        return x * x

    def weigh(self, x, *, by=2):
        return x * by

    def mix(self) -> float:
        own = self.doubled + self.square(self.GAIN) + self.weigh(1) + self.weigh(by=5, x=2)
        return own + halve(math.sqrt(16.0)) + factorial(4) + Phase.FIRING.value

    def survey(self):
        weighted = 0.0
        for i, entry in enumerate(self.v):
            weighted += i * entry
        squares = sum([a * b for a, b in zip(self.v, self.v)])  # noqa: B905
        ends = self.v[-1] - self.v[0]
        return (
            len(self.v) if self.v else -1,
            self.v.sum(),
            min(self.v),
            max(self.v),
            weighted,
            squares,
            ends,
        )

    def clear(self) -> None:
        self.v.fill(7)


class Child(Plain):
    y = 2.0

    def tick(self) -> int:
        return super().tick() + 1

    @property
    def doubled(self):
        return 100 + super().doubled


class Grandchild(Child):
    def tick(self) -> int:
        steps = [self.count + step for step in self.STEPS]
        return super().tick() + Plain.weigh(self, steps[0], by=1000)

    def peek(self):
        return self.doubled


class Relay(Unit):
    y: float
    x = Inputs()
    w = PerLink(x)
    left = Channels()
    right = Channels()

    def gather(self) -> None:
        self.y = sum(self.x)

    gather_at_once = order("synchronous")(gather)

    @order("random")
    def take_ticket(self, counter) -> int:
        counter[0] += 1
        return counter[0]

    def push(self) -> None:
        self.x[0] += 1
        self.x.add(10, self.w)

    def send(self) -> None:
        for i in range(len(self.left)):
            self.left[i] = 10 * self.index[0] + i

    def either(self) -> float:
        vector = self.w if self.index[0] else self.x
        return vector.dot(vector)


def chain(n, seed=None):
    layer = Layer(Relay, n, seed)
    layer.x.connect(layer.y, lambda r, s: s[0] == (r[0] - 1) % n)
    layer.y[...] = np.arange(n)
    return layer


def test_fields_start_at_their_defaults_and_are_writable_views():
    layer = Layer(Plain, (2, 3))
    assert (layer.shape, layer.size, len(layer)) == ((2, 3), 6, 6)
    assert (layer.y.dtype, layer.count.dtype, layer.on.dtype) == (np.float64, np.int64, bool)
    assert (layer.y[1, 2], layer.count[1, 2], layer.on[1, 2]) == (0.5, 0, True)
    assert Layer(Child, 1).y[0] == 2.0
    view = layer.count
    layer.count[0] = 1
    layer.count += 1
    assert_array_equal(layer.tick(), [[12] * 3, [11] * 3])
    assert_array_equal(view, [[12] * 3, [11] * 3])
    assert not layer.on.any()


def test_each_hands_out_elements_and_other_arguments_go_to_all():
    layer = Layer(Plain, (2, 3))
    values = np.arange(6).reshape(3, 2).T
    assert layer.show(values) is None
    assert_array_equal(layer.y, values)
    layer.show(values.tolist(), scale=2, shift=1)
    assert_array_equal(layer.y, 2 * values + 1)
    rows = np.arange(18.0).reshape(2, 3, 3)
    layer.load(rows)
    assert_array_equal(layer.v[...], rows)
    assert_array_equal(layer.look_up([4.0, 5.0]), [[4] * 3, [5] * 3])


@pytest.mark.parametrize("shape", [(4,), (2, 3, 4)])
def test_index_is_the_coordinates(shape):
    assert_array_equal(Layer(Plain, shape).where(), np.stack(np.indices(shape), axis=-1))


def test_results_keep_their_type():
    layer = Layer(Plain, 2)
    assert (layer.is_high().dtype, layer.tick().dtype) == (bool, np.int64)


def test_a_generator_draws_as_it_does_in_numpy():
    rng, twin = np.random.default_rng(1), np.random.default_rng(1)
    assert_array_equal(Layer(Plain, 5).draw(rng), twin.normal(size=5))
    assert rng.random() == twin.random()


def test_methods_use_properties_constants_helpers_and_each_other():
    assert Layer(Plain, 1).mix()[0] == 1 + 9 + 2 + 10 + 2 + 24 + 3


def test_super_and_named_parents():
    layer = Layer(Grandchild, 1)
    assert (layer.tick()[0], layer.peek()[0]) == (1011, 104)


def test_vectors_act_as_sequences():
    layer = Layer(Plain, 2)
    layer.v[1] = [3, -1, 5]
    assert_array_equal(layer.survey()[1], [3, 7, -1, 5, 9, 35, 2])
    layer.clear()
    assert_array_equal(layer.v, np.full((2, 3), 7))


def test_ascending_order_sees_changes_and_synchronous_does_not():
    in_place, at_once = chain(4), chain(4)
    in_place.gather()
    at_once.gather_at_once()
    assert_array_equal(in_place.y, [3, 3, 3, 3])
    assert_array_equal(at_once.y, [3, 0, 1, 2])


def test_random_order_is_new_each_call_uniform_and_seeded():
    def orders(seed):
        layer = Layer(Relay, 3, seed)
        return [tuple(layer.take_ticket(np.zeros(1, int))) for _ in range(600)]

    assert orders(1) == orders(1) != orders(2)
    permutations, counts = np.unique(orders(1), axis=0, return_counts=True)
    assert_array_equal(np.sort(permutations), [[1, 2, 3]] * 6)
    assert counts.min() > 70


def test_inputs_write_through():
    sources, layer = Layer(Plain, 4), Layer(Relay, 2)
    layer.x.connect(sources.y, from_pairs([(0, 3), (0, 0), (0, 1), (1, 1)]))
    layer.w[0] = [1, 2, 3]
    layer.push()
    assert_array_equal(sources.y, [11.5, 21.5, 0.5, 30.5])
    assert_array_equal(layer.either(), [dot(sources.y[[0, 1, 3]], sources.y[[0, 1, 3]]), 0])


def test_channels_are_shared_and_listed_by_the_other_side():
    a, b = Layer(Relay, 3), Layer(Relay, 2)
    a.left.associate(b.right, lambda r, s: (r, s) != ((1,), (0,)))
    a.send()
    assert [list(vector) for vector in b.right] == [[0, 20], [1, 10, 21]]
    b.right[1][2] = -1
    assert list(a.left[2]) == [20, -1]
    assert_array_equal(a.left.matrix().toarray(), b.right.matrix().toarray().T)


def test_channels_associated_with_themselves_are_symmetric():
    layer = Layer(Relay, 3)
    layer.left.associate(layer.left, others)
    layer.send()
    assert_array_equal(layer.left.matrix().toarray(), [[0, 10, 20], [10, 0, 21], [20, 21, 0]])


def through_joblib(value):
    file = io.BytesIO()
    joblib.dump(value, file)
    return joblib.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value)), through_joblib]
)
def test_layers_copied_together_keep_their_state_and_wiring(duplicate):
    a, b = Layer(Relay, 3, seed=0), Layer(Relay, 2)
    a.x.connect(b.y, full)
    a.left.associate(b.right, full)
    a.w[...] = 4
    a.take_ticket(np.zeros(1, int))
    a2, b2 = duplicate((a, b))
    b2.y[...] = [1, 2]
    a2.gather()
    a2.send()
    assert_array_equal(a2.y, [3, 3, 3])
    assert_array_equal(a2.w[2], [4, 4])
    assert_array_equal(b2.right[1], [1, 11, 21])
    assert [a.y.any(), b.y.any(), b.right[...].any()] == [False] * 3
    for _ in range(5):
        assert_array_equal(a.take_ticket(np.zeros(1, int)), a2.take_ticket(np.zeros(1, int)))


def test_a_shallow_copy_has_its_own_numbers_and_the_same_sources():
    sources, layer, looped = Layer(Plain, 2), Layer(Relay, 1), chain(3)
    layer.x.connect(sources.y, full)
    twin, looped_twin = copy.copy(layer), copy.copy(looped)
    sources.y[...] = 4
    twin.gather()
    looped_twin.gather()
    assert (twin.y[0], layer.y[0]) == (8, 0)
    assert (list(looped_twin.y), list(looped.y)) == ([2, 2, 2], [0, 1, 2])


@program
def total_of(layer):
    return layer.y.sum()


@program
def explore(grid, chains, start: float, rounds=2):
    grid.y = start
    grid.y += 1
    grid.y[0, -1] = grid.shape[1] + len(grid) + grid.size
    grid.show(grid.y.T.copy().T, scale=2)
    grid.v[1, 0][:] = 3
    for layer in chains:
        layer.x[0][0] += 1
        for _ in range(rounds):
            layer.gather_at_once()
    return total_of(grid), grid.tick().max(), grid.v[3].sum(), grid.y


def test_programs_use_views_shapes_results_and_other_programs():
    chains = [chain(3), chain(4)]
    total, ticks, v_sum, view = explore(Layer(Plain, (2, 3)), chains, start=1)
    assert (total, ticks, v_sum) == (50, 10, 9)
    assert_array_equal(view, [[4, 4, 30], [4, 4, 4]])  # and it outlives its layer
    assert [list(layer.y) for layer in chains] == [[1, 3, 0], [2, 4, 0, 1]]


def test_a_program_takes_a_list_as_an_each_argument():
    @program
    def show_list(layer):
        layer.show([1.0, 2.0])

    layer = Layer(Plain, 2)
    show_list(layer)
    assert list(layer.y) == [1, 2]


def test_a_layer_outlives_the_sources_that_it_sees():
    layer = Layer(Relay, (2, 2))
    layer.x.connect(Layer(Plain, (2, 2)).y, neighbours())
    layer.gather()
    assert_array_equal(layer.y, np.full((2, 2), 1.5))


def test_sigmoid_saturates():
    class Squasher(Unit):
        def squash(self, x: Each[int]):
            return sigmoid(x)

    assert list(Layer(Squasher, 3).squash([-10_000, 0, 10_000])) == [0, 0.5, 1]
