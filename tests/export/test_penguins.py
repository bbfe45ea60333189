"""A real fit, shipped to a small device."""

import subprocess

import numpy as np
import polars as pl
from typer.testing import CliRunner

from nanoprop import Model
from nanoprop.cli import app
from nanoprop.tables.example import PENGUINS
from tests.export.runners import run_c


def test_a_small_net_for_the_penguins_is_accurate_in_under_8_kb(tmp_path):
    path = tmp_path / "penguins.nanoprop"
    arguments = ["fit", "--example", "--single", "--max-parameters", "500", "-o", str(path)]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    model, table = Model.load(path), pl.read_csv(PENGUINS, null_values="NA")
    assert model.record.evaluation.scores[0].score >= 0.97

    outside, chosen, chances = run_c(
        model, tmp_path, np.transpose(model.schema.parse(table).columns)
    )
    assert not outside.any()
    assert np.mean(model.classes[chosen] == table["species"].to_numpy()) >= 0.97
    np.testing.assert_allclose(chances, model.predict_proba(table), atol=1e-4)

    subprocess.run(["gcc", "-std=c99", "-Os", "-c", "net.c"], cwd=tmp_path, check=True)
    sizes = subprocess.check_output(["size", "net.o"], cwd=tmp_path, text=True).splitlines()[1]
    code_and_constants, data, zeroed = map(int, sizes.split()[:3])
    assert code_and_constants + data + zeroed < 8000
