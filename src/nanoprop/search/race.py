"""Running trials in rounds, in which the losers are dropped after one fold.

Every decision waits for a whole stage of jobs, so the order in which they finish changes nothing.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass, field

from nanoprop.search.checkpoint import Checkpoint
from nanoprop.search.options import Options
from nanoprop.search.outcome import Progress
from nanoprop.search.portfolio import OPENING, Proposer
from nanoprop.search.problem import Problem
from nanoprop.search.standings import Standings, Trial
from nanoprop.search.training import Fit, Job
from nanoprop.search.workers import Submit

_ROUND_SIZES = (8, 32)  # least and most; in between, a round is a quarter of the trials so far
_POOL = 24  # finished trials that stay in the running for the ensemble
_TICK_SECONDS = 0.1
_MOST_RESERVE = 0.3  # of a time limit, for the final nets


@dataclass(kw_only=True)
class Race:
    problem: Problem
    options: Options
    proposer: Proposer
    checkpoint: Checkpoint | None
    progress: Callable[[Progress], None]
    deadline: float  # by `time.time()`
    trials: list[Trial] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._started = time.time()
        self._fraction = self._busy_seconds = 0.0
        self._n_trials: float = self.options.trials or (
            self.proposer.default_trials if self.options.time_limit is None else math.inf
        )

    def standings(self) -> Standings:
        """How the trials compare on all the folds that any of them has been through."""
        sound = [trial for trial in self.trials if trial.fits and not trial.diverged]
        folds = sorted(max((trial.fits for trial in sound), key=len, default=()))
        return self._standings(sound, folds)

    def run(self, submit: Submit) -> None:
        """Try settings until the trials or the time are spent, then refit the winners."""
        every_fold = range(len(self.problem.folds))
        for size in self._round_sizes():
            stop = self._stop()
            if self.trials and time.time() >= stop:
                break
            entrants = self._enter(size)
            if entrants[0].number == 0:
                entrants.sort(key=lambda trial: self.problem.work(trial.settings))
            else:
                self._train(submit, [(trial, 0) for trial in entrants], stop)
                entrants = self._survivors(entrants)
                stop = self._stop(entrants)
            missing = [(t, fold) for t in entrants for fold in every_fold if fold not in t.fits]
            self._train(submit, missing, stop)
            self._retire_losers()
        self._train(submit, [(trial, None) for trial in self._to_refit()], self.deadline)

    def _round_sizes(self) -> Iterator[int]:
        default = self.proposer.default_trials
        while (entered := len(self.trials)) < self._n_trials:
            least, most = _ROUND_SIZES
            size = min(max(entered // 4, least), most) if entered else OPENING
            # A longer search begins with the very rounds of the default one.
            end = min(default if entered < default else math.inf, self._n_trials)
            yield int(min(size, end - entered))

    def _enter(self, count: int) -> list[Trial]:
        parents = {t.settings: share for t, share in self.standings().team(unlimited=True)}
        for number in range(len(self.trials), len(self.trials) + count):
            settings = self.proposer.propose(number, parents)
            self.trials.append(Trial(number, settings, self.problem.parameters(settings)))
        return self.trials[-count:]

    def _survivors(self, entrants: Sequence[Trial]) -> list[Trial]:
        """The better half by what they add on the first fold, less those that clearly lose."""
        screened = self._standings([t for t in self.trials if not t.diverged], [0])
        shares = dict(screened.team(unlimited=True))
        hopeful = [
            trial
            for trial in screened.ranked
            if trial in entrants and (trial in shares or screened.is_near_best(trial))
        ]
        hopeful.sort(key=lambda trial: -shares.get(trial, 0))
        return hopeful[: math.ceil(len(entrants) / 2)]

    def _retire_losers(self) -> None:
        """Free the nets and outputs of trials that can no longer win."""
        standings = self.standings()
        if len(standings.folds) < len(self.problem.folds):
            return
        kept = {*standings.ranked[:_POOL], *dict(standings.team(unlimited=True))}
        kept |= {*dict(standings.team()), standings.smallest_near_best()}
        for trial in self.trials:
            if trial not in kept:
                trial.retire(self.problem)

    def _standings(self, trials: Sequence[Trial], folds: Sequence[int]) -> Standings:
        return Standings(
            self.problem,
            [trial for trial in trials if trial.fits and trial.fits.keys() >= set(folds)],
            folds,
            single=self.proposer.single,
            max_parameters=self.options.max_parameters or math.inf,
            effort=len(self.trials),
        )

    def _to_refit(self) -> list[Trial]:
        """A trial for each net of the model. These nets learn from all the rows."""
        if self.problem.exact:
            return []
        standings = self.standings()
        return [t for t, share in standings.team() for _ in range(standings.final_nets(share))]

    def _stop(self, hopeful: Sequence[Trial] = ()) -> float:
        """When trials must end, to leave time for the final nets, also if the `hopeful` win."""
        if self.deadline == math.inf or not (team := self._to_refit()):
            return self.deadline
        dearest = max(trial.seconds_per_row for trial in (*team, *hopeful))
        total = dearest * len(team) if hopeful else sum(trial.seconds_per_row for trial in team)
        at_once = max(self._busy_seconds / (time.time() - self._started), 1)
        seconds = len(self.problem.rows) * (dearest + (total - dearest) / at_once)
        return self.deadline - min(seconds, _MOST_RESERVE * (self.deadline - self._started))

    def _train(
        self, submit: Submit, tasks: Sequence[tuple[Trial, int | None]], stop: float
    ) -> None:
        """Train a net for each trial and fold. Past `stop`, give up as soon as there is any net."""
        running = {}
        for place, (trial, fold) in enumerate(tasks):
            stream = len(self.problem.folds) + place if fold is None else fold
            job = Job(trial.settings, fold, seed=(self.options.seed, trial.number, stream))
            saved = self.checkpoint and self.checkpoint.load(job)
            if saved:
                trial.add(job, saved, self.problem)
            elif time.time() < stop or not self._has_net():
                running[submit(job, stop)] = trial, job
        while running and (time.time() < stop or not self._has_net()):
            for future in wait(running, _TICK_SECONDS, FIRST_COMPLETED).done:
                self._accept(*running.pop(future), future.result())
            self._report()
        for future in running:
            future.cancel()

    def _accept(self, trial: Trial, job: Job, fit: Fit) -> None:
        self._busy_seconds += fit.seconds
        if fit.cut_short and self._has_net():
            return
        trial.add(job, fit, self.problem)
        if self.checkpoint and not fit.cut_short:
            self.checkpoint.save(job, fit)

    def _has_net(self) -> bool:
        return any(trial.fits and not trial.diverged for trial in self.trials)

    def _report(self) -> None:
        n_folds = len(self.problem.folds)
        done = [1 if t.retired or t.diverged else len(t.folds) / n_folds for t in self.trials]
        by_time = (time.time() - self._started) / max(self.deadline - self._started, 1e-9)
        self._fraction = min(max(self._fraction, sum(done) / self._n_trials, by_time), 1.0)
        self.progress(Progress("training", self._fraction, done.count(1)))
