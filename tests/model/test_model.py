import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nanoprop import Model
from nanoprop.model.decoding import Decoding
from nanoprop.model.member import Dense, Member
from nanoprop.model.summary import describe
from nanoprop.tables.columns import Column, Schema
from nanoprop.tables.encoding import Encoding, Features
from nanoprop.tables.targets import Target
from tests.model import examples


def linear(weights, weight=1.0):
    """A member that multiplies its columns by `weights`."""
    weights = np.array(weights, np.float32)
    layer = Dense(weights, np.zeros(weights.shape[1], np.float32), "identity")
    return Member(Encoding((Features(tuple(range(len(weights)))),)), [layer], weight)


def linear_model(*members, decoding=None):
    decoding = decoding or Decoding.unchanged(1)
    return Model(Schema.of_numbers(2), Target(("y",), "regression"), members, decoding)


def test_members_are_weighted_and_rescaled_in_double_precision():
    members = linear([[1], [0]], 2.0), linear([[0], [1]], -0.5)
    model = linear_model(*members, decoding=Decoding.rescaled([1e9], [0.25]))
    assert model.predict([[1, 2], [0, 4]]).tolist() == [1e9 + 0.25, 1e9 - 0.5]
    assert model.n_parameters == 6


def test_calibration_changes_probabilities_and_decision_weights_only_labels():
    target, member = Target(("y",), "classification", ("no", "yes")), linear(np.eye(2))
    model = Model(Schema.of_numbers(2), target, [member], Decoding.calibrated(2, [0, np.log(3)]))
    X = [[0.75, 0.25], [1, 0]]
    np.testing.assert_allclose(model.predict_proba(X), [[0.75, 0.25], [1, 0]], atol=1e-12)
    balanced = replace(model, decision_weights=(1.0, 4.0))
    assert (model.predict(X).tolist(), balanced.predict(X).tolist()) == (["no"] * 2, ["yes", "no"])
    np.testing.assert_array_equal(balanced.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("kind", "shape", "dtype"),
    [
        ("binary", (), "b"),
        ("multi-class", (), "U"),
        ("multi-label", (2,), "i"),
        ("single-target", (), "f"),
        ("multi-target", (2,), "f"),
    ],
)
@pytest.mark.parametrize("rows", [0, 1, 5])
def test_the_shape_and_type_of_predictions(kind, shape, dtype, rows):
    predicted = examples.model(kind).predict(examples.table(rows))
    assert (predicted.shape, predicted.dtype.kind) == ((rows, *shape), dtype)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_in_any_column_order_match_a_dict(frame):
    model, data = examples.model("multi-class"), examples.table()
    shuffled = frame({name: data[name] for name in ("meter", "day", "size", "colour")})
    np.testing.assert_array_equal(model.predict_proba(shuffled), model.predict_proba(data))


def test_a_row_gets_the_same_bits_alone_among_many_and_on_any_thread():
    model, data = examples.model("multi-class"), examples.table(30_000)
    together = model.predict_proba(data, n_jobs=2)
    np.testing.assert_array_equal(together, model.predict_proba(data, n_jobs=1))
    chosen = range(0, 30_000, 701)
    rows = [{name: values[i : i + 1] for name, values in data.items()} for i in chosen]
    with ThreadPoolExecutor(4) as pool:
        alone = np.vstack(list(pool.map(examples.model("multi-class").predict_proba, rows)))
    np.testing.assert_array_equal(alone, together[chosen])


def test_scratch_memory_does_not_grow_with_the_rows():
    def scratch(rows):
        X = np.ones((rows, 2), np.float32)
        tracemalloc.start()
        answer = model.predict(X, n_jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - answer.nbytes

    model = linear_model(linear([[1], [1]]))
    model.predict([[1, 1]])
    assert scratch(4_000_000) < scratch(1_000_000) + 4_000_000


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1, np.nan], "'x1' has a gap"),
        ([1e300, 1], r"overflows.*'x0' is 1e\+300"),
        ([1, 3e38], r"overflows.*'x1' is 3e\+38"),
    ],
)
def test_a_row_with_no_finite_answer_is_refused(row, message):
    with pytest.raises(ValueError, match=message):
        linear_model(linear([[2], [2]])).predict([[0, 0], row])


def test_each_task_refuses_what_belongs_to_the_other():
    data = examples.table()
    with pytest.raises(ValueError, match="no probabilities"):
        examples.model("single-target").predict_proba(data)
    with pytest.raises(ValueError, match="Intervals are for regression"):
        examples.model("binary").predict_interval(data)
    with pytest.raises(ValueError, match="no held-out residuals"):
        examples.model("single-target").predict_interval(data)


def test_a_pickle_is_the_same_after_predicting():
    model = examples.recorded_model("multi-target")
    fresh = replace(model, members=examples.model("multi-target").members)
    assert len(pickle.dumps(model)) == len(pickle.dumps(fresh))
    copy, data = pickle.loads(pickle.dumps(model)), examples.table()
    np.testing.assert_array_equal(copy.predict_interval(data), model.predict_interval(data))


def test_loading_needs_no_numba_and_predicting_no_scikit_learn(tmp_path):
    linear_model(linear([[1], [2]])).save(tmp_path / "model")
    script = """if True:
        import sys
        from nanoprop import Model
        model = Model.load(sys.argv[1])
        assert "numba" not in sys.modules
        assert model.predict([[1, 1]]) == 3
        assert not {"sklearn", "pandas", "scipy.sparse"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script, tmp_path / "model"], check=True)


def test_the_description_lists_every_category_and_spells_out_control_codes():
    levels = (*(f"level {i}" for i in range(20)), "a, b", "\x1b[2J")
    columns = (Column("x", "number"), Column("c", "category", levels=levels))
    text = describe(replace(linear_model(linear([[1], [2]])), schema=Schema(columns)))
    assert ", ".join(levels[:20]) + r', "a, b", "\u001b[2J"' in text
