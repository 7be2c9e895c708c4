"""Whole planners written with NumPy."""

from dataclasses import replace
from typing import Any

import numpy as np

from rfcheck.algorithms.planner import Planner
from rfcheck.algorithms.rf_joint import RF_JOINT
from rfcheck.arrays import Floats, Ints
from rfcheck.mutants.mutant import Mutant

Answer = tuple[Ints, Any]


def estimate(counts: Floats) -> tuple[Floats, Floats]:
    n = counts.sum(axis=3)
    return counts / np.maximum(n, 1)[..., None], n


def _hoeffding(n: Floats, c: Any) -> Floats:
    return np.where(n > 0, c.H * np.sqrt(np.log(c.S * c.A * c.H * c.K / c.delta) / np.maximum(n, 1)), np.inf)


def back_up(p: Floats, gains: Floats, caps: Any, last: float = 0.0, combine: Any = np.max) -> Answer:
    Q, V = np.empty_like(gains), np.full((len(p) + 1, p.shape[1]), last)
    caps = np.broadcast_to(caps, len(p))
    for h in reversed(range(len(p))):
        Q[h] = np.minimum(gains[h] + p[h] @ V[h + 1], caps[h])
        V[h] = combine(Q[h], axis=1)
    return Q.argmax(axis=2), V[:-1]


def numpy_ucbvi(counts: Floats, c: Any) -> Answer:
    p, n = estimate(counts)
    return back_up(p, c.rewards + _hoeffding(n, c), c.H)


def cap_from_reward_range(counts: Floats, c: Any) -> Answer:
    p, n = estimate(counts)
    return back_up(p, c.rewards + _hoeffding(n, c), (np.ptp(c.rewards) or 1.0) * np.arange(c.H, 0, -1))


def stages_pooled(counts: Floats, c: Any) -> Answer:
    return numpy_ucbvi(np.broadcast_to(counts.sum(axis=0), counts.shape), c)


def last_value_one(counts: Floats, c: Any) -> Answer:
    p, n = estimate(counts)
    return back_up(p, c.rewards + _hoeffding(n, c), c.H, last=1.0)


def reward_counted_twice(counts: Floats, c: Any) -> Answer:
    p, n = estimate(counts)
    return back_up(p, 2 * c.rewards + _hoeffding(n, c), c.H)


def no_bonus_when_unvisited(counts: Floats, c: Any) -> Answer:
    p, n = estimate(counts)
    return back_up(p, c.rewards + np.where(n > 0, _hoeffding(n, c), 0.0), c.H)


def termination_never_recorded(counts: Floats, c: Any) -> Answer:
    stays = np.einsum("hsas->s", counts)
    is_final = (stays > 0) & (stays == counts.sum(axis=(0, 2, 3))) & (c.rewards.max(axis=(0, 2)) == 0)
    return numpy_ucbvi(counts * ~is_final, c)


def counts_overwritten(counts: Floats, c: Any) -> Answer:
    n = counts.sum(axis=3)
    counts /= np.maximum(n, 1)[..., None]
    return back_up(counts, c.rewards + _hoeffding(n, c), c.H)


def plays_without_the_bonus(counts: Floats, c: Any) -> Answer:
    return back_up(estimate(counts)[0], c.rewards, c.H)[0], numpy_ucbvi(counts, c)[1]


def error_bound(counts: Floats, c: Any, threshold: Any, combine: Any = np.max) -> Answer:
    """The simulation lemma, with TV(p̂, p) taken to be at most √(threshold(n, c)/2n)."""
    p, n = estimate(counts)
    m, later = np.maximum(n, 1), np.arange(c.H - 1, -1, -1)
    distance = np.where(n > 0, np.sqrt(threshold(m, c) / (2 * m)), 1.0)
    policy, errors = back_up(p, later[:, None, None] * distance, later, combine=combine)
    return policy, errors[0, c.start]


def _weissman(n: Floats, c: Any) -> Floats:
    return c.S * np.log(2) + np.log(c.S * c.A * c.H * n * (n + 1) / c.delta)


def weissman_certificate(counts: Floats, c: Any) -> Answer:
    return error_bound(counts, c, _weissman)


def radius_free_of_states(counts: Floats, c: Any) -> Answer:
    return error_bound(counts, c, lambda n, c: np.log(c.S * c.A * c.H / c.delta))


def best_known_action_certified(counts: Floats, c: Any) -> Answer:
    policy, bound = error_bound(counts, c, _weissman, combine=np.min)
    return np.zeros_like(policy), bound


def _mutant(function: Any, reason: str, breaks: tuple[str, ...] = (), keeps: tuple[str, ...] = ()) -> Mutant:
    reward_free = "value-error" in (*breaks, *keeps)
    planner = Planner(function, reward_free=reward_free, name=function.__name__.replace("_", "-"))
    return Mutant(planner, "planner", reason, breaks, keeps)


_OPTIMISM, _SHRINK, _BOTH = ("optimism",), ("values-shrink",), ("value-error", "pac")
MUTANTS = (
    _mutant(cap_from_reward_range, "With rewards 0.9 and 1 and H = 3, the cap is 0.3 and V* is 3.", _OPTIMISM),
    _mutant(stages_pooled, "Where two stages have opposite kernels, p̂ tends to their average.", _OPTIMISM),
    _mutant(last_value_one, "Every value is too high by 1 for ever.", _SHRINK, _OPTIMISM),
    _mutant(reward_counted_twice, "V̂ tends to twice V*, or to the cap.", _SHRINK, _OPTIMISM),
    _mutant(no_bonus_when_unvisited, "Before any data, V̂ is the next reward alone.", _OPTIMISM),
    _mutant(
        termination_never_recorded,
        "An action that ends the episode is never counted, so it keeps its full bonus and is played for ever.",
        ("values-shrink", "policy-improves"),
    ),
    _mutant(counts_overwritten, "It divides the caller's counts in place.", ("inputs-unchanged",), _OPTIMISM),
    _mutant(
        plays_without_the_bonus,
        "Its values are optimistic, but it plays greedily on p̂, so an action that it never tries keeps V̂ at the cap.",
        _SHRINK,
        _OPTIMISM,
    ),
    _mutant(
        radius_free_of_states,
        "For uniform p the L1 error is about √(2S/πn), which no radius with only log S in it covers (Qian et al.).",
        ("value-error",),
    ),
    _mutant(
        best_known_action_certified,
        "It takes the least error over actions and plays only the first, so the others are never seen.",
        _BOTH,
    ),
    _mutant(numpy_ucbvi, "It is the lecture's algorithm.", keeps=_OPTIMISM),
    _mutant(
        weissman_certificate,
        "Weissman's inequality at level δ/(SAH·n(n + 1)) bounds each TV distance, and the simulation lemma sums them.",
        keeps=_BOTH,
    ),
    Mutant(
        replace(RF_JOINT, name="joint-bound-cut", scale=0.3),
        "planner",
        "On an even coin the joint bound is about 4.5 standard deviations, and a third of that is crossed often.",
        breaks=("value-error",),
        rescaled=True,
    ),
)
