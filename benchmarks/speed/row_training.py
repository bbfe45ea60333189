"""Training one row at a time with momentum, beside FANN (Debian's libfann-dev)."""

import copy
import ctypes
import ctypes.util
from ctypes import POINTER, c_double, c_float, c_int, c_uint, c_void_p
from functools import cache

import numpy as np
from racing import US, label, race, teacher_data

from nanoprop import DeltaRule, Network, train_many

SHAPES = [(3, 3, 3, 1), (8, 3, 8), (32, 64, 64, 1), (256, 8, 256)]
RATE, MOMENTUM, ROWS = 0.2, 0.1, 1000
_INCREMENTAL, _SIGMOID, _LINEAR_ERROR = 0, 3, 0


@cache
def fann(dtype):
    name, real = ("floatfann", c_float) if dtype == "float32" else ("doublefann", c_double)
    path = ctypes.util.find_library(name)
    if path is None:
        raise SystemExit("FANN is missing: apt-get install libfann-dev")
    library = ctypes.CDLL(path)
    library.fann_create_standard_array.restype = library.fann_create_train.restype = c_void_p
    library.fann_run.restype = POINTER(real)
    return library, real


def with_fann(sizes, X, Y, epochs):
    """Whole epochs inside the library. Its sigmoid at steepness 0.5 is the usual one."""
    library, real = fann(X.dtype.name)
    counts = len(X), X.shape[1], Y.shape[1]
    data = c_void_p(library.fann_create_train(*map(c_uint, counts)))

    class Table(ctypes.Structure):  # struct fann_train_data
        _fields_ = (
            ("error", c_void_p * 3),
            ("counts", c_uint * 3),
            ("input", POINTER(c_void_p)),
            ("output", POINTER(c_void_p)),
        )

    table = Table.from_address(data.value)
    ctypes.memmove(table.input[0], X.ctypes.data, X.nbytes)
    ctypes.memmove(table.output[0], Y.ctypes.data, Y.nbytes)

    def job():
        net = c_void_p(
            library.fann_create_standard_array(len(sizes), (c_uint * len(sizes))(*sizes))
        )
        library.fann_randomize_weights(net, real(-0.5), real(0.5))
        library.fann_set_training_algorithm(net, c_int(_INCREMENTAL))
        library.fann_set_train_error_function(net, c_int(_LINEAR_ERROR))
        library.fann_set_activation_function_hidden(net, c_int(_SIGMOID))
        library.fann_set_activation_function_output(net, c_int(_SIGMOID))
        library.fann_set_learning_rate(net, c_float(RATE))
        library.fann_set_learning_momentum(net, c_float(MOMENTUM))
        for _ in range(epochs):
            library.fann_train_epoch(net, data)

        def loss():
            outputs = [library.fann_run(net, c_void_p(x.ctypes.data))[: sizes[-1]] for x in X]
            return 0.5 * ((outputs - Y) ** 2).sum(axis=1).mean()

        return loss

    return job


def new_net(sizes, dtype, seed=0):
    return Network(
        sizes, optimizer=DeltaRule(RATE, MOMENTUM), init=(-0.5, 0.5), dtype=dtype, seed=seed
    )


def one_net(dtype):
    for sizes in SHAPES:
        X, Y = teacher_data(sizes, ROWS, "sigmoid", dtype)
        start = new_net(sizes, dtype)
        epochs = 200 if start.n_parameters < 100 else 5

        def job(start=start, X=X, Y=Y, epochs=epochs):
            net = copy.copy(start)
            net.train(X, Y, epochs=epochs, shuffle=False)
            return lambda: net.error(X, Y)

        yield race(label(sizes), ROWS * epochs, {US: job, "FANN": with_fann(sizes, X, Y, epochs)})


def many_nets(count=1024, epochs=40):
    """FANN trains the nets one after another, so one of its nets stands for all."""
    for sizes in SHAPES[:2]:
        X, Y = teacher_data(sizes, ROWS, "sigmoid")
        fleets = [[new_net(sizes, "float32", seed) for seed in range(count)] for _ in range(4)]

        def job(fleets=fleets, X=X, Y=Y):
            nets = fleets.pop()
            train_many(nets, X, Y, epochs=epochs, shuffle=False)
            return lambda: np.median([net.error(X, Y) for net in nets])

        jobs = {US: job, "FANN": with_fann(sizes, X, Y, epochs)}
        result = race(label(sizes), ROWS * epochs, jobs, rounds=3)
        result.nanoseconds[US] /= count
        yield result
