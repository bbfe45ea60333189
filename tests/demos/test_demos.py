import re
import runpy
from pathlib import Path

import pytest
from typer.testing import CliRunner

from nanoprop.cli import app

ROOT = Path(__file__).parents[2]


def demo(*arguments):
    return CliRunner().invoke(app, ["demo", *map(str, arguments)])


def test_parity_prints_the_truth_table_beside_its_outputs():
    result = demo("parity")
    rows = re.findall(r"^([01]) ([01]) ([01]) +([01]) +([\d.]+)$", result.stdout, re.MULTILINE)
    assert len(set(rows)) == 8
    for a, b, c, target, output in rows:
        assert int(target) == int(a) ^ int(b) ^ int(c)
        assert float(output) == pytest.approx(int(target), abs=0.005)
    assert "Converged" in result.stdout


@pytest.mark.parametrize("options", [[], ["--units"]])
def test_the_encoder_gives_each_pattern_its_own_code(options, tmp_path):
    result = demo("encoder", "--plot", tmp_path / "run.png", *options)
    assert len(set(re.findall(r"\d\.\d\d \d\.\d\d \d\.\d\d$", result.stdout, re.MULTILINE))) == 8
    assert "Converged" in result.stdout
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_that_did_not_converge_says_so():
    assert "Did not converge" in demo("parity", "--sizes", "3,1", "--epochs", 100).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["parity", "--sizes", "3,3,2"], "one output"),
        (["parity", "--units"], "goes with the encoder"),
        (["encoder", "--sizes", "8,3,7"], "as many outputs"),
        (["encoder", "--sizes", "8-3-8"], "whole numbers"),
        (["encoder", "--units", "--momentum", 0.5], "no momentum"),
    ],
)
def test_bad_options(arguments, message):
    result = demo(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("name", ["parity", "encoder"])
def test_the_examples_converge(name):
    assert runpy.run_path(ROOT / "examples" / f"{name}.py")["history"].converged


def test_wider_nets_learn_parity_more_often():
    shares = runpy.run_path(ROOT / "examples" / "parity_map.py")["success_rates"](4, 2000)
    assert shares[0].mean() < shares[1].mean() < shares[2].mean()


@pytest.mark.parametrize("page", ["README.md", "docs/network.md"])
def test_the_first_program_in_the_docs_learns(page):
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)[1], names)
    assert names["net"].error(names["X"], names["Y"]) < 1e-3
