"""The search behind scikit-learn's interface."""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nanoprop.model import Model
from nanoprop.search import Options, Progress, TrainingTable, search
from nanoprop.storage import StrPath
from nanoprop.tables.inference import infer_schema
from nanoprop.tables.targets import Target, Task


class _Auto(BaseEstimator):  # type: ignore[misc]
    _task: ClassVar[Task]
    model_: Model

    def __init__(
        self,
        trials: int | str = "auto",
        time_limit: float | None = None,
        space: Mapping[str, Any] | None = None,
        max_parameters: int | None = None,
        ensemble: bool = True,
        categorical: Sequence[str | int] | None = None,
        cv: Any = None,
        checkpoint: StrPath | None = None,
        n_jobs: int | None = -1,
        random_state: int | np.random.RandomState | None = 0,
        verbose: int = 0,
    ) -> None:
        self.trials = trials
        self.time_limit = time_limit
        self.space = space
        self.max_parameters = max_parameters
        self.ensemble = ensemble
        self.categorical = categorical
        self.cv = cv
        self.checkpoint = checkpoint
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search for nets and train them.

        Args:
            X: An array, or a pandas or Polars frame with any text, categories, dates and gaps.
            y: The target of each row.
            sample_weight: A weight per row. A row of weight zero takes no part.
            groups: A value per row. Rows of one group never validate each other.
        """
        started, options = time.monotonic(), self._options()
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        X, y = self._checked(X, reset=True), self._checked_target(y)
        schema, target = infer_schema(X, self.categorical), Target.infer(y, self._task)
        encoded = target.encode(y)
        if not target.known(encoded).all():
            raise ValueError("Input y contains NaN or another gap. Drop the rows with no target.")
        table = TrainingTable(
            schema=schema,
            columns=schema.parse(X).columns,
            target=target,
            y=encoded,
            sample_weight=None if sample_weight is None else np.asarray(sample_weight, float),
            groups=None if groups is None else np.asarray(groups),
        )
        options = replace(options, cv=self._splits(X, table))
        if options.time_limit is not None:
            left = options.time_limit - (time.monotonic() - started)
            options = replace(options, time_limit=max(left, 1e-3))
        result = search(table, options, _ProgressPrinter() if self.verbose else None)
        if self.verbose:
            print(*result.notes, sep="\n", file=sys.stderr)

        record = result.model.record
        assert record is not None
        self.model_ = replace(result.model, squeeze=np.asarray(y).ndim == 1)
        self.best_params_ = result.best_settings
        self.smallest_params_ = result.smallest_settings
        self.leaderboard_ = [
            {
                **trial.settings,
                "parameters": trial.parameters,
                "score": trial.score,
                "loss": trial.loss,
                "seconds": trial.seconds,
                "status": trial.status,
                "weight": trial.weight,
            }
            for trial in record.leaderboard
        ]
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """A label or a value for each row."""
        X = self._checked(X, reset=False)
        return self.model_.predict(X, n_jobs=self.n_jobs)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """X, for the model to read. It matches a frame's columns by name, in any order."""
        if not reset:
            check_is_fitted(self)
        has_names = hasattr(X, "columns") or isinstance(X, dict)
        if not has_names:
            is_mixed = isinstance(X, list | tuple) and np.asarray(X[:1]).dtype.kind in "US"
            dtype = object if is_mixed else None
            X = check_array(X, dtype=dtype, ensure_all_finite=False, estimator=self)
        if isinstance(X, dict):
            if reset:
                self.feature_names_in_ = np.array(list(X), object)
                self.n_features_in_ = len(X)
        elif reset or not has_names:
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _checked_target(self, y: Any) -> Any:
        return y

    def _options(self) -> Options:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        return Options(
            trials=None if self.trials == "auto" else self.trials,  # type: ignore[arg-type]
            time_limit=self.time_limit,
            space=self.space,
            max_parameters=self.max_parameters,
            ensemble=self.ensemble,
            class_weight=getattr(self, "class_weight", None),
            checkpoint=self.checkpoint,
            n_jobs=self.n_jobs,
            seed=int(seed),
        )

    def _splits(self, X: Any, table: TrainingTable) -> Any:
        if self.cv is None or isinstance(self.cv, Integral):
            return self.cv
        if isinstance(self.cv, str) or not (hasattr(self.cv, "split") or np.iterable(self.cv)):
            raise ValueError(
                f"cv must be a number of folds, a splitter or index pairs, not {self.cv!r}."
            )
        if hasattr(self.cv, "split"):
            return list(self.cv.split(np.zeros((len(table.y), 1)), table.y, table.groups))
        return list(self.cv)


class _ProgressPrinter:
    def __init__(self) -> None:
        self._trials = 0

    def __call__(self, progress: Progress) -> None:
        if progress.stage == "compiling":
            print("Compiling for this processor, which happens once.", file=sys.stderr)
        elif progress.trials > self._trials:
            self._trials = progress.trials
            print(f"{progress.fraction:4.0%}  trials done: {progress.trials}", file=sys.stderr)


class AutoClassifier(ClassifierMixin, _Auto):  # type: ignore[misc]
    """Finds, trains and calibrates an ensemble of small nets for a table's classes.

    Args:
        trials: How many settings to try. "auto" is a small portfolio or, with a time limit, as
            many as it allows.
        time_limit: Seconds.
        space: Maps a setting to a list or a SciPy distribution: hidden_layer_sizes, activation,
            optimizer, learning_rate, momentum, weight_decay, dropout, batch_size, epochs, encoding,
            input_scale_rate, first_layer_rate.
        max_parameters: The most weights and biases of the whole model.
        ensemble: False gives one net.
        categorical: Names or positions of columns that are categories, whatever they hold.
        cv: A number of folds, a splitter, or (training, validation) pairs of row indices.
        checkpoint: A folder from which a killed search resumes.
        n_jobs: Threads; -1 is one per core. The model is the same for any number.
        random_state: Fixes the folds, the trials and the nets.
        verbose: Report progress on standard error.
        class_weight: "balanced", or a weight per label. It sways which label is chosen, and leaves
            the probabilities calibrated.

    Attributes:
        model_: The fitted Model, which can be saved and exported.
        classes_: The labels, in the order of `predict_proba`'s columns.
        best_params_: The settings of the best trial.
        smallest_params_: Those of the smallest net within noise of it.
        leaderboard_: A dict per trial, best first.
    """

    _task = "classification"

    def __init__(
        self,
        trials: int | str = "auto",
        time_limit: float | None = None,
        space: Mapping[str, Any] | None = None,
        max_parameters: int | None = None,
        ensemble: bool = True,
        categorical: Sequence[str | int] | None = None,
        cv: Any = None,
        checkpoint: StrPath | None = None,
        n_jobs: int | None = -1,
        random_state: int | np.random.RandomState | None = 0,
        verbose: int = 0,
        class_weight: str | Mapping[Any, float] | None = None,
    ) -> None:
        super().__init__(
            trials=trials,
            time_limit=time_limit,
            space=space,
            max_parameters=max_parameters,
            ensemble=ensemble,
            categorical=categorical,
            cv=cv,
            checkpoint=checkpoint,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight

    @property
    def classes_(self) -> NDArray[Any]:
        return self.model_.target.classes

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The probability of each of `classes_`, for each row."""
        X = self._checked(X, reset=False)
        return self.model_.predict_proba(X, n_jobs=self.n_jobs)

    def _checked_target(self, y: Any) -> Any:
        values = np.asarray(y)
        if values.ndim != 1:
            y = values = column_or_1d(values, warn=True)
        if values.dtype.kind == "f":
            check_array(values, ensure_2d=False, input_name="y")
            check_classification_targets(values)
        return y


class AutoRegressor(RegressorMixin, _Auto):  # type: ignore[misc]
    """Finds and trains an ensemble of small nets for one or more numeric targets.

    The arguments and attributes are those of AutoClassifier, less `class_weight` and `classes_`.
    """

    _task = "regression"

    def predict_interval(
        self, X: Any, coverage: float = 0.9
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Lower and upper bounds that hold the true value for the share `coverage` of rows."""
        X = self._checked(X, reset=False)
        return self.model_.predict_interval(X, coverage, n_jobs=self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _checked_target(self, y: Any) -> Any:
        check_array(y, dtype=float, ensure_2d=False, input_name="y")
        return y
