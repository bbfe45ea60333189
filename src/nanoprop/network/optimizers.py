"""Optimizers. They are immutable settings; the running state belongs to the net."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import ClassVar

from nanoprop.kernels import rules
from nanoprop.kernels.rules import Rule
from nanoprop.network.checks import check_count, check_number


@dataclass(frozen=True)
class DeltaRule:
    """The classic rule (Rumelhart, Hinton and Williams, 1986), remembering one step.

    With g(t) = -learning_rate × gradient, the weights move by g(t) + momentum × g(t - 1).
    """

    learning_rate: float = 0.2
    momentum: float = 0.0
    default_batch_size: ClassVar[int | None] = 1

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate)
        check_number("momentum", self.momentum)

    def rule(self) -> Rule:
        code = rules.DELTA_RULE if self.momentum else rules.DESCENT
        return Rule(code, self.learning_rate, self.momentum)


@dataclass(frozen=True)
class SGD:
    """Gradient descent with a velocity: v = momentum × v - learning_rate × gradient.

    The weights move by v or, with `nesterov`, by momentum × v - learning_rate × gradient.
    """

    learning_rate: float = 0.01
    momentum: float = 0.0
    nesterov: bool = False
    default_batch_size: ClassVar[int | None] = 32

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate)
        check_number("momentum", self.momentum)

    def rule(self) -> Rule:
        code = rules.NESTEROV if self.nesterov else rules.MOMENTUM
        return Rule(code if self.momentum else rules.DESCENT, self.learning_rate, self.momentum)


@dataclass(frozen=True)
class Adam:
    """Adam (Kingma and Ba, 2015) with decoupled weight decay (Loshchilov and Hutter, 2019).

    With m and v the running means of the gradient and its square, step t moves a weight w by
    -learning_rate × (√(1 - β₂ᵗ) / (1 - β₁ᵗ) × m / (√v + epsilon) + weight_decay × w).
    """

    learning_rate: float = 0.001
    betas: tuple[float, float] = (0.9, 0.999)
    epsilon: float = 1e-8
    weight_decay: float = 0.0
    default_batch_size: ClassVar[int | None] = 32

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate)
        if not isinstance(self.betas, Sized) or len(self.betas) != 2:
            raise ValueError(f"betas must be two numbers, not {self.betas!r}.")
        betas = tuple(check_number("each beta", beta, below=1) for beta in self.betas)
        object.__setattr__(self, "betas", betas)
        check_number("epsilon", self.epsilon, least=1e-37)  # smaller is zero in float32
        check_number("weight_decay", self.weight_decay)

    def rule(self) -> Rule:
        return Rule(rules.ADAM, self.learning_rate, *self.betas, self.epsilon, self.weight_decay)


@dataclass(frozen=True)
class Muon(Adam):
    """Muon (Jordan et al., 2024) for the weights into hidden layers, and Adam for all the rest.

    An a × b matrix moves by -learning_rate × (0.2 √max(a, b) × O + weight_decay × w), where O is
    its gradient's Nesterov momentum (at β₁) with all singular values brought near to 1. That makes
    its steps about as long as Adam's. Each costs as much as a few hundred rows.
    """

    default_batch_size: ClassVar[int | None] = 256


@dataclass(frozen=True)
class Rprop:
    """iRprop− (Igel and Hüsken, 2000), which uses only the sign of each gradient.

    Each weight's step starts at `learning_rate`, grows by 1.2 while the sign holds, and halves
    when it turns.
    """

    learning_rate: float = 0.1
    default_batch_size: ClassVar[int | None] = None

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate)

    def rule(self) -> Rule:
        return Rule(rules.RPROP, self.learning_rate)


@dataclass(frozen=True)
class LBFGS:
    """SciPy's L-BFGS-B on the whole set. An epoch is one of its iterations.

    It stops early when no gradient exceeds `gradient_tolerance`, when an iteration gains less
    than `error_tolerance` (relative, for errors over 1), or after `max_evaluations` passes.
    """

    gradient_tolerance: float = 1e-10
    error_tolerance: float = 0.0
    max_evaluations: int = 1_000_000_000
    default_batch_size: ClassVar[int | None] = None

    def __post_init__(self) -> None:
        check_number("gradient_tolerance", self.gradient_tolerance)
        check_number("error_tolerance", self.error_tolerance)
        check_count("max_evaluations", self.max_evaluations)

    def rule(self) -> Rule:
        return Rule(rules.NO_UPDATE, 0.0)


Optimizer = DeltaRule | SGD | Adam | Muon | Rprop | LBFGS
