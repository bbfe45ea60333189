import _thread
import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from nanoprop import LBFGS, SGD, Adam, DeltaRule, DivergenceError, Muon, Network, Rprop, train_many
from nanoprop.demos.classic import parity_table
from nanoprop.network import Factors, runner, threads
from tests.network import naive
from tests.network.naive import flat, make_net, problem


@pytest.mark.parametrize("optimizer", [DeltaRule(1.0, 0.5), Adam(0.05), Rprop(), LBFGS()], ids=repr)
def test_tolerance_stops_at_the_first_epoch_with_every_row_under_it(optimizer):
    X, Y = parity_table(3)
    net, twin = (make_net((3, 8, 1), output="sigmoid", optimizer=optimizer) for _ in range(2))
    history = net.train(X, Y, epochs=100_000, tolerance=1e-3)
    assert history.converged
    assert len(history.errors) == history.epochs
    assert naive.row_errors(net, X, Y).max() < 1e-3
    assert not twin.train(X, Y, epochs=history.epochs - 1, tolerance=1e-3).converged
    assert naive.row_errors(twin, X, Y).max() >= 1e-3


@pytest.mark.parametrize("optimizer", [Adam(0.03), LBFGS()], ids=repr)
def test_validation_leaves_the_best_weights_and_patience_stops(optimizer):
    net = make_net(optimizer=optimizer)
    (X, Y), held_out = problem(net, 30), problem(net, 30, seed=1)
    history = net.train(X, Y, epochs=500, validation=held_out, patience=5)
    assert history.stop == "patience"
    assert history.validation_errors.argmin() == history.epochs - 6
    assert net.error(*held_out) == history.validation_errors.min()


def test_row_indices_act_like_copies():
    net, twin = make_net(), make_net()
    X, Y = problem(net, 100)
    rows, rest = np.arange(99, 20, -1), np.arange(20)
    ours = net.train(X, Y, epochs=3, rows=rows, validation=rest)
    theirs = twin.train(X[rows], Y[rows], epochs=3, validation=(X[rest], Y[rest]))
    assert_array_equal(ours.validation_errors, theirs.validation_errors)
    assert_array_equal(net.predict(X, rows=rows), twin.predict(X[rows]))


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_weights_act_like_repeated_rows(unit):
    net, twin = make_net(), make_net()
    X, Y = problem(net, 12)
    counts = np.arange(12) % 4
    ours = net.train(X, Y, epochs=5, batch_size=None, sample_weight=counts * unit)
    theirs = twin.train(X.repeat(counts, 0), Y.repeat(counts, 0), epochs=5, batch_size=None)
    assert_allclose(ours.errors, theirs.errors)
    assert_allclose(flat(net), flat(twin), atol=1e-10)


@pytest.mark.parametrize("batch", [1, 4])
def test_a_batch_without_weight_is_skipped(batch):
    net, twin = make_net(), make_net()
    X, Y = problem(net, 12)
    net.train(X, Y, epochs=3, batch_size=batch, shuffle=False, sample_weight=np.arange(12) >= 8)
    twin.train(X[8:], Y[8:], epochs=3, batch_size=batch, shuffle=False)
    assert_array_equal(flat(net), flat(twin))


def test_callback_sees_each_epoch_and_can_stop():
    net, seen = make_net(), []

    def callback(trained, epoch, error):
        seen.append((trained, epoch, error))
        return epoch == 2

    history = net.train(*problem(net, 50), epochs=10, callback=callback)
    assert seen == [(net, epoch, error) for epoch, error in enumerate(history.errors)]
    assert (history.epochs, history.stop, history.converged) == (3, "callback", False)


def test_shuffling_takes_every_row_once_in_a_new_order():
    # At rate 1 the bias becomes the last row's target.
    net = make_net((1, 1), optimizer=SGD(1.0))
    X, Y, lasts = np.zeros((5, 1)), np.arange(5.0), []
    net.train(X, Y, epochs=2000, batch_size=1, callback=lambda n, *_: lasts.append(n.biases[0][0]))
    assert_allclose(np.bincount(np.round(lasts).astype(int)) / 2000, 0.2, atol=0.04)
    net.optimizer = SGD(0.0)
    assert_allclose(net.train(X, Y, epochs=20, batch_size=2).errors, net.error(X, Y))


@pytest.mark.parametrize("batch", [1, 7, 700])
def test_results_do_not_depend_on_where_the_kernel_pauses(batch, monkeypatch):
    net, twin = make_net(), make_net()
    X, Y = problem(net, 1000)
    ours = net.train(X, Y, epochs=3, batch_size=batch, schedule=np.cos)
    monkeypatch.setattr(runner, "STRETCH_CYCLES", 9000)
    theirs = twin.train(X, Y, epochs=3, batch_size=batch, schedule=np.cos)
    assert_array_equal(ours.errors, theirs.errors)
    assert_array_equal(flat(net), flat(twin))


@pytest.mark.parametrize("workers", [2, 3])
@pytest.mark.parametrize("batch", [37, 600])
@pytest.mark.parametrize("optimizer", [Adam(), Muon()], ids=repr)
def test_a_team_of_threads_gives_the_same_bits(workers, batch, optimizer, monkeypatch):
    settings = {
        "optimizer": optimizer,
        "dropout": 0.1,
        "l2": 0.01,
        "factors": Factors(input_scale_rate=2),
        "dtype": "float32",
    }
    net, twin = (make_net((21, 100, 67, 1), **settings) for _ in range(2))
    X, Y = problem(net, 1000)
    ours = net.train(X, Y, epochs=2, batch_size=batch, tolerance=1e-9, n_jobs=1)
    teams = []
    monkeypatch.setattr(threads, "_cores", lambda: workers)
    monkeypatch.setattr(threads.Foreman, "wants_team", lambda _: True)
    monkeypatch.setattr(threads.Foreman, "record", lambda _, team, *rest: teams.append(team))
    theirs = twin.train(X, Y, epochs=2, batch_size=batch, tolerance=1e-9, n_jobs=-1)
    assert max(teams) == workers
    assert_array_equal(ours.errors, theirs.errors)
    assert_array_equal(flat(net), flat(twin))
    assert net.penalty == twin.penalty


def test_a_team_that_falls_behind_one_thread_rests():
    foreman = threads.Foreman()
    foreman.record(1, seconds=10, cycles=1)
    foreman.record(2, seconds=6, cycles=1)
    assert foreman.wants_team()
    foreman.record(2, seconds=100, cycles=1)
    assert not foreman.wants_team()


def reloaded(net, folder):
    net.save(folder / "net")
    return Network.load(folder / "net")


@pytest.mark.parametrize(
    "clone",
    [reloaded, lambda net, _: pickle.loads(pickle.dumps(net)), lambda net, _: copy.copy(net)],
)
@pytest.mark.parametrize(
    "optimizer", [DeltaRule(0.01, 0.5), Adam(weight_decay=0.1), Muon(), Rprop()], ids=repr
)
def test_training_goes_on_after_saving_as_if_it_had_never_stopped(optimizer, clone, tmp_path):
    settings = {"dropout": 0.2, "l2": 0.01, "factors": Factors(input_scale_rate=2), "loss": "huber"}
    net, twin = (make_net((5, 17, 1), optimizer=optimizer, **settings) for _ in range(2))
    X, Y = problem(net, 70)
    net.train(X, Y, epochs=2)
    net = clone(net, tmp_path)
    net.train(X, Y, epochs=3)
    twin.train(X, Y, epochs=5)
    assert_array_equal(flat(net), flat(twin))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("batch", [1, 32])
def test_divergence_is_an_error_that_leaves_the_weights_whole(dtype, batch):
    net = make_net(activation="relu", optimizer=SGD(10, 0.9), dtype=dtype)
    (X, Y), before = problem(net, 100), flat(net)
    with pytest.raises(DivergenceError, match="diverged"):
        net.train(X * 1e6, Y * 1e6, epochs=10, batch_size=batch)
    assert_array_equal(flat(net), before)
    net.optimizer = SGD(0.001, 0.9)
    errors = net.train(X, Y, epochs=10).errors
    assert errors[-1] < errors[0]


@pytest.mark.parametrize("rows", [1, 5])
def test_a_single_step_cannot_leave_infinite_weights(rows):
    net = make_net(optimizer=SGD(1e38), dtype="float32")
    X, Y = problem(net, rows)
    with pytest.raises(DivergenceError):
        net.step(X, 100 * Y)
    assert np.isfinite(flat(net)).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_callers_denormals_survive(dtype):
    net = make_net(dtype=dtype)
    X, Y = problem(net, 9)
    net.train(X, Y, epochs=1)
    net.step(X[0], Y[0])
    net.predict(X)
    train_many([net], X, Y, epochs=1, batch_size=1)
    assert np.finfo(np.float64).tiny / 4 > 0


@pytest.mark.parametrize("batch", [1, 256])
@pytest.mark.parametrize("train", [Network.train, lambda net, *a, **k: train_many([net], *a, **k)])
def test_ctrl_c_ends_training_that_would_run_for_days(train, batch):
    net = make_net()
    X, Y = problem(net, 1000)
    train(net, X, Y, epochs=1, batch_size=batch)
    before, start = threading.active_count(), flat(net)
    timer = threading.Timer(0.1, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        train(net, X, Y, epochs=10**9, batch_size=batch)
    timer.join()
    assert threading.active_count() == before
    assert np.isfinite(flat(net)).all()
    assert (flat(net) != start).any()


def test_predict_from_many_threads():
    net = make_net((20, 200, 200, 3))
    batches = [problem(net, rows, seed=rows)[0] for rows in (1, 50, 700, 9000)] * 4
    with ThreadPoolExecutor(8) as pool:
        for X, outputs in zip(batches, pool.map(net.predict, batches), strict=True):
            assert_allclose(outputs, naive.activations(net, X)[-1], atol=1e-12)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_weights_count_when_rows_come_one_at_a_time(form):
    net = make_net((1, 1), optimizer=DeltaRule(0.01))
    net.train(form(np.zeros((2, 1))), [0, 1], epochs=2000, sample_weight=[1, 9])
    assert net.biases[0][0] == pytest.approx(0.9, abs=0.01)


def test_batches_of_tiny_weights_train_like_any_others():
    net, twin = make_net(dtype="float32"), make_net(dtype="float32")
    X, Y = problem(net, 64)
    net.train(X, Y, epochs=2, shuffle=False, sample_weight=np.repeat([1e-60, 1], 32))
    twin.train(X, Y, epochs=2, shuffle=False)
    assert_allclose(flat(net), flat(twin), atol=1e-6)


def test_a_row_without_weight_does_not_hold_up_the_tolerance():
    net = make_net((1, 1), optimizer=SGD(0.5))
    history = net.train([[0], [0]], [50, 1], epochs=999, tolerance=1e-3, sample_weight=[0, 1])
    assert history.stop == "tolerance"


def test_validation_rows_are_kept_out_of_training():
    net, twin = make_net(), make_net()
    X, Y = problem(net, 50)
    net.train(X, Y, epochs=2, validation=[0, 1, 2])
    twin.train(X[3:], Y[3:], epochs=2, validation=(X[:3], Y[:3]))
    assert_array_equal(flat(net), flat(twin))


def test_only_true_stops_and_ctrl_c_keeps_the_best_weights():
    net, seen = make_net(optimizer=Adam(0.03)), []
    (X, Y), held_out = problem(net, 30), problem(net, 30, seed=1)

    def callback(net, epoch, error):
        seen.append(net.error(*held_out))
        if epoch == 200:
            raise KeyboardInterrupt
        return 7

    with pytest.raises(KeyboardInterrupt):
        net.train(X, Y, epochs=999, validation=held_out, callback=callback)
    assert net.error(*held_out) == min(seen) < seen[-1]


def test_gradients_from_many_threads():
    net = make_net((20, 100, 3))
    problems = [problem(net, 400, seed) for seed in range(24)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda pair: net.gradients(*pair), problems))
    for pair, (weights, _) in zip(problems, results, strict=True):
        assert_array_equal(weights[0], net.gradients(*pair)[0][0])
