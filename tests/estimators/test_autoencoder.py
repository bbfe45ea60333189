import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from nanoprop import Autoencoder, DivergenceError
from nanoprop.estimators import autoencoder
from tests.estimators.problems import SHORT_FITS, WEIGHTS, X, parameters

SHARES = (X > 0) * np.tanh(X) ** 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{}, {"code_activation": "logistic", "solver": "lbfgs"}])
@pytest.mark.parametrize(("units", "code_size"), [(8, 3), (10, 5)])
def test_it_learns_the_classic_codes(units, code_size, options, seed):
    patterns = np.eye(units)
    net = Autoencoder(code_size, random_state=seed, **options)
    codes = net.fit_transform(patterns)
    assert codes.shape == (units, code_size)
    assert np.array_equal(net.inverse_transform(codes).round(), patterns)


@pytest.mark.parametrize(("hidden", "divisor"), [((), 16), (64, 16), (64, 1)])
def test_it_reconstructs_unseen_digits_better_than_pca(hidden, divisor):
    seen, unseen = np.split(load_digits().data / divisor, [1400])
    pca, net = PCA(8).fit(seen), Autoencoder(8, hidden, random_state=0).fit(seen)
    pca_error = np.mean((pca.inverse_transform(pca.transform(unseen)) - unseen) ** 2)
    assert net.reconstruction_error(unseen).mean() < 0.95 * pca_error


@SHORT_FITS
def test_the_halves_make_the_whole_also_after_more_training():
    net = Autoencoder(2, (7, 4), ["tanh", "silu"], max_iter=3).fit(X)
    assert [len(biases) for biases in net.intercepts_] == [7, 4, 2, 4, 7, 5]
    for _ in range(2):
        errors = np.mean((net.inverse_transform(net.transform(X)) - X) ** 2, axis=1)
        assert_allclose(net.reconstruction_error(X), errors)
        assert net.score(X) == pytest.approx(-errors.mean())
        net.partial_fit(X)


@SHORT_FITS
@pytest.mark.parametrize("early_stopping", [False, True])
def test_sparse_rows_in_blocks_train_as_dense_ones_do(monkeypatch, early_stopping):
    monkeypatch.setattr(autoencoder, "_NUMBERS_PER_BLOCK", 100)
    weights = WEIGHTS * (np.arange(len(X)) >= 20)  # the first block has none
    options = {"batch_size": 8, "shuffle": False, "max_iter": 3, "early_stopping": early_stopping}
    dense, blocked = (
        Autoencoder(2, random_state=0, **options).fit(rows, sample_weight=weights)
        for rows in (SHARES, sparse.csr_array(SHARES))
    )
    assert_allclose(parameters(blocked), parameters(dense))
    assert blocked.loss_curve_ == pytest.approx(dense.loss_curve_)


@SHORT_FITS
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_the_output_suits_the_data(container):
    net = Autoencoder(2, max_iter=1)
    assert net.fit(container(X)).out_activation_ == "identity"
    assert net.fit(container((X > 0) * (1 + 1e-15))).out_activation_ == "logistic"
    with pytest.raises(ValueError, match="output_activation='identity'"):
        net.partial_fit(container(X))
    net.set_params(output_activation="identity").partial_fit(container(X))
    assert net.out_activation_ == "identity"


def test_log_loss_refuses_an_identity_output():
    with pytest.raises(ValueError, match="loss='log_loss' needs logistic outputs"):
        Autoencoder(2, loss="log_loss", output_activation="identity").fit(SHARES)


def test_divergence_in_a_later_block_leaves_the_fitted_net(monkeypatch):
    monkeypatch.setattr(autoencoder, "_NUMBERS_PER_BLOCK", 100)
    net = Autoencoder(2, solver="sgd", batch_size=4, shuffle=False, random_state=0).partial_fit(X)
    before = parameters(net)
    with pytest.raises(DivergenceError):
        net.partial_fit(sparse.csr_array(np.vstack([X, 1e6 * X])))
    assert np.array_equal(parameters(net), before)


def test_using_it_does_not_grow_its_pickle():
    net = Autoencoder(2).partial_fit(X)
    size = len(pickle.dumps(net))
    rebuilt = net.inverse_transform(net.transform(X))
    assert len(pickle.dumps(net)) == size
    twin = pickle.loads(pickle.dumps(net))
    assert np.array_equal(twin.inverse_transform(twin.transform(X)), rebuilt)


@SHORT_FITS
def test_a_validation_set_may_lie_beyond_the_training_range():
    net = Autoencoder(2, max_iter=20).fit(SHARES, X_val=1.5 * SHARES)
    assert net.best_validation_score_ == pytest.approx(net.score(1.5 * SHARES))


@SHORT_FITS
def test_codes_are_named_and_counted():
    net = Autoencoder(2, max_iter=1).set_output(transform="pandas")
    codes = net.fit_transform(pd.DataFrame(X, columns=list("abcde")))
    assert list(codes.columns) == ["autoencoder0", "autoencoder1"]
    assert net.inverse_transform(codes).shape == X.shape
    with pytest.raises(ValueError, match="a code has 2"):
        net.inverse_transform(X)
