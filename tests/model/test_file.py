import json
import pickle
from pathlib import Path

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from nanoprop import Model, Network
from nanoprop.model import file
from nanoprop.storage import FORMAT_VERSION, read_container, write_container
from nanoprop.tables.encoding import Encoding, Features
from tests.model import examples

KEPT = Path(__file__).with_name("formats")


@pytest.mark.parametrize("kind", examples.TARGETS)
def test_a_loaded_model_predicts_the_same_bits_and_saves_the_same_bytes(kind, tmp_path):
    model, data = examples.recorded_model(kind), examples.table()
    model.save(tmp_path / "first")
    loaded = Model.load(tmp_path / "first")
    np.testing.assert_array_equal(loaded.predict(data), model.predict(data), strict=True)
    assert loaded.record.evaluation == model.record.evaluation
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_files_of_every_format_version_still_predict_as_they_did(task, version):
    """These files are never made again: a new format version gets new ones beside them."""
    model = Model.load(KEPT / f"{version}-{task}.model")
    then = json.loads((KEPT / f"{version}-{task}.json").read_text(encoding="utf-8"))
    if task == "classification":
        assert model.predict(then["rows"]).tolist() == then["labels"]
        np.testing.assert_allclose(model.predict_proba(then["rows"]), then["chances"], atol=1e-5)
    else:
        np.testing.assert_allclose(model.predict(then["rows"]), then["values"], rtol=1e-5)
        np.testing.assert_allclose(model.predict_interval(then["rows"]), then["bounds"], rtol=1e-5)


@pytest.mark.parametrize("path", sorted(KEPT.glob("*.model")), ids=lambda path: path.name)
def test_no_field_of_a_kept_file_is_dropped_on_loading(path):
    """A renamed field would quietly take its default."""

    def assert_kept(stored, loaded):
        if isinstance(stored, dict):
            assert set(stored) <= set(loaded)
            for name, value in stored.items():
                assert_kept(value, loaded[name])
        elif isinstance(stored, list):
            for pair in zip(stored, loaded, strict=True):
                assert_kept(*pair)

    header, _ = read_container(path, "model", file._Header)
    assert_kept(read_container(path, "model", dict)[0], msgspec.to_builtins(header))


def first_net(header, **changes):
    return {"nets": (replace(header.nets[0], **changes), *header.nets[1:])}


def first_scores(header, **changes):
    evaluation = header.record.evaluation
    evaluation = replace(evaluation, scores=(replace(evaluation.scores[0], **changes),))
    return {"record": replace(header.record, evaluation=evaluation)}


FAULTS = {
    "no nets": lambda header, arrays: {"nets": ()},
    "no such encoding": lambda header, arrays: first_net(header, encoding=9),
    "unknown activation": lambda header, arrays: first_net(header, activations=("mish",) * 3),
    "a layer too few": lambda header, arrays: first_net(header, activations=("relu",)),
    "NaN share": lambda header, arrays: first_net(header, weight=np.nan),
    "no such column": lambda header, arrays: {
        "encodings": (header.encodings[0], Encoding((Features((4,) * 5),)))
    },
    "a class too few": lambda header, arrays: {"target": replace(header.target, labels=("a", "b"))},
    "no target name": lambda header, arrays: {"target": replace(header.target, names=())},
    "decision weights": lambda header, arrays: {"decision_weights": (1.0,)},
    "scores of another metric": lambda header, arrays: first_scores(header, metric="rmse"),
    "missing array": lambda header, arrays: arrays.__delitem__("0/1/biases"),
    "wrong shape": lambda header, arrays: arrays.update({"0/0/weights": np.ones((2, 7), "f")}),
    "wrong dtype": lambda header, arrays: arrays.update({"0/0/biases": np.ones(7, int)}),
    "NaN weights": lambda header, arrays: arrays["0/0/weights"].fill(np.nan),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_whole_file_whose_parts_do_not_fit_is_refused(fault, tmp_path):
    path = tmp_path / "model"
    examples.recorded_model("multi-class").save(path)
    header, arrays = read_container(path, "model", file._Header)
    write_container(path, "model", replace(header, **FAULTS[fault](header, arrays) or {}), arrays)
    with pytest.raises(ValueError, match="not a valid model"):
        Model.load(path)


def test_a_pickle_and_a_saved_network_are_not_models(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(pickle.dumps(examples.model("binary")))
    with pytest.raises(ValueError, match="not a nanoprop model file"):
        Model.load(path)
    Network([2, 1]).save(path)
    with pytest.raises(ValueError, match="holds a nanoprop network"):
        Model.load(path)
