"""Training one net of a trial. This is all that a worker does."""

from __future__ import annotations

import math
import threading
import time
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from nanoprop.model.member import Dense, Member
from nanoprop.model.record import Curve
from nanoprop.network import SGD, Adam, DeltaRule, DivergenceError, Factors, Muon, Network
from nanoprop.search.problem import Matrix, Problem
from nanoprop.search.settings import Settings
from nanoprop.tables.encoding import floats

# The recipe follows RealMLP (Holzmüller, Grinsztajn and Steinwart, 2024).
_USUAL_FAN_IN = 64  # a layer with this many inputs learns at exactly the learning rate
_BIAS_RATE = 0.8
_BIAS_SPREAD = 0.35
_BETA2 = 0.99
_WARM_UP = 0.05
_CURVE_ROWS = 256
_RUNAWAY = 1e9  # no sound net gives this for a standardised target


class Job(msgspec.Struct, frozen=True):
    settings: Settings
    fold: int | None  # None trains on every row
    seed: tuple[int, ...]


@dataclass(frozen=True)
class Fit:
    """A trained net, or no layers if it diverged."""

    layers: tuple[Dense, ...]
    outputs: Matrix  # for the fold's validation rows
    seconds: float
    curve: Curve | None = None
    cut_short: bool = False


class _Stopped(Exception):
    pass


@dataclass
class _Watch:
    """Follows a net's training: sets its rate, stops it on time, and may draw its curve."""

    deadline: float
    abandoned: threading.Event
    held_out: tuple[Matrix, Matrix] | None = None
    errors: list[float] = field(default_factory=list)
    validation_errors: list[float] = field(default_factory=list)

    def schedule(self, done: float) -> float:
        self._stop_if_due()
        return min((done + 1e-3) / _WARM_UP, (1 - done) / (1 - _WARM_UP))

    def after_epoch(self, net: Network, epoch: int, error: float) -> None:
        self.errors.append(error)
        if self.held_out is not None:
            self.validation_errors.append(net.error(*self.held_out))
        self._stop_if_due()

    def curve(self, factor: float) -> Curve:
        return Curve(
            errors=floats(np.multiply(self.errors, factor)),
            validation_errors=floats(np.multiply(self.validation_errors, factor)),
        )

    def _stop_if_due(self) -> None:
        if time.time() > self.deadline or self.abandoned.is_set():
            raise _Stopped


def train(
    problem: Problem, job: Job, deadline: float, abandoned: threading.Event | None = None
) -> Fit:
    """Train for all the epochs, or until `time.time()` reads `deadline`.

    No epoch is picked by its validation error, so the held-out outputs flatter nothing.
    """
    settings = job.settings
    matrix = problem.matrix(settings.encoding)
    started = time.perf_counter()
    rows, held_out = problem.fold(job.fold)
    tuned = settings.is_tuned
    net = (_tuned_net if tuned else _plain_net)(problem, settings, np.random.default_rng(job.seed))
    unit = problem.targets.wild if tuned else 1.0  # the engine's Huber loss bends at 1
    taught = problem.taught if unit == 1 else problem.taught / unit
    watch = _Watch(deadline, abandoned or threading.Event())
    draws_curve = job.fold == 0
    if draws_curve and not problem.exact:
        sample = held_out[:: math.ceil(len(held_out) / _CURVE_ROWS)]
        watch.held_out = matrix[sample], taught[sample]
    cut_short = False
    try:
        net.train(
            matrix,
            taught,
            rows=rows,
            epochs=settings.epochs,
            batch_size=_even_batch(settings.batch_size, len(rows)),
            sample_weight=problem.weights,
            schedule=watch.schedule if tuned else None,
            callback=watch.after_epoch if draws_curve or not tuned else None,
            n_jobs=1,
        )
    except _Stopped:
        cut_short = True
    except DivergenceError:
        return Fit((), np.empty(0, np.float32), time.perf_counter() - started)
    outputs = net.predict(matrix, rows=held_out, n_jobs=1)
    has_run_away = not np.abs(outputs).max(initial=0) < _RUNAWAY
    if has_run_away:
        return Fit((), np.empty(0, np.float32), time.perf_counter() - started)
    *hidden, last = Member.of(problem.encodings[settings.encoding], net).layers
    last = replace(last, weights=last.weights * unit, biases=last.biases * unit)
    curve = watch.curve(unit**2) if draws_curve else None
    outputs *= unit
    return Fit((*hidden, last), outputs, time.perf_counter() - started, curve, cut_short)


def _even_batch(batch_size: int, n_rows: int) -> int:
    """A size at most `batch_size` that leaves no noisy scrap of a batch at an epoch's end."""
    return math.ceil(n_rows / math.ceil(n_rows / batch_size))


def _sizes(problem: Problem, settings: Settings) -> tuple[int, ...]:
    n_inputs = problem.encodings[settings.encoding].width
    return n_inputs, *settings.hidden_layer_sizes, problem.n_outputs


def _tuned_net(problem: Problem, settings: Settings, random: np.random.Generator) -> Network:
    """A net with a learned scale per input and a rate per layer, that starts at the best guess."""
    sizes = _sizes(problem, settings)
    weight_rates = [math.sqrt(_USUAL_FAN_IN / fan_in) for fan_in in sizes[:-1]]
    bias_rates = [_BIAS_RATE] * len(weight_rates)
    weight_rates[0] *= settings.first_layer_rate
    weight_rates[-1] /= problem.targets.wild
    bias_rates[-1] /= problem.targets.wild
    net = Network(
        sizes,
        activation=settings.activation,
        output="softmax" if problem.classification else "identity",
        loss="cross_entropy" if problem.classification else "huber",
        optimizer=(Muon if settings.optimizer == "muon" else Adam)(
            learning_rate=settings.learning_rate,
            betas=(settings.momentum, _BETA2),
            epsilon=1e-8 / problem.targets.wild**2,
            weight_decay=settings.weight_decay,
        ),
        dropout=settings.dropout,
        factors=Factors(
            weight_rates=tuple(weight_rates),
            bias_rates=tuple(bias_rates),
            input_scale_rate=settings.input_scale_rate,
        ),
        seed=int(random.integers(2**31)),
    )
    for weights, biases in zip(net.weights[:-1], net.biases[:-1], strict=True):
        weights[...] = random.normal(0, 1 / math.sqrt(len(weights)), weights.shape)
        biases[...] = random.normal(0, _BIAS_SPREAD, biases.shape)
    net.weights[0][...] *= math.sqrt(settings.first_layer_rate)
    net.weights[-1][...] = 0
    net.biases[-1][...] = np.log(problem.targets.centres + 1e-9) if problem.classification else 0
    return net


def _plain_net(problem: Problem, settings: Settings, random: np.random.Generator) -> Network:
    rule = SGD if settings.optimizer == "sgd" else DeltaRule
    return Network(
        _sizes(problem, settings),
        activation=settings.activation,
        output="softmax" if problem.classification else "identity",
        loss="cross_entropy" if problem.classification else "squared",
        optimizer=rule(settings.learning_rate, momentum=settings.momentum),
        l2=settings.weight_decay,
        dropout=settings.dropout,
        seed=int(random.integers(2**31)),
    )
