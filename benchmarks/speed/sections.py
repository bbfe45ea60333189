"""What is timed, and on how many cores."""

from importlib import import_module
from typing import NamedTuple


class Section(NamedTuple):
    title: str
    unit: str
    cores: int
    function: str
    arguments: tuple = ()


SECTIONS = {
    "batch": Section("Batch training, two cores", "row", 2, "batch_training.main_cases"),
    "other": Section("Other shapes, two cores", "row", 2, "batch_training.other_cases"),
    "batch-1": Section("Batch training, one core", "row", 1, "batch_training.main_cases"),
    "peak": Section(
        "Against a large matrix product, one core", "row", 1, "batch_training.wide_cases"
    ),
    "row-32": Section(
        "One row at a time, float32", "step", 1, "row_training.one_net", ("float32",)
    ),
    "row-64": Section(
        "One row at a time, float64", "step", 1, "row_training.one_net", ("float64",)
    ),
    "many": Section(
        "1,024 nets, float32, one core", "step of one net", 1, "row_training.many_nets"
    ),
    "predict-1": Section("Predicting one row", "call", 2, "predicting.rows_at_once", (1, 3000)),
    "predict": Section(
        "Predicting 100,000 rows, two cores", "row", 2, "predicting.rows_at_once", (100_000, 1)
    ),
}


def run_section(name):
    module, function = SECTIONS[name].function.split(".")
    return list(getattr(import_module(module), function)(*SECTIONS[name].arguments))
