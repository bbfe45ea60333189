"""The MLP tests that ship inside scikit-learn, run from the installed package on our classes."""

import pytest
from sklearn.neural_network.tests import test_mlp as shipped

from nanoprop import DivergenceError, MLPClassifier, MLPRegressor

OURS = {"MLPClassifier": MLPClassifier, "MLPRegressor": MLPRegressor}

# test_stopping.py and test_agreement.py cover the public side of each.
PRIVATE = pytest.mark.xfail(raises=AttributeError, reason="reads a private member")
EXPECTED_FAILURES = {
    "test_gradient": PRIVATE,
    "test_learning_rate_warmstart": PRIVATE,
    "test_adaptive_learning_rate": PRIVATE,
    "test_n_iter_no_change": PRIVATE,
    "test_n_iter_no_change_inf": PRIVATE,
    "test_mlp_diverging_loss": pytest.mark.xfail(
        raises=DivergenceError, reason="divergence is reported"
    ),
}

# Many of them stop at max_iter, which scikit-learn's own test settings let pass.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(autouse=True)
def our_classes(monkeypatch):
    for name, ours in OURS.items():
        monkeypatch.setattr(shipped, name, ours)


@pytest.fixture
def global_random_seed():
    return 42


def with_our_classes(mark):
    if mark.name != "parametrize":
        return mark
    names, values = mark.args
    values = [OURS[value.__name__] if is_theirs(value) else value for value in values]
    return pytest.mark.parametrize(names, values, **mark.kwargs).mark


def is_theirs(value):
    return isinstance(value, type) and value.__name__ in OURS


for name, test in vars(shipped).items():
    if name.startswith("test_"):
        test.pytestmark = [with_our_classes(mark) for mark in getattr(test, "pytestmark", [])]
        globals()[name] = EXPECTED_FAILURES[name](test) if name in EXPECTED_FAILURES else test
del test
