"""Carrying a regression's trends on a little beyond the training range.

Ramps and soft clips level off where the data end, and so would the predictions. One linear member,
which is zero inside the range, makes up what the nets lose.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nanoprop.model import Model
from nanoprop.model.decoding import Decoding
from nanoprop.model.member import Dense, Member
from nanoprop.search.features import Number
from nanoprop.search.options import TrainingTable
from nanoprop.tables.encoding import Encoding, ramps, stack

_STEP = 0.25  # of a column's range: the trend is that of its outer quarter
_REACH = 2  # steps; further out the trend is no longer made up
_PROBE_ROWS = 16
_MAX_NUMBERS = 100


def with_trend(model: Model, table: TrainingTable, numbers: Sequence[Number]) -> Model:
    """The model with a member for the trends, if it has numbers that could have any."""
    graded = [number for number in numbers if number.n_values > 2]
    if not 0 < len(graded) <= _MAX_NUMBERS:
        return model
    undecoded = replace(model, decoding=Decoding.unchanged(model.decoding.width))
    rows = np.random.default_rng(0).choice(table.rows, _PROBE_ROWS)
    sample = stack(table.columns, rows)
    spans, probes = [], []
    for number in graded:
        low, high = number.marks[0], number.marks[-1]
        step = _STEP * (high - low)
        for edge, outwards in ((low, -step), (high, step)):
            spans.append((number.column, number.median, edge, edge + _REACH * outwards))
            for value in (edge - outwards, edge, edge + outwards):
                probes.append(sample.copy())
                probes[-1][number.column] = value
    outputs = undecoded.outputs(np.hstack(probes), n_jobs=1).reshape(len(spans), 3, _PROBE_ROWS, -1)
    inside, at_edge, outside = outputs.mean(axis=2).swapaxes(0, 1)
    shortfall = (at_edge - inside) - (outside - at_edge)
    weights = (_REACH * shortfall).astype(np.float32)
    layer = Dense(weights, np.zeros(weights.shape[1], np.float32), "identity")
    member = Member(Encoding((ramps(spans),)), [layer])
    return replace(model, members=[*model.members, member])
