"""MDP-GapE, undiscounted, with its statistics kept per stage, state and action: Jonsson et al. (2020).

"Planning in Markov decision processes with gap-dependent sample complexity", https://arxiv.org/abs/2006.05879
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

import rfcheck
from rfcheck import Algorithm, Formula, Guarantee, InputError, Options, Planner, kl_max, published
from rfcheck.algorithms.bpi_ucrl import OUTPUTS, back_up

Threshold = Callable[[float, Any], float]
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


def first_action_gaps(q: np.ndarray, epsilon: float) -> np.ndarray:
    """g = max(the action's own gap, the gap between the best two, ε), from Q* at the start."""
    gaps = q.max() - q
    return np.maximum(gaps, max(np.sort(gaps)[1], epsilon))


def stopping_time_bound(branching: int | None, c: Any) -> float:
    """Σ X·(ℓ + 2(B−1)·log(X·(ℓ/√(B−1) + 2√(e(B−1)))) + B − 1) over the first actions.

    X = (64√2(1 + √2))²·(BA)^(H−1)/g², and ℓ = log(3(BA)^H/δ).
    """
    B = branching or c.S
    level, gaps = union_term(B, c), first_action_gaps(rfcheck.plan(c.mdp).Q[0, c.mdp.start], c.epsilon)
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


def first_actions(upper: np.ndarray, lower: np.ndarray) -> tuple[int, int, float]:
    """The action that can lose least, the less certain of it and its challenger, and what it can lose."""
    leader, best, challenger, gap = int(upper.argmax()), 0, 0, math.inf if len(upper) > 1 else 0.0
    others = upper.copy()
    others[leader] = -math.inf
    for action in range(len(upper) if len(upper) > 1 else 0):
        rival = int(others.argmax()) if action == leader else leader
        if upper[rival] - lower[action] < gap:
            best, challenger, gap = action, rival, upper[rival] - lower[action]
    is_wider = upper[challenger] - lower[challenger] > upper[best] - lower[best]
    return best, challenger if is_wider else best, gap


def _at_branching(threshold: Threshold, branching: int | None, c: Any) -> float:
    return threshold(float(branching or c.S), c)


def plan(counts: np.ndarray, c: Any, reward_beta: Formula, transition_beta: Formula, branching: int) -> Any:
    B, visits, law, pay = branching if branching else c.S, counts.sum(axis=3), np.empty(2), np.arange(2.0)
    low, high, radii = np.zeros(visits.shape), np.ones(visits.shape), np.full(visits.shape, math.inf)
    for h, s, a in np.ndindex(visits.shape):
        if (n := visits[h, s, a]) > 0:
            radii[h, s, a] = c.scale * c.evaluate(transition_beta, n, h) / n if c.scale else 0.0
            radius = c.scale * c.evaluate(reward_beta, n, h) / n if c.scale else 0.0
            law[0], law[1] = 1 - c.rewards[h, s, a], c.rewards[h, s, a]
            low[h, s, a], high[h, s, a] = -kl_max(law, -pay, radius, 0.0), kl_max(law, pay, radius, 1.0)
    q_upper, upper = back_up(counts, high, radii, 1.0, B, c)
    q_lower, lower = back_up(counts, low, radii, -1.0, B, c)
    policy, recommendation = q_upper.argmax(axis=2), np.full((c.H, c.S), -1)
    recommendation[0, c.start], policy[0, c.start], gap = first_actions(q_upper[0, c.start], q_lower[0, c.start])
    return policy, upper, lower, q_upper, q_lower, recommendation, max(gap, 0.0), gap <= c.epsilon


def MDPGapE(
    reward_beta: Threshold | None = reward_beta,
    transition_beta: Threshold | None = transition_beta,
    *,
    branching: int | None = None,
    **options: Unpack[Options],
) -> Algorithm:
    """Finds an ε-optimal first action from noisy rewards. Its recommendation leaves every other action open.

    Parameters
    ----------
    reward_beta, transition_beta : function of ``(B, c)``
        Each threshold β gives the KL radius scale·β/n.
    branching : int, optional
        B: no pair has more successors. By default it is S.
    **options
        As for `Planner`. It learns the rewards unless `known_rewards` is True.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.MDPGapE(branching=2).name
    'mdp-gape-b2'
    """
    if branching is not None and not (isinstance(branching, int | np.integer) and branching >= 1):
        raise InputError(f"branching must be a whole number, at least 1, not {branching!r}.")
    B = branching and int(branching)
    correctness, cost = _guarantees(B)
    id, description = f"mdp-gape-b{B}" if B else "mdp-gape", "Plans the first action, at a gap-dependent cost"

    @published(id, description, correctness, [cost], "Successors not yet seen, from the authors' code")
    def build(of_rewards: Threshold = _PUBLISHED[0], of_moves: Threshold = _PUBLISHED[1], **options: Any) -> Algorithm:
        first, second = (partial(_at_branching, threshold, B) for threshold in (of_rewards, of_moves))
        function = partial(plan, reward_beta=first, transition_beta=second, branching=B or 0)
        return Planner(function, outputs=OUTPUTS, randomised=False, **{"known_rewards": False, "scale": 1.0, **options})

    settings = {"branching": B or "S", "recommends": "the first action"}
    return replace(build(reward_beta, transition_beta, **options), settings=settings)  # type: ignore[arg-type]


_PUBLISHED = reward_beta, transition_beta
BUILT_IN = (MDPGapE(),)
