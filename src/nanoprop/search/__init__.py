"""From a parsed table to a fitted Model: folds, trials, ensembling and calibration."""

from nanoprop.search.options import Options, TrainingTable
from nanoprop.search.outcome import Progress, Result, SearchInterrupted
from nanoprop.search.run import search

__all__ = ["Options", "Progress", "Result", "SearchInterrupted", "TrainingTable", "search"]
