"""What the exported files promise besides their numbers."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from msgspec import structs

from nanoprop.export.c_text import exact
from nanoprop.tables.columns import Schema
from tests.export.runners import STRICT, compile_and_run, defined, run_c, run_onnx
from tests.model import examples

AWKWARD = ('*/ "x" /* ??/', "naïve 日本\n#error \\", "%s {0} \u202e")


def renamed(names, levels=examples.COLOURS, labels=("ant", "bee", "cat")):
    model = examples.model("multi-class")
    columns = [
        structs.replace(column, name=name, levels=levels if column.levels else ())
        for column, name in zip(model.schema.inputs, names, strict=True)
    ]
    target = structs.replace(model.target, names=(labels[0],), labels=labels)
    return replace(model, schema=Schema(tuple(columns)), target=target)


def test_onnx_has_an_input_per_used_column(tmp_path):
    examples.model("multi-class").export(tmp_path / "net.onnx")
    proto = onnx.load(tmp_path / "net.onnx")
    assert [onnx.helper.printable_value_info(value) for value in proto.graph.input] == [
        "%size[DOUBLE, rowsx1]",
        "%colour[STRING, rowsx1]",
        "%day[DOUBLE, rowsx1]",
        "%meter[DOUBLE, rowsx1]",
    ]
    assert [value.name for value in proto.graph.output] == ["prediction", "probabilities"]
    about = {entry.key: json.loads(entry.value) for entry in proto.metadata_props}
    assert about == {"targets": ["kind"], "classes": ["ant", "bee", "cat"]}


def test_onnx_columns_may_be_named_like_its_own_values(tmp_path):
    names = ("prediction", AWKWARD[1], "Concat", "constant_2")
    model = renamed(names, AWKWARD, AWKWARD)
    data = dict(zip(names, list(examples.table(9).values())[1:], strict=True))
    data[names[1]] = np.array(AWKWARD * 3)
    prediction, probabilities = run_onnx(model, tmp_path, data)
    assert prediction.tolist() == model.predict(data).tolist()
    np.testing.assert_allclose(probabilities, model.predict_proba(data), atol=1e-5)


def test_users_text_stays_text_in_c(tmp_path):
    renamed((*AWKWARD, "x"), AWKWARD, AWKWARD).export(tmp_path / "net.c")
    main = """#include <stdio.h>
        #include "net.h"
        int main(void) {
            const char *const labels[] = net_LABELS;
            return printf("%s|%s|%s", labels[0], labels[1], labels[2]) < 0;
        }"""
    assert compile_and_run(tmp_path, main, "net.c").decode() == "|".join(AWKWARD)


def test_constants_tell_similar_categories_apart(tmp_path):
    renamed(("a b", "Pay", "a-b", "Größe"), ("<=50K", ">50K", "-1")).export(tmp_path / "n.c")
    constants = defined(tmp_path / "n.h")
    assert [constants[f"n_PAY_{level}"] for level in ("LT_EQ_50K", "GT_50K", "MINUS_1")] == [
        0,
        1,
        2,
    ]
    assert (constants["n_IN_A_B"], constants["n_IN_A_B_2"]) == (0, 2)
    assert (constants["n_GAP"], constants["n_UNSEEN"], constants["n_INPUTS"]) == (-1, -2, 4)


def test_two_models_link_together_and_the_comment_shows_a_working_call(tmp_path):
    examples.model("binary").export(tmp_path / "my model.c")
    examples.model("multi-class").export(tmp_path / "other.c", prefix="bugs")
    header = (tmp_path / "other.h").read_text()
    call = "\n".join(re.findall(r"(?m)^ \*     (.*)$", header))
    main = f"""#include <stdio.h>
        #include "my model.h"
        #include "other.h"
        int main(void) {{
            {call}
            printf("%d %.6f", outside + my_model_predict(in, out + 1), out[0]);
            return 0;
        }}"""
    outside, first = compile_and_run(tmp_path, main, "my model.c", "other.c").split()
    row = {"size": -4, "colour": "red", "day": [np.datetime64(19000, "D")], "meter": 1e9}
    assert int(outside) == 0
    assert float(first) == pytest.approx(
        examples.model("multi-class").predict_proba(row)[0, 0], 1e-4
    )


def test_c_counts_inputs_outside_the_training_range(tmp_path):
    rows = np.tile([4.0, 2, 19000, 1e9 + 1], (9, 1))
    rows[1] = np.nan
    rows[2, 0], rows[3, [2, 3]] = 4.001, 0
    rows[4:, 1] = [-1, -2, 3, 0.5, -1e300]
    outside, _, outputs = run_c(examples.model("multi-class"), tmp_path, rows)
    assert outside.tolist() == [0, 0, 1, 2, 0, 1, 1, 1, 1]
    assert (outputs[6:] == outputs[5]).all()  # whatever is no category counts as unseen


def test_c_needs_only_the_maths_library_and_has_no_writable_data(tmp_path):
    examples.model("multi-class").export(tmp_path / "net.c")
    subprocess.run(
        ["gcc", *STRICT, "-fno-stack-protector", "-c", "net.c"], cwd=tmp_path, check=True
    )
    listing = subprocess.check_output(["nm", "-P", "net.o"], cwd=tmp_path, text=True)
    kinds = dict(line.split()[:2] for line in listing.splitlines())
    assert set(kinds.values()) == {"T", "t", "r", "U"}
    assert {name for name in kinds if kinds[name] == "T"} == {"net_predict", "net_class"}
    needed = {name.removesuffix("f") for name in kinds if kinds[name] == "U"}
    assert needed <= {"exp", "log", "sin", "sqrt", "tanh", "floor", "fabs"}


@pytest.mark.parametrize("value", [0.0, 1.0, 16.0, -0.1, 1e9 + 0.1, 5e-324, 1.7e308])
def test_constants_are_exact(value):
    assert float.fromhex(exact(value)) == value


def test_a_header_of_the_users_own_is_kept(tmp_path):
    model = examples.model("binary")
    model.export(tmp_path / "net.c")
    model.export(tmp_path / "net.c")
    (tmp_path / "board.h").write_text("#define LED 13")
    with pytest.raises(ValueError, match=r"board\.h, which nanoprop did not write"):
        model.export(tmp_path / "board.c")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["board.h", "net.c", "net.h"]


@pytest.mark.parametrize(
    ("name", "prefix", "message"),
    [
        ("net.txt", None, r"\.onnx or \.c"),
        ("net.c", "2 fast", "not a C name"),
        ("net.onnx", "net", "ONNX takes none"),
        ("it's.c", None, "plainer name"),
    ],
)
def test_bad_requests_write_nothing(name, prefix, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        examples.model("binary").export(tmp_path / name, prefix=prefix)
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_gives_the_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=re.escape('pip install ".[onnx]"')):
        examples.model("binary").export(tmp_path / "net.onnx")
