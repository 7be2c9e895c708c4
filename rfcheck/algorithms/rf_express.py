"""RF-Express (Ménard et al., 2021, "Fast active learning for pure exploration in reinforcement learning")."""

import math
from functools import partial
from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm, Formula, Guarantee, Guarantees, bonus_scale, inherited, variant_name
from rfcheck.algorithms.parts import BoundPart, Cell, Part, bind, evaluate, evaluate_at, move_to, scaled
from rfcheck.algorithms.state import Data, Outputs, cap_unvisited, cell_of, empirical_mean, empirical_variance
from rfcheck.arrays import Floats
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.native.indexing import flat, unsigned
from rfcheck.native.structs import Floats2, Floats3, Struct

SOURCE = "Ménard et al. (2021)"


def beta(c: Any) -> float:
    """β(n) = log(3SAH/δ) + S·log(8e(n + 1))."""
    return math.log(3 * c.S * c.A * c.H / c.delta) + c.S * math.log(8 * math.e * (c.n + 1))


def bonus(c: Any) -> float:
    """15H²·β(n)/n."""
    return 15 * c.H**2 * c.beta / c.n


def growth(c: Any) -> float:
    """1 + 1/H."""
    return 1 + 1 / c.H


def cap(c: Any) -> float:
    """W ≤ H."""
    return c.H


def bound(w: float, c: Any) -> float:
    """3e·√w + w: Lemma 1."""
    return 3 * math.e * math.sqrt(w) + w


def stopping_time_bound(c: Any) -> float:
    """(H³SA/ε²)·(log(3SAH/δ) + S)·C₁ + 1, with C₁ = 5587e⁶·log(e¹⁸·(log(3SAH/δ) + S)·H³SA/ε)²: Theorem 1."""
    size = c.H**3 * c.S * c.A * (math.log(3 * c.S * c.A * c.H / c.delta) + c.S)
    return size / c.epsilon**2 * 5587 * math.e**6 * math.log(math.e**18 * size / c.epsilon) ** 2 + 1


def _epsilon_at_most_one(c: Any) -> bool:
    return c.epsilon <= 1


CORRECTNESS = (Guarantee("value-error", source=f"{SOURCE}, Lemma 1"), Guarantee("pac", source=f"{SOURCE}, Theorem 1"))
STOPPING_TIME = Guarantee(
    "stopping-time", stopping_time_bound, applies=_epsilon_at_most_one, source=f"{SOURCE}, Theorem 1"
)


def _part(role: str, function: Any) -> Part:
    extra = {"beta": (), "bonus": ("beta", "variance"), "growth": ("beta",), "cap": ("beta",), "bound": ()}[role]
    return Part(role, function, *extra, takes_argument=role == "bound")


_PUBLISHED = {function.__name__: _part(function.__name__, function) for function in (beta, bonus, growth, cap, bound)}


class State(Struct):
    cell: Cell
    beta: BoundPart
    bonus: BoundPart
    growth: BoundPart
    cap: BoundPart
    bound: BoundPart
    growths: Floats3
    caps: Floats3
    W: Floats3
    best: Floats2  # max over actions of W, with a last row of zeros
    reads_variance: bool
    started: bool = False


def RFExpress(
    beta: Formula | None = None,
    bonus: Formula | None = None,
    growth: Formula | None = None,
    cap: Formula | None = None,
    bound: Any = None,
    *,
    name: str | None = None,
    scale: float = 1.0,
    guarantees: Guarantees | None = None,
) -> Algorithm:
    """W = min(cap(c), scale·bonus(c) + growth(c)·p̂ max W′), played greedily. An unvisited pair takes the cap.

    It stops once bound(w, c) ≤ ε/2, with w = max W at the start. A part left out is the published one.
    """
    given = {"beta": beta, "bonus": bonus, "growth": growth, "cap": cap, "bound": bound}
    parts = {role: _PUBLISHED[role] if part is None else _part(role, part) for role, part in given.items()}
    scale = bonus_scale(scale)
    is_published = parts == _PUBLISHED and scale == 1
    return Algorithm(
        name=variant_name("rf-express", name, scale, *given.values()),
        start=partial(_start, parts),
        observe=_observe,
        replan=replan,
        outputs=frozenset({"error_bound", "stop", "width"}),
        guarantees=inherited(CORRECTNESS, [STOPPING_TIME], guarantees, is_published=is_published),
        rewards="hidden",
        count_based=True,
        takes_told_sizes=True,
        scale=scale,
        description="Reward-free exploration with a 1/n bonus" if is_published else "A variant of RF-Express",
    )


def _start(parts: dict[str, Part], data: Data) -> State:
    growths, caps, W = np.zeros((3, *data.visits.shape))
    best = np.zeros((data.H + 1, data.S))
    reads_variance = parts["bonus"].reads_variance
    return State(**bind(data, **parts), growths=growths, caps=caps, W=W, best=best, reads_variance=reads_variance)


@inlined_kernel
def _enter(own: State, h: int, s: int, a: int, n: float) -> None:
    move_to(own.cell, h, s, a, n)
    own.cell.c.beta = evaluate(own.beta)


@kernel
def _observe(own: State, data: Data, out: Outputs) -> None:
    for step in range(data.step_count):
        h, s, a = data.steps[step, 0], data.steps[step, 1], data.steps[step, 2]
        _enter(own, h, s, a, data.visits[h, s, a])
        own.caps[h, s, a], own.growths[h, s, a] = evaluate(own.cap), evaluate(own.growth)
        if not own.reads_variance:
            out.width[h, s, a] = scaled(data.scale, evaluate(own.bonus))


@kernel
def _begin(own: State, data: Data, out: Outputs) -> None:
    own.started = True
    for h in range(data.H):
        _enter(own, h, 0, 0, 1.0)
        cap_unvisited(data, out, own.caps, h, evaluate(own.cap))


@kernel
def _variance_bonus(own: State, h: int, s: int, a: int, later: Floats, mean: float) -> float:
    data = own.cell.data
    _enter(own, h, s, a, data.visits[h, s, a])
    own.cell.c.variance = empirical_variance(data, h, s, a, later, mean)
    return scaled(data.scale, evaluate(own.bonus))


@kernel
def replan(own: State, data: Data, out: Outputs) -> None:
    """Recompute W, the greedy policy, the error bound and whether to stop."""
    if not own.started:
        _begin(own, data, out)
    S, A, H, reads_variance = data.S, data.A, data.H, own.reads_variance
    caps, growths, visits, width, W = flat(own.caps), flat(own.growths), flat(data.visits), flat(out.width), flat(own.W)
    for h in range(H - 1, -1, -1):
        later = own.best[h + 1]
        for s in range(S):
            best, choice = -math.inf, 0
            for a in range(A):
                cell = cell_of(data, h, s, a)
                w = caps[cell]
                if visits[cell] > 0:
                    mean = empirical_mean(data, h, s, a, later) if h < H - 1 else 0.0
                    if reads_variance:
                        width[cell] = _variance_bonus(own, h, s, a, later, mean)
                    w = min(w, width[cell] + scaled(growths[cell], mean))
                W[cell] = w
                choice = a if w > best else choice
                best = max(best, w)
            flat(own.best)[unsigned(h * S + s)], flat(out.policy)[unsigned(h * S + s)] = best, choice
    move_to(own.cell, 0, -1, -1, float(data.episodes))
    out.error_bound = evaluate_at(own.bound, own.best[0, data.start])
    out.stop = out.error_bound <= data.epsilon / 2


BUILT_IN = (RFExpress(),)
