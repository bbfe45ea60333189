"""Plain NumPy twins of the kernels, written from the textbook formulas."""

import numpy as np
from scipy import special

from nanoprop import SGD, Adam, DeltaRule, Muon, Network
from nanoprop.kernels.muon import POLYNOMIALS

ACTIVATIONS = {
    "identity": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "leaky_relu": lambda z: np.where(z > 0, z, 0.01 * z),
    "softsign": lambda z: z / (1 + abs(z)),
    "sigmoid": special.expit,
    "tanh": np.tanh,
    "silu": lambda z: z * special.expit(z),
    "gelu": lambda z: 0.5 * z * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3))),
}
OUTPUTS = ACTIVATIONS | {"exp": np.exp, "softmax": lambda z: special.softmax(z, axis=1)}
PAIRINGS = [(output, loss) for output in OUTPUTS for loss in ("squared", "absolute", "huber")] + [
    ("softmax", "cross_entropy"),
    ("sigmoid", "cross_entropy"),
    ("exp", "poisson"),
]


def parameters(net):
    return [array.astype(float) for array in (*net.weights, *net.biases)]


def flat(net):
    return np.concatenate([array.ravel() for array in parameters(net)])


def activations(net, X, arrays=None):
    arrays = parameters(net) if arrays is None else arrays
    depth, layers = len(net.sizes) - 1, [np.asarray(X, float)]
    for index, name in enumerate((*net.activation, net.output)):
        layers.append(OUTPUTS[name](layers[-1] @ arrays[index] + arrays[depth + index]))
    return layers[1:]


def row_errors(net, X, T, arrays=None):
    Y = activations(net, X, arrays)[-1]
    if net.loss == "cross_entropy":
        misses = special.xlog1py(1 - T, -Y) if net.output == "sigmoid" else 0
        return -(special.xlogy(T, Y) + misses).sum(axis=1)
    if net.loss == "poisson":
        return special.kl_div(T, Y).sum(axis=1)
    distance = {
        "squared": 0.5 * (Y - T) ** 2,
        "absolute": abs(Y - T),
        "huber": special.huber(1, Y - T),
    }
    return distance[net.loss].sum(axis=1)


def problem(net, n_rows, seed=0):
    """Inputs, and targets that the net's output can reach."""
    rng = np.random.default_rng(seed)
    X, T = rng.normal(size=(n_rows, net.sizes[0])), rng.random((n_rows, net.sizes[-1]))
    if net.output == "softmax":
        return X, T / T.sum(axis=1, keepdims=True)
    return X, (3 * T if net.output in ("identity", "exp", "relu") else T)


def make_net(sizes=(5, 17, 9, 3), **settings):
    defaults = {"activation": "tanh", "output": "identity", "dtype": "float64", "seed": 1}
    return Network(sizes, **(defaults | settings))


def orthogonalised(matrix, epsilon):
    matrix = matrix / (np.linalg.norm(matrix) + epsilon)
    for a, b, c in POLYNOMIALS:
        square = matrix @ matrix.T
        matrix = a * matrix + (b * square + c * square @ square) @ matrix
    return matrix


class Optimizer:
    """Any of the update rules, for one array."""

    def __init__(self, settings, hidden=False):
        self.settings, self.steps, self.first, self.second = settings, 0, 0.0, 0.0
        self.hidden = hidden  # the array is the weights into a hidden layer

    def move(self, w, g, rate_factor=1.0, decay_factor=0.0):
        rule, rate = self.settings, self.settings.learning_rate * rate_factor
        self.steps += 1
        if isinstance(rule, DeltaRule):
            previous, self.first = self.first, -rate * g
            return w + self.first + rule.momentum * previous
        if isinstance(rule, SGD):
            self.first = rule.momentum * self.first - rate * g
            return w + (rule.momentum * self.first - rate * g if rule.nesterov else self.first)
        if isinstance(rule, Adam):
            b1, b2 = rule.betas
            self.first = b1 * self.first + (1 - b1) * g
            self.second = b2 * self.second + (1 - b2) * g * g
            decay = rule.learning_rate * rule.weight_decay * decay_factor * w
            if self.hidden and isinstance(rule, Muon):
                direction = orthogonalised(b1 * self.first + (1 - b1) * g, rule.epsilon)
                return w - rate * 0.2 * np.sqrt(max(w.shape)) * direction - decay
            rate *= np.sqrt(1 - b2**self.steps) / (1 - b1**self.steps)
            return w - rate * self.first / (np.sqrt(self.second) + rule.epsilon) - decay
        agreement = np.sign(g) * np.sign(self.first)
        size = rate if self.steps == 1 else self.second
        self.second = size * np.select([agreement > 0, agreement < 0], [1.2, 0.5], 1.0)
        self.first = np.where(agreement < 0, 0, g)
        return w - np.sign(self.first) * self.second
