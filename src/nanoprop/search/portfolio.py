"""What to try next: first settings that are good across tables, then variations of the winners."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from msgspec.structs import replace

from nanoprop.search.options import Options
from nanoprop.search.problem import Problem
from nanoprop.search.settings import TUNED_OPTIMIZERS, Settings, Space

# Rates are for classes, and epochs for _USUAL_ROWS rows. Both are then adapted.
_ADAM = Settings(
    hidden_layer_sizes=(32, 32),
    learning_rate=0.0075,
    weight_decay=0.4,
    epochs=5,
    input_scale_rate=48.0,
)
_MUON = replace(_ADAM, optimizer="muon", learning_rate=0.022, weight_decay=0.2, batch_size=128)
# Fast input scales over a slow first layer learn each column's own curve, and which matter.
_CURVES = replace(_MUON, encoding="fine_ramps", input_scale_rate=160.0, first_layer_rate=0.15)
PORTFOLIO = (
    # Noisy tables are learnt in a few epochs, and more would only fit the noise.
    replace(
        _CURVES,
        encoding="finest_ramps",
        hidden_layer_sizes=(32, 32, 32),
        learning_rate=0.012,
        epochs=12,
        input_scale_rate=110.0,
    ),
    replace(_ADAM, encoding="ramps"),
    replace(_MUON, activation="silu", weight_decay=0.6, dropout=0.03, epochs=14),
    replace(_MUON, learning_rate=0.011, batch_size=64, epochs=28),
    # Under decay, scale × weight is the lasso, which finds a few columns among very many.
    replace(_ADAM, hidden_layer_sizes=(), weight_decay=2.0, epochs=36, input_scale_rate=480.0),
    # Clean tables repay long training.
    replace(
        _CURVES,
        encoding="ramps",
        hidden_layer_sizes=(48, 48, 48),
        batch_size=256,
        epochs=60,
        input_scale_rate=80.0,
    ),
    replace(
        _ADAM,
        hidden_layer_sizes=(64, 64, 64),
        learning_rate=0.01,
        weight_decay=0.16,
        batch_size=64,
        epochs=108,
        first_layer_rate=0.3,
    ),
    replace(_CURVES, encoding="waves", hidden_layer_sizes=(64, 32, 32), epochs=42),
    replace(_CURVES, hidden_layer_sizes=(64, 64), dropout=0.05, batch_size=256, epochs=48),
)
OPENING = 5  # the first trials are cheap, and are never dropped

_EXACT = replace(_ADAM, weight_decay=0.0, epochs=500)
_EXACT_PORTFOLIO = (
    _EXACT,
    replace(_EXACT, hidden_layer_sizes=(8,)),
    replace(_EXACT, hidden_layer_sizes=(64, 64), encoding="ramps"),
)
_PLAIN_RATES = (0.01, 0.03, 0.003)
_PLAIN_ROWS_SEEN = 300_000

_USUAL_ROWS = 2_000
_LONG_EPOCHS = 40
_ROWS_TO_WIDEN = (3_000, 12_000)  # from each on, long trials get 16 more units a layer
_MANY_ROWS = 20_000
_USUAL_PARAMETERS = 30_000
_REGRESSION_RATE = 1.75
_FEWEST_DRAWS = 12  # from a distribution
_MAX_GRID = 256
_MOST_GROWTH = 3  # a variation may cost this many times the dearest of the portfolio


class Proposer:
    """The source of a search's trials. The same history always gives the same proposals."""

    def __init__(self, problem: Problem, space: Space, options: Options) -> None:
        self._problem, self._space = problem, space
        self._draws = space.draws(options.seed)
        self._random = np.random.default_rng([options.seed, 1])
        portfolio = _EXACT_PORTFOLIO if problem.exact else map(self._fitted_to_table, PORTFOLIO)
        self._portfolio = [self._named_truly(settings) for settings in portfolio]
        self._most_work = _MOST_GROWTH * max(map(problem.work, self._portfolio))
        self._limit = options.max_parameters or math.inf
        # A limit too tight for an unshrunk net per fold is better spent on one net.
        grid = islice(space.draws(options.seed), min(space.combinations, _MAX_GRID))
        largest = max(problem.parameters(self._start(0, chosen)) for chosen in grid)
        self.single = not options.ensemble or self._limit < len(problem.folds) * largest
        self._net_limit = self._limit if self.single else self._limit / len(problem.folds)
        self._opening = self._opening_settings()
        self.default_trials = len(self._opening)

    def propose(self, number: int, parents: Mapping[Settings, float]) -> Settings:
        """The settings of that trial. `parents` are the best blend's, with their shares."""
        if number < len(self._opening):
            return self._opening[number]
        chosen = next(self._draws)
        kin = [s for s in parents if s.optimizer == chosen.get("optimizer", s.optimizer)]
        if kin:
            shares = np.array([parents[settings] for settings in kin])
            parent = kin[self._random.choice(len(kin), p=shares / shares.sum())]
            child = replace(self._vary(parent), **chosen)
        else:
            child = self._start(number, chosen)
        return self._within_limit(child, chosen) or self._opening[number % len(self._opening)]

    def _opening_settings(self) -> list[Settings]:
        """Each of the user's combinations on one portfolio entry, then each on the next."""
        grid = self._space.combinations
        passes = max(2, math.ceil(len(self._portfolio) / grid))
        count = max(min(grid * passes, _MAX_GRID), _FEWEST_DRAWS * bool(self._space.distributions))
        proposals = []
        for number, chosen in zip(range(count), self._draws, strict=False):
            proposals.append(self._within_limit(self._start(number // grid, chosen), chosen))
        fitting = [settings for settings in dict.fromkeys(proposals) if settings is not None]
        if not fitting:
            *_, smallest = self._ever_smaller(self._start(0, chosen), chosen)
            raise ValueError(
                f"No net fits in {self._limit} parameters: the smallest for this table and these "
                f"settings has {self._problem.parameters(smallest)}. Allow more, or use fewer "
                "columns or narrower layers."
            )
        return fitting

    def _start(self, entry: int, chosen: Mapping[str, Any]) -> Settings:
        optimizer = chosen.get("optimizer", "adam")
        if optimizer in TUNED_OPTIMIZERS:
            if self._space.combinations > 1:  # a grid may get just two entries: brief, then long
                entry = entry // 2 + entry % 2 * OPENING
            return replace(self._portfolio[entry % len(self._portfolio)], **chosen)
        fewest, most = (5, 10_000) if self._problem.exact else (5, 200)
        plain = Settings(
            hidden_layer_sizes=(32,),
            activation="tanh",
            learning_rate=_PLAIN_RATES[entry % len(_PLAIN_RATES)],
            batch_size=1 if optimizer == "delta" else 32,
            epochs=int(np.clip(_PLAIN_ROWS_SEEN / len(self._problem.rows), fewest, most)),
        )
        return replace(plain, **chosen)

    def _fitted_to_table(self, settings: Settings) -> Settings:
        """More rows get wider nets, larger batches and fewer epochs. Costly nets get fewer too."""
        rows = len(self._problem.rows)
        extra = 16 * bisect(_ROWS_TO_WIDEN, rows)
        if extra and settings.epochs >= _LONG_EPOCHS:
            widened = tuple(width + extra for width in settings.hidden_layer_sizes)
            settings = replace(settings, hidden_layer_sizes=widened)
        length = (min(1, _USUAL_ROWS / rows) * min(1, _MANY_ROWS / rows)) ** 0.25
        length *= min(1, _USUAL_PARAMETERS / self._problem.parameters(settings)) ** 0.5
        batch_factor = 0.5 if rows < 1_500 else 1 if rows < 25_000 else 2 if rows < 100_000 else 4
        rate_factor = 1 if self._problem.classification else _REGRESSION_RATE
        return replace(
            settings,
            epochs=math.ceil(settings.epochs * length),
            batch_size=max(32, int(settings.batch_size * batch_factor)),
            learning_rate=_rounded(settings.learning_rate * rate_factor),
        )

    def _named_truly(self, settings: Settings) -> Settings:
        """Where a table leaves no room for an encoding's detail, call it by the plainer name."""
        encodings = self._problem.encodings
        name = next(name for name in encodings if encodings[name] == encodings[settings.encoding])
        return replace(settings, encoding=name)

    def _vary(self, parent: Settings) -> Settings:
        random = self._random

        def nudged(value: float, spread: float, drift: float = 0.0) -> float:
            return _rounded(value * math.exp(random.normal(drift, spread)))

        if not parent.is_tuned:
            rate = nudged(parent.learning_rate, 0.7)
            return replace(parent, learning_rate=rate, epochs=math.ceil(nudged(parent.epochs, 0.3)))
        widths = parent.hidden_layer_sizes or (16,)
        width = int(np.clip(16 * round(nudged(widths[0], 0.4, drift=0.2) / 16), 16, 256))
        depth = int(np.clip(len(widths) + random.choice([-1, 0, 0, 0, 1]), 1, 5))
        child = replace(
            parent,
            hidden_layer_sizes=(width,) * depth,
            activation=self._now_and_then(parent.activation, ["gelu", "relu", "silu"]),
            learning_rate=nudged(parent.learning_rate, 0.4),
            momentum=self._now_and_then(parent.momentum, [0.8, 0.9, 0.95]),
            weight_decay=nudged(parent.weight_decay, 0.7, drift=-0.15),
            input_scale_rate=nudged(parent.input_scale_rate, 0.6),
            first_layer_rate=nudged(parent.first_layer_rate, 0.5),
            dropout=self._now_and_then(parent.dropout, [0.0, 0.0, 0.03, 0.1, 0.25]),
            epochs=math.ceil(nudged(parent.epochs, 0.5, drift=0.15)),
            batch_size=self._now_and_then(parent.batch_size, [max(16, parent.batch_size // 2)]),
            encoding=self._now_and_then(parent.encoding, list(self._problem.encodings)),
        )
        affordable = child.epochs * self._most_work / self._problem.work(child)
        return self._named_truly(replace(child, epochs=math.ceil(min(child.epochs, affordable))))

    def _now_and_then(self, value: Any, choices: Sequence[Any]) -> Any:
        """Mostly `value`, and one time in three any of the choices."""
        place = int(self._random.integers(3 * len(choices)))
        return choices[place] if place < len(choices) else value

    def _within_limit(self, settings: Settings, chosen: Mapping[str, Any]) -> Settings | None:
        smaller = self._ever_smaller(settings, chosen)
        return next((s for s in smaller if self._problem.parameters(s) <= self._net_limit), None)

    @staticmethod
    def _ever_smaller(settings: Settings, chosen: Mapping[str, Any]) -> Iterator[Settings]:
        """The settings, then those of smaller and smaller nets. What the user chose is kept."""
        yield settings
        depth, width = len(settings.hidden_layer_sizes), max(settings.hidden_layer_sizes, default=0)
        narrowed = [(narrower,) * depth for narrower in range(width - 1, 7, -1)]
        shallow = [(narrower,) for narrower in range(min(width, 16), 1, -1)]
        plain = replace(settings, encoding="plain")
        if width > 0 and "hidden_layer_sizes" not in chosen:
            settings, plain = replace(settings, dropout=0.0), replace(plain, dropout=0.0)
        for base, shapes in ((settings, narrowed), (plain, [*narrowed, *shallow, ()])):
            for shape in (settings.hidden_layer_sizes, *shapes):
                yield replace(replace(base, hidden_layer_sizes=shape), **chosen)


def _rounded(value: float) -> float:
    """To two figures, so that a leaderboard is easy to read."""
    return float(f"{value:.2g}")
