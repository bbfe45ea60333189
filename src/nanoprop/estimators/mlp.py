"""scikit-learn's MLPClassifier and MLPRegressor, on the engine."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted

from nanoprop.estimators import labels
from nanoprop.estimators.base import NetEstimator
from nanoprop.estimators.inputs import Rows, checked_rows, checked_X, given_validation
from nanoprop.estimators.monitor import Scorer
from nanoprop.estimators.settings import LOSSES, Settings, engine_name, takes_steps
from nanoprop.network import Network
from nanoprop.network.examples import as_numbers, is_sparse
from nanoprop.network.layout import Array

if TYPE_CHECKING:
    from nanoprop.model import Model

# The output that a regressor's loss calls for, and the targets which it can reach.
_BOUNDED_OUTPUTS = {"poisson": ("exp", np.inf), "cross_entropy": ("logistic", 1)}


class _Predictor(NetEstimator):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train on X, which may be sparse, and y.

        Giving `X_val` and `y_val` turns early stopping on: it watches those rows, and all of X
        is left to train on.
        """
        validation = given_validation(X_val, y_val, sample_weight_val)
        return self._fit(Rows(X, y, sample_weight), validation)

    @property
    def model_(self) -> "Model":
        """A copy of the net as it is now, to save, export or use without scikit-learn."""
        from nanoprop.model import Model  # slow to import, and most fits never ask

        check_is_fitted(self)
        return Model.from_sklearn(self)

    def hidden_activations(self, X: Any) -> list[Array]:
        """The outputs of each hidden layer, as arrays of shape (n_samples, n_units)."""
        return self._network().activations(checked_X(self, X))[:-1]

    def _outputs(self, X: Any) -> Array:
        return self._network().predict(checked_X(self, X), n_jobs=self.n_jobs)

    def _checked_validation(self, given: Rows) -> Rows:
        try:
            rows = self._checked(given)
        except ValueError as error:
            raise ValueError(f"In X_val, y_val or sample_weight_val: {error}") from None
        if rows.Y.shape[1] != self.n_outputs_:
            raise ValueError(f"y_val must have the columns of y, not shape {np.shape(given.Y)}.")
        return rows


@dataclass(eq=False, repr=False)
class MLPClassifier(ClassifierMixin, _Predictor):  # type: ignore[misc]
    """A multi-layer perceptron for two classes, many classes, or many labels at once.

    It has every parameter, method and fitted attribute of `sklearn.neural_network.MLPClassifier`.
    Those below are new or take more values.

    Args:
        activation: One name, or one per hidden layer: relu, logistic (or sigmoid), tanh,
            identity, softsign, leaky_relu, silu or gelu.
        loss: log_loss, squared_error, absolute_error or huber, taken of the probabilities.
        class_weight: A weight per label, or "balanced" to give each class the same total weight.
        dropout: The share of hidden units left out for each training row.
        n_jobs: The most threads to use. The result is the same for any number.
    """

    hidden_layer_sizes: int | Sequence[int] = (100,)
    activation: str | Sequence[str] = "relu"
    _: KW_ONLY
    loss: str = "log_loss"
    class_weight: Mapping[Any, float] | str | None = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = Settings._parameter_constraints | {
        "class_weight": [Mapping, StrOptions({"balanced"}), None]
    }

    # Many labels are predicted in the kind of matrix that y came in.
    _label_matrix = staticmethod(np.asarray)

    @available_if(takes_steps)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch on these rows. The first call must list all `classes`."""
        self._validate_changed_params()
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight 'balanced' is not supported for partial_fit, which sees only some "
                "rows. Pass a dict of weights, such as compute_class_weight gives."
            )
        if hasattr(self, "classes_"):
            self._require_same_classes(classes)
            return self._partial_fit(Rows(X, y, sample_weight))
        if classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        with self._all_or_nothing():
            self.classes_ = unique_labels(classes)
            return self._partial_fit(Rows(X, y, sample_weight))

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row or, with many labels, a 0 or 1 for each."""
        decisions = labels.decide(self._outputs(X), self.out_activation_)
        if decisions.shape[1] == 1:
            return self.classes_.take(decisions[:, 0], mode="clip")  # there may be just one
        return self._label_matrix(decisions)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`."""
        outputs = self._outputs(X)
        return np.concatenate([1 - outputs, outputs], axis=1) if outputs.shape[1] == 1 else outputs

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(probabilities, out=probabilities)

    def _require_same_classes(self, classes: Any) -> None:
        if classes is None or np.array_equal(classes, self.classes_):
            return
        if not np.array_equal(unique_labels(classes), self.classes_):
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit, was: "
                f"{self.classes_!r}. To change the classes, start again with a new estimator."
            )

    def _check_warm_start(self, given: Rows) -> None:
        if not hasattr(self, "classes_") or given.Y is None:
            return
        if not np.array_equal(classes := unique_labels(given.Y), self.classes_):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous "
                f"call to fit. Previously got {self.classes_}, `y` has {classes}. "
                "Set warm_start=False, or use partial_fit for rows that lack a class."
            )

    def _checked(self, given: Rows) -> Rows:
        X, y, weights = checked_rows(self, given)
        if not hasattr(self, "classes_"):
            self.classes_ = LabelBinarizer().fit(y).classes_
        n_classes = len(self.classes_)
        if not hasattr(self, "out_activation_"):
            self.out_activation_ = "softmax" if y.ndim == 1 and n_classes > 2 else "logistic"
            self._label_matrix = type(given.Y) if is_sparse(given.Y) else np.asarray
        is_multilabel = self.out_activation_ == "logistic" and n_classes > 2
        if y.ndim == 2 and self.out_activation_ == "softmax":
            raise ValueError("y has several columns, but the net was fitted on one label per row.")
        if y.ndim == 2 or is_multilabel:
            if self.class_weight is not None:
                raise ValueError("class_weight needs one label per row. Use sample_weight instead.")
            return Rows(X, labels.indicators(y, n_classes), weights)
        indices = labels.class_indices(y, self.classes_)
        if self.class_weight is not None:
            weights = labels.weighted_by_class(self.class_weight, self.classes_, indices, weights)
        return Rows(X, labels.one_hot(indices, n_classes), weights)

    def _check_batch_size(self, size: int) -> None:
        if size == 1 and self.class_weight is not None:
            warnings.warn(
                "class_weight weighs the rows of a batch against each other, so it has no effect "
                "on a batch of one row. Raise batch_size, or give partial_fit more rows at a time.",
                stacklevel=6,
            )

    def _strata(self, rows: Rows) -> Array | None:
        # scikit-learn stratifies only two classes, and its messages call them 'False' and 'True'.
        return np.where(rows.Y[:, 0], "True", "False") if rows.Y.shape[1] == 1 else None

    def _scorer(self, rows: Rows) -> Scorer:
        truth = labels.decide(rows.Y, self.out_activation_)

        def accuracy(net: Network) -> float:
            decisions = labels.decide(net.predict(rows.X, n_jobs=self.n_jobs), self.out_activation_)
            return float(np.average((decisions == truth).all(axis=1), weights=rows.weights))

        return accuracy

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@dataclass(eq=False, repr=False)
class MLPRegressor(RegressorMixin, _Predictor):  # type: ignore[misc]
    """A multi-layer perceptron for one numeric target or several.

    It has every parameter, method and fitted attribute of `sklearn.neural_network.MLPRegressor`.
    Those below are new or take more values.

    Args:
        loss: squared_error, absolute_error, huber, poisson (for counts) or log_loss (for shares
            from 0 to 1).
        activation: One name, or one per hidden layer: relu, logistic (or sigmoid), tanh,
            identity, softsign, leaky_relu, silu or gelu.
        dropout: The share of hidden units left out for each training row.
        n_jobs: The most threads to use. The result is the same for any number.
    """

    loss: str = "squared_error"
    hidden_layer_sizes: int | Sequence[int] = (100,)
    activation: str | Sequence[str] = "relu"

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = Settings._parameter_constraints | {
        "loss": [StrOptions({*LOSSES, "poisson"})]
    }

    @available_if(takes_steps)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows."""
        return self._partial_fit(Rows(X, y, sample_weight))

    def predict(self, X: Any) -> Array:
        """A value per row or, with several targets, a row of values."""
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _checked(self, given: Rows) -> Rows:
        X, y, weights = checked_rows(self, given, y_numeric=True)
        Y = as_numbers("y", y).reshape(len(y), -1)
        output, most = _BOUNDED_OUTPUTS.get(engine_name(self.loss), ("identity", None))
        if most and not 0 <= Y.min() <= Y.max() <= most:
            raise ValueError(
                f"loss={self.loss!r} needs targets from 0 to {most}, but y runs from {Y.min():g} "
                f"to {Y.max():g}. Use loss='squared_error'."
            )
        self.out_activation_ = output
        return Rows(X, Y, weights)

    def _checked_validation(self, given: Rows) -> Rows:
        rows = super()._checked_validation(given)
        counted = rows.Y if rows.weights is None else rows.Y[rows.weights > 0]
        if (counted == counted[0]).all():
            raise ValueError(
                "y_val is the same in every row that counts, so its R² cannot tell one epoch from "
                "another. Give at least two validation rows with different targets."
            )
        return rows

    def _scorer(self, rows: Rows) -> Scorer:
        X, truth, weights = rows.X, rows.Y.astype(np.float64), rows.weights
        spread = np.average((truth - np.average(truth, 0, weights)) ** 2, 0, weights)

        def r2(net: Network) -> float:
            missed = np.average((truth - net.predict(X, n_jobs=self.n_jobs)) ** 2, 0, weights)
            # A constant target scores 1 if it is met and 0 if not.
            unexplained = np.divide(missed, spread, out=np.sign(missed), where=spread > 0)
            return 1 - float(unexplained.mean())

        return r2
