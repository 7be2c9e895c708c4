"""BPI-UCBVI (Ménard et al., 2021, "Fast active learning for pure exploration in reinforcement learning", section 4)."""

import math
from functools import partial
from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm, Formula, Guarantee, Guarantees, bonus_scale, inherited, variant_name
from rfcheck.algorithms.parts import BoundPart, Cell, Part, bind, evaluate, move_to, scaled
from rfcheck.algorithms.rf_express import SOURCE, beta
from rfcheck.algorithms.state import Data, Outputs, empirical_mean, empirical_variance
from rfcheck.jit import kernel
from rfcheck.native.structs import Floats1, Floats2, Floats3, Struct

_WORK_PER_CELL = 30.0


def beta_star(c: Any) -> float:
    """β*(n) = log(3SAH/δ) + log(8e(n + 1))."""
    return math.log(3 * c.S * c.A * c.H / c.delta * 8 * math.e * (c.n + 1))


def bonus(c: Any) -> float:
    """3·√(Var·β*(n)/n) + 14H²·β(n)/n."""
    return 3 * math.sqrt(c.variance * beta_star(c) / c.n) + 14 * c.H**2 * c.beta / c.n


def gap_bonus(c: Any) -> float:
    """6·√(Var·β*(n)/n) + 36H²·β(n)/n."""
    return 6 * math.sqrt(c.variance * beta_star(c) / c.n) + 36 * c.H**2 * c.beta / c.n


def stopping_time_bound(c: Any) -> float:
    """(H³SA/ε²)·(log(3SAH/δ) + 1)·C₁ + 1, with C₁ = 5904e²⁶·log(e³⁰·(log(3SAH/δ) + S)·H³SA/ε)²: Theorem 2."""
    size, level = c.H**3 * c.S * c.A, math.log(3 * c.S * c.A * c.H / c.delta)
    constant = 5904 * math.e**26 * math.log(math.e**30 * (level + c.S) * size / c.epsilon) ** 2
    return size / c.epsilon**2 * (level + 1) * constant + 1


def _small_epsilon(c: Any) -> bool:
    return c.epsilon <= 1 / c.S**2


CORRECTNESS = (
    Guarantee("q-bracket", source=f"{SOURCE}, Lemma 5"),
    Guarantee("certificate", source=f"{SOURCE}, Lemma 2"),
    Guarantee("pac", source=f"{SOURCE}, Theorem 2"),
)
STOPPING_TIME = Guarantee("stopping-time", stopping_time_bound, applies=_small_epsilon, source=f"{SOURCE}, Theorem 2")


def _part(role: str, function: Any) -> Part:
    return Part(role, function) if role == "beta" else Part(role, function, "beta", "variance")


_PUBLISHED = {function.__name__: _part(function.__name__, function) for function in (beta, bonus, gap_bonus)}


class State(Struct):
    cell: Cell
    beta: BoundPart
    bonus: BoundPart
    gap_bonus: BoundPart
    betas: Floats3
    G: Floats2  # at the policy's action, with a last row of zeros
    candidates: Floats1  # G at each action of one state


def BPIUCBVI(
    beta: Formula | None = None,
    bonus: Formula | None = None,
    gap_bonus: Formula | None = None,
    *,
    name: str | None = None,
    scale: float = 1.0,
    guarantees: Guarantees | None = None,
) -> Algorithm:
    """Q̄ and Q̲ are r + p̂·V′ ± (scale·bonus(c) + p̂·(V̄′ − V̲′)/H), kept within [0, H]. It plays greedily in Q̄.

    It stops once G = min(H, scale·gap_bonus(c) + (1 + 3/H)·p̂·G′), along that policy, is at most ε at the start.
    Both bonuses may read `c.beta`, and `c.variance`, the variance of V̄′ under p̂.
    """
    given = {"beta": beta, "bonus": bonus, "gap_bonus": gap_bonus}
    parts = {role: _PUBLISHED[role] if part is None else _part(role, part) for role, part in given.items()}
    scale = bonus_scale(scale)
    is_published = parts == _PUBLISHED and scale == 1
    return Algorithm(
        name=variant_name("bpi-ucbvi", name, scale, *given.values()),
        start=partial(_start, parts),
        observe=_observe,
        replan=replan,
        outputs=frozenset({"upper", "lower", "q_upper", "q_lower", "width", "recommendation", "gap_bound", "stop"}),
        guarantees=inherited(CORRECTNESS, [STOPPING_TIME], guarantees, is_published=is_published),
        count_based=True,
        scale=scale,
        description="Best-policy identification with Bernstein bonuses" if is_published else "A variant of BPI-UCBVI",
    )


def _start(parts: dict[str, Part], data: Data) -> State:
    G = np.zeros((data.H + 1, data.S))
    return State(**bind(data, **parts), betas=np.zeros_like(data.visits), G=G, candidates=np.zeros(data.A))


@kernel
def _observe(own: State, data: Data, out: Outputs) -> None:
    for step in range(data.step_count):
        h, s, a = data.steps[step, 0], data.steps[step, 1], data.steps[step, 2]
        move_to(own.cell, h, s, a, data.visits[h, s, a])
        own.betas[h, s, a] = evaluate(own.beta)


@kernel
def _back_up(own: State, data: Data, out: Outputs, h: int, s: int, a: int) -> float:
    """Fill the bracket of a visited cell, and return its G before the cap."""
    high, low = empirical_mean(data, h, s, a, out.upper[h + 1]), empirical_mean(data, h, s, a, out.lower[h + 1])
    move_to(own.cell, h, s, a, data.visits[h, s, a])
    own.cell.c.beta = own.betas[h, s, a]
    own.cell.c.variance = empirical_variance(data, h, s, a, out.upper[h + 1], high)
    out.width[h, s, a] = scaled(data.scale, evaluate(own.bonus))
    padding = out.width[h, s, a] + (high - low) / data.H
    out.q_upper[h, s, a] = min(data.H, data.rewards[h, s, a] + high + padding)
    out.q_lower[h, s, a] = max(0.0, data.rewards[h, s, a] + low - padding)
    data.work += _WORK_PER_CELL + 4 * data.seen[h, s, a]
    later = empirical_mean(data, h, s, a, own.G[h + 1])
    return scaled(data.scale, evaluate(own.gap_bonus)) + (1 + 3 / data.H) * later


@kernel
def replan(own: State, data: Data, out: Outputs) -> None:
    """Recompute the bracket, the policy, its certificate and whether to stop."""
    for h in range(data.H - 1, -1, -1):
        for s in range(data.S):
            choice, lower = 0, 0.0
            for a in range(data.A):
                if data.visits[h, s, a] > 0:
                    own.candidates[a] = _back_up(own, data, out, h, s, a)
                else:
                    out.q_upper[h, s, a], out.q_lower[h, s, a] = data.H, 0.0
                    own.candidates[a] = out.width[h, s, a] = math.inf
                choice = a if out.q_upper[h, s, a] > out.q_upper[h, s, choice] else choice
                lower = max(lower, out.q_lower[h, s, a])
            out.upper[h, s], out.lower[h, s] = out.q_upper[h, s, choice], lower
            out.policy[h, s] = out.recommendation[h, s] = choice
            own.G[h, s] = min(data.H, own.candidates[choice])
    out.gap_bound = own.G[0, data.start]
    out.stop = out.gap_bound <= data.epsilon


BUILT_IN = (BPIUCBVI(),)
