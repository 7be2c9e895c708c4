"""Reward-free LSVI (Wang, Du, Yang and Salakhutdinov, 2020), on a finite linear MDP or with one-hot features.

Only the paper's abstract and rate were available. The algorithm and its lemmas are reconstructed.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rfcheck.algorithms.algorithm import Algorithm, Guarantee, Guarantees, as_guarantees, bonus_scale, variant_name
from rfcheck.algorithms.state import Data, Outputs, empirical_mean
from rfcheck.arrays import Floats, Ints
from rfcheck.errors import InputError
from rfcheck.jit import kernel
from rfcheck.mdp import validation
from rfcheck.native.structs import Floats1, Floats2, Floats3, Struct
from rfcheck.tolerances import ROW_SUM

SOURCE = "Wang, Du, Yang and Salakhutdinov (2020), reconstructed"


def _dimension(c: Any, features: Floats | None) -> int:
    return c.S * c.A if features is None else features.shape[2]


def beta(c: Any, d: int) -> float:
    """dH·√ι, with ι = log(dHK/δ)."""
    return d * c.H * math.sqrt(math.log(d * c.H * c.K / c.delta))


def accuracy(c: Any, features: Floats | None) -> float:
    """√(d³H⁶ι/K): the published number of episodes, solved for ε."""
    d = _dimension(c, features)
    return beta(c, d) * c.H**2 * math.sqrt(d / c.K)


class State(Struct):
    features: Floats3  # (S, A, d), with d = 0 for one-hot features
    factor: Floats2  # [R | y], where RᵀR = Λ and Rw = y
    row: Floats1
    predicted: Floats2  # w·φ at one stage
    values: Floats2
    Q: Floats3
    beta: float

    def plan(self, data: Data, out: Outputs, reward: Floats) -> Ints:
        """The planning phase: the policy that is greedy in min(w·φ + r + u, H)."""
        _back_up(self, data, out, np.array(reward, float, order="C"), 1.0)
        return self.Q.argmax(axis=2)

    def basis(self) -> Floats | None:
        """The features, or None if they are one-hot."""
        return self.features if self.features.shape[2] else None


def RFLSVI(
    features: ArrayLike | None = None, *, name: str | None = None, scale: float = 1.0, guarantees: Guarantees = ()
) -> Algorithm:
    """Greedy in Q = min(w·φ + u/H + u, H), with u = min(β·√(φᵀΛ⁻¹φ), H) and w the ridge regression of V′ on φ.

    `features` is an (S, A, d) array of norm at most 1, and one-hot by default. `scale` is the open constant in β.
    """
    table, scale = None if features is None else _checked(features), bonus_scale(scale)
    bound = partial(accuracy, features=table)
    published = [Guarantee(id, bound, open_constant=True, source=SOURCE) for id in ("planner-gap", "width-value")]
    return Algorithm(
        name=variant_name("rf-lsvi", name, scale, table),
        start=partial(_start, table),
        replan=_replan,
        outputs=frozenset({"width"}),
        guarantees=as_guarantees([*published, *as_guarantees(guarantees, published)]),
        rewards="hidden",
        count_based=True,
        scale=scale,
        description="Reward-free least-squares value iteration (reconstructed)",
        reconstructed="Everything but the setting and the rate",
        settings={"features": "one-hot" if table is None else table.shape[2]},
    )


def _checked(features: ArrayLike) -> Floats:
    table = np.array(validation.numbers("features", features), order="C")
    if table.ndim != 3 or table.size == 0:
        raise InputError(f"features must have shape (S, A, d), not {table.shape}.")
    norms = np.linalg.norm(table, axis=2)
    for s, a in np.argwhere(~(norms <= 1 + ROW_SUM))[:1].tolist():
        raise InputError(f"The features of state {s}, action {a} have norm {norms[s, a]:g}; it must be at most 1.")
    return table


def _start(features: Floats | None, data: Data) -> State:
    S, A, H = data.S, data.A, data.H
    if features is not None and features.shape[:2] != (S, A):
        raise InputError(
            f"The features are for (S, A) = {features.shape[:2]}. Give the model that they belong to (--mdp, or mdps=)."
        )
    table = np.zeros((S, A, 0)) if features is None else features
    d = table.shape[2]
    return State(
        features=table,
        factor=np.zeros((d, d + 1)),
        row=np.zeros(d + 1),
        predicted=np.zeros((S, A)),
        values=np.zeros((H + 1, S)),
        Q=np.zeros((H, S, A)),
        beta=data.scale * beta(data, _dimension(data, features)),
    )


@kernel
def _absorb(factor: Floats, row: Floats) -> None:
    """Rotate a row into the factor. Forming Λ would lose its identity term to rounding once counts are large."""
    for i in range(len(factor)):
        length = math.sqrt(factor[i, i] ** 2 + row[i] ** 2)
        cosine, sine = factor[i, i] / length, row[i] / length
        for j in range(i, len(row)):
            factor[i, j], row[j] = cosine * factor[i, j] + sine * row[j], cosine * row[j] - sine * factor[i, j]


@kernel
def _factorise(own: State, data: Data, h: int) -> None:
    d = len(own.factor)
    for i in range(d):
        for j in range(d + 1):
            own.factor[i, j] = i == j
    for s in range(data.S):
        for a in range(data.A):
            if data.visits[h, s, a] > 0:
                root = math.sqrt(data.visits[h, s, a])
                for i in range(d):
                    own.row[i] = root * own.features[s, a, i]
                own.row[d] = root * empirical_mean(data, h, s, a, own.values[h + 1])
                _absorb(own.factor, own.row)


@kernel
def _regress(own: State, data: Data, out: Outputs, h: int) -> None:
    """With Rᵀx = φ, the prediction is x·y and φᵀΛ⁻¹φ is x·x."""
    d, x = len(own.factor), own.row
    _factorise(own, data, h)
    for s in range(data.S):
        for a in range(data.A):
            predicted = spread = 0.0
            for i in range(d):
                x[i] = own.features[s, a, i]
                for j in range(i):
                    x[i] -= own.factor[j, i] * x[j]
                x[i] /= own.factor[i, i]
                predicted, spread = predicted + x[i] * own.factor[i, d], spread + x[i] ** 2
            own.predicted[s, a], out.width[h, s, a] = predicted, min(own.beta * math.sqrt(spread), data.H)
    data.work += data.S * data.A * d * (20 + 2 * d)


@kernel
def _regress_one_hot(own: State, data: Data, out: Outputs, h: int) -> None:
    """Λ is diagonal, with entries n + 1."""
    for s in range(data.S):
        for a in range(data.A):
            n = data.visits[h, s, a]
            own.predicted[s, a] = n / (n + 1) * empirical_mean(data, h, s, a, own.values[h + 1]) if n > 0 else 0.0
            out.width[h, s, a] = min(own.beta / math.sqrt(n + 1), data.H)
    data.work += 6 * data.S * data.A


@kernel
def _back_up(own: State, data: Data, out: Outputs, reward: Floats, weight: float) -> None:
    """Q = min(w·φ + weight·reward + u, H)."""
    for h in range(data.H - 1, -1, -1):
        if len(own.factor):
            _regress(own, data, out, h)
        else:
            _regress_one_hot(own, data, out, h)
        for s in range(data.S):
            best = -math.inf
            for a in range(data.A):
                own.Q[h, s, a] = min(own.predicted[s, a] + weight * reward[h, s, a] + out.width[h, s, a], data.H)
                best = max(best, own.Q[h, s, a])
            own.values[h, s] = best


@kernel
def _replan(own: State, data: Data, out: Outputs) -> None:
    _back_up(own, data, out, out.width, 1 / data.H)
    for h in range(data.H):
        for s in range(data.S):
            choice = 0
            for a in range(1, data.A):
                choice = a if own.Q[h, s, a] > own.Q[h, s, choice] else choice
            out.policy[h, s] = choice


BUILT_IN = (RFLSVI(),)
