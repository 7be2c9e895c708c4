"""MDP-GapE (Jonsson et al., 2020, "Planning in Markov decision processes with gap-dependent sample complexity").

It is undiscounted here, and keeps its statistics per stage, state and action.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm, Guarantee, Guarantees, bonus_scale, inherited, variant_name
from rfcheck.algorithms.kl_ball import Confidence, back_up, bernoulli_limits, blank_confidence
from rfcheck.algorithms.parts import BoundPart, Cell, Part, bind, evaluate_at, move_to, scaled
from rfcheck.algorithms.state import ASK, Data, Outputs
from rfcheck.arrays import Floats
from rfcheck.errors import whole_number
from rfcheck.jit import kernel
from rfcheck.native.structs import Struct
from rfcheck.planning.api import plan

SOURCE = "Jonsson et al. (2020)"


def union_term(B: float, c: Any) -> float:
    """log(3(BA)^H/δ)."""
    return math.log(3 / c.delta) + c.H * math.log(B * c.A)


def reward_beta(B: float, c: Any) -> float:
    """β_r(n) = log(3(BA)^H/δ) + log(e(1 + n))."""
    return union_term(B, c) + 1 + math.log1p(c.n)


def transition_beta(B: float, c: Any) -> float:
    """β_p(n) = log(3(BA)^H/δ) + (B − 1)·log(e(1 + n/(B − 1)))."""
    return union_term(B, c) + (B - 1) * (1 + math.log1p(c.n / max(B - 1, 1.0)))


def first_action_gaps(q: Floats, epsilon: float) -> Floats:
    """g = max(the action's own gap, the gap between the best two, ε), from Q* at the start."""
    gaps = q.max() - q
    return np.maximum(gaps, max(np.sort(gaps)[1], epsilon))


def stopping_time_bound(branching: int | None, c: Any) -> float:
    """Σ X·(ℓ + 2(B−1)·log(X·(ℓ/√(B−1) + 2√(e(B−1)))) + B − 1) over the first actions.

    X = (64√2(1 + √2))²·(BA)^(H−1)/g², and ℓ = log(3(BA)^H/δ).
    """
    B = branching or c.S
    level, gaps = union_term(B, c), first_action_gaps(plan(c.mdp).Q[0, c.mdp.start], c.epsilon)
    with np.errstate(over="ignore"):
        size = (64 * math.sqrt(2) * (1 + math.sqrt(2)) / gaps) ** 2 * np.float64(B * c.A) ** (c.H - 1)
        inner = size * (level / math.sqrt(B - 1) + 2 * math.sqrt(math.e * (B - 1)))
        return float((size * (level + 2 * (B - 1) * np.log(inner) + B - 1)).sum())


def _branches_within(branching: int | None, c: Any) -> bool:
    return branching is None or int(np.diff(c.mdp.lists.offsets).max()) <= branching


def _has_closed_form(branching: int | None, c: Any) -> bool:
    # The closed form takes β_p for the largest threshold, which it is not at B = 1.
    return _branches_within(branching, c) and (branching or c.S) >= 2 and c.A >= 2 and c.epsilon <= c.H


def _guarantees(branching: int | None) -> tuple[tuple[Guarantee, ...], Guarantee]:
    applies = partial(_branches_within, branching)
    correctness = (
        Guarantee("q-bracket", applies=applies, source=f"{SOURCE}, section 3 and Lemma 2"),
        Guarantee("pac", applies=applies, source=f"{SOURCE}, section 3 and Lemma 2, for the first action"),
    )
    bound, source = partial(stopping_time_bound, branching), f"{SOURCE}, Theorem 1 and Corollary 1"
    return correctness, Guarantee("stopping-time", bound, applies=partial(_has_closed_form, branching), source=source)


_PUBLISHED = {f.__name__: Part(f.__name__, f, takes_argument=True) for f in (reward_beta, transition_beta)}


class State(Struct):
    cell: Cell
    reward_beta: BoundPart
    transition_beta: BoundPart
    confidence: Confidence


def MDPGapE(
    reward_beta: Any = None,
    transition_beta: Any = None,
    *,
    branching: int | None = None,
    name: str | None = None,
    scale: float = 1.0,
    guarantees: Guarantees | None = None,
) -> Algorithm:
    """Finds an ε-optimal first action, from noisy rewards, where no cell has more than `branching` successors.

    Left out, `branching` is S. Each threshold is a function of (B, c), and gives the KL radius scale·β/n. The
    recommendation holds the first action, and ASK everywhere else.
    """
    given = {"reward_beta": reward_beta, "transition_beta": transition_beta}
    parts = {role: _PUBLISHED[role] if f is None else Part(role, f, takes_argument=True) for role, f in given.items()}
    branching = None if branching is None else whole_number("branching", branching)
    scale = bonus_scale(scale)
    is_published = parts == _PUBLISHED and scale == 1
    correctness, cost = _guarantees(branching)
    return Algorithm(
        name=variant_name(f"mdp-gape-b{branching}" if branching else "mdp-gape", name, scale, *given.values()),
        start=partial(_start, parts, branching),
        observe=_observe,
        replan=replan,
        outputs=frozenset({"upper", "lower", "q_upper", "q_lower", "recommendation", "gap_bound", "stop"}),
        guarantees=inherited(correctness, [cost], guarantees, is_published=is_published),
        rewards="observed",
        count_based=True,
        scale=scale,
        description="Plans the first action, at a gap-dependent cost" if is_published else "A variant of MDP-GapE",
        reconstructed="Successors not yet seen, from the authors' code",
        settings={"branching": branching or "S", "recommends": "the first action"},
    )


def _start(parts: dict[str, Part], branching: int | None, data: Data) -> State:
    low, high = np.zeros_like(data.visits), np.ones_like(data.visits)
    return State(**bind(data, **parts), confidence=blank_confidence(data, low, high, branching or data.S))


@kernel
def _observe(own: State, data: Data, out: Outputs) -> None:
    confidence, B = own.confidence, float(own.confidence.branching)
    for step in range(data.step_count):
        h, s, a = data.steps[step, 0], data.steps[step, 1], data.steps[step, 2]
        n = data.visits[h, s, a]
        move_to(own.cell, h, s, a, n)
        confidence.radii[h, s, a] = scaled(data.scale, evaluate_at(own.transition_beta, B)) / n
        radius = scaled(data.scale, evaluate_at(own.reward_beta, B)) / n
        limits = bernoulli_limits(confidence.ball, data.rewards[h, s, a], radius)
        confidence.low_rewards[h, s, a], confidence.high_rewards[h, s, a] = limits


@kernel
def _best_other(upper: Floats, action: int) -> int:
    """The action with the largest upper value among the others, or −1 if there is no other."""
    rival = -1
    for other in range(len(upper)):
        if other != action and (rival < 0 or upper[other] > upper[rival]):
            rival = other
    return rival


@kernel
def replan(own: State, data: Data, out: Outputs) -> None:
    """Recompute the bracket. At the start, play the less certain of the best action and its challenger."""
    back_up(own.confidence, data, out)
    upper, lower = out.q_upper[0, data.start], out.q_lower[0, data.start]
    leader = out.policy[0, data.start]
    runner_up = _best_other(upper, leader)
    best, challenger, gap = 0, 0, math.inf if data.A > 1 else 0.0
    for action in range(data.A if data.A > 1 else 0):
        rival = runner_up if action == leader else leader
        if upper[rival] - lower[action] < gap:
            best, challenger, gap = action, rival, upper[rival] - lower[action]
    is_wider = upper[challenger] - lower[challenger] > upper[best] - lower[best]
    out.policy[0, data.start] = challenger if is_wider else best
    for h in range(data.H):
        for s in range(data.S):
            out.recommendation[h, s] = best if h == 0 and s == data.start else ASK
    out.gap_bound, out.stop = max(gap, 0.0), gap <= data.epsilon


BUILT_IN = (MDPGapE(),)
