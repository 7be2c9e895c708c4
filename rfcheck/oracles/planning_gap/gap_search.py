"""The lower bound of the planning gap: a search over the estimate's optimal values V̂, which fix the worst reward.

Write b(a) = p̂(s, a)·V̂_{h+1}. Given V̂, the worst reward is min(1, V̂_h(s) − b(a)): it ties as many actions as it can.
The planner is handed the truly worst of the tied actions, and the rival plays the truly best action.
"""

from typing import NamedTuple

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.jit import allocating_kernel
from rfcheck.oracles.inner import inner_kernel, plain_bool, plain_int
from rfcheck.oracles.pair import Pair, sweep_cost
from rfcheck.oracles.restarts import shake

# The planes of Climb.actions, Climb.values and Climb.weights.
PLANNED, RIVAL, ANCHOR = 0, 1, 2
V_HAT, PAID = 2, 3
SLOPE = 2


class Climb(NamedTuple):
    """One candidate. A level a < A sets V̂_h(s) = max(1 + b(a), max b), and a level of A or more sets it to max b."""

    levels: Ints  # (H, S)
    actions: Ints  # (3, H, S): the planner's, the rival's, and the action whose b fixes V̂
    values: Floats  # (4, H + 1, S): the planner's true value − V̂, the rival's, V̂, and the planned action's reward
    weights: Floats  # (3, H + 1, S): the planner's true occupancy, the rival's, and the gap's slope in V̂
    terms: Floats  # (3, A), for one state: the planner's true Q − V̂ on a tie, the rival's, and b


@inner_kernel
def _sweep_back(pair: Pair, climb: Climb, adapts: bool) -> float:
    """The gap at the candidate's levels. If it `adapts`, each level first moves to the best for the last weights."""
    H, S, _ = pair.choices.shape
    total = gap = 0.0
    for h in range(H - 1, -1, -1):
        next_total, total = total, 0.0
        for s in range(S):
            if pair.counts[h, s]:
                _set_level(climb, h, s, _fill_terms(pair, climb, h, s, next_total), adapts)
                total += climb.values[V_HAT, h, s]
    for s in range(S):
        gap += pair.start[s] * (climb.values[RIVAL, 0, s] - climb.values[PLANNED, 0, s])
    return gap


@inner_kernel
def _fill_terms(pair: Pair, climb: Climb, h: int, s: int, next_total: float) -> int:
    """Fill one state's terms, given the sum of V̂_{h+1}. Returns the action with the largest b."""
    _, S, A = pair.choices.shape
    values, terms, top = climb.values, climb.terms, 0
    for a in range(A):
        row = (h * S + s) * A + a
        b = pair.uniform[row] * next_total
        drift, planned, rival = -b, 0.0, 0.0
        for i in range(pair.offsets[row], pair.offsets[row + 1]):
            t = pair.states[i]
            b += pair.p_hat[i] * values[V_HAT, h + 1, t]
            drift += (pair.p[i] - pair.p_hat[i]) * values[V_HAT, h + 1, t]
            planned += pair.p[i] * values[PLANNED, h + 1, t]
            rival += pair.p[i] * values[RIVAL, h + 1, t]
        terms[PLANNED, a], terms[RIVAL, a], terms[V_HAT, a] = drift + planned, drift + rival, b
        top = a if b > terms[V_HAT, top] else top
    return top


@inner_kernel
def _set_level(climb: Climb, h: int, s: int, top: int, adapts: bool) -> None:
    """Set one state's values and actions, at its present level or, if it `adapts`, at the most promising."""
    levels, actions, values, weights, terms = climb
    A, best = terms.shape[1], -np.inf
    # At stage 0 nothing is gained by a higher V̂, and ties are lost.
    highest = A if adapts or h == 0 else min(levels[h, s], A)
    for level in range(highest, -1 if adapts and h > 0 else highest - 1, -1):
        is_raised = level < A and 1 + terms[V_HAT, level] > terms[V_HAT, top]
        value = 1 + terms[V_HAT, level] if is_raised else terms[V_HAT, top]
        low, high, planned, rival = np.inf, -np.inf, 0, 0
        for a in range(A):
            shortfall = max(value - (1 + terms[V_HAT, a]), 0.0)
            if shortfall == 0 and terms[PLANNED, a] < low:
                low, planned = terms[PLANNED, a], a
            if terms[RIVAL, a] - shortfall > high:
                high, rival = terms[RIVAL, a] - shortfall, a
        score = weights[SLOPE, h, s] * value + weights[RIVAL, h, s] * high - weights[PLANNED, h, s] * low
        if score > best:
            best, levels[h, s] = score, level
            values[PLANNED, h, s], values[RIVAL, h, s] = low, high
            values[V_HAT, h, s], values[PAID, h, s] = value, value - terms[V_HAT, planned]
            actions[PLANNED, h, s], actions[RIVAL, h, s] = planned, rival
            actions[ANCHOR, h, s] = level if is_raised else top


@inner_kernel
def _sweep_forward(pair: Pair, climb: Climb) -> None:
    """Both policies' occupancies, and the gap's slope in each V̂_h(s) when earlier values follow their anchors."""
    H, S, A = pair.choices.shape
    weights = climb.weights
    for s in range(S):
        weights[PLANNED, 0, s] = weights[RIVAL, 0, s] = pair.start[s]
    for h in range(H - 1):
        spread = 0.0
        for s in range(S):
            weights[PLANNED, h + 1, s] = weights[RIVAL, h + 1, s] = weights[SLOPE, h + 1, s] = 0.0
        for s in range(S):
            for role in range(3 if pair.counts[h, s] else 0):
                row, mass = (h * S + s) * A + climb.actions[role, h, s], weights[role, h, s]
                on_p = -mass if role == PLANNED else mass if role == RIVAL else 0.0
                on_p_hat = -mass if role == RIVAL else mass
                spread += on_p_hat * pair.uniform[row]
                for i in range(pair.offsets[row], pair.offsets[row + 1]):
                    weights[role, h + 1, pair.states[i]] += abs(on_p) * pair.p[i]
                    weights[SLOPE, h + 1, pair.states[i]] += on_p * pair.p[i] + on_p_hat * pair.p_hat[i]
        for s in range(S):
            weights[SLOPE, h + 1, s] += spread


def new_climb(H: int, S: int, A: int) -> Climb:
    """A candidate with V̂ = 0."""
    values, weights = np.zeros((4, H + 1, S)), np.zeros((3, H + 1, S))
    return Climb(np.full((H, S), A), np.zeros((3, H, S), np.int64), values, weights, np.zeros((3, A)))


@allocating_kernel
def search_planning_gap(pair: Pair, climb: Climb, enough: float, work: int, seed: int) -> float:
    """The largest gap found from `climb` and from restarts, which it leaves in `climb`. Stops above `enough`."""
    H, S, A = pair.choices.shape
    kept, best, attempt = np.empty((H, S), np.int64), -np.inf, plain_int(0)
    shake(climb.levels, kept, A, attempt, seed)
    while best <= enough and (work > 0 or attempt < 2):
        seed = shake(kept, climb.levels, 2 * A, attempt, seed)
        attempt += 1
        previous, gap = -np.inf, _sweep_back(pair, climb, plain_bool(False))
        while gap > previous:
            if gap > best:
                best = gap
                shake(climb.levels, kept, A, plain_int(0), seed)
            _sweep_forward(pair, climb)
            previous, gap = gap, _sweep_back(pair, climb, plain_bool(True))
            work -= 4 * sweep_cost(pair)
    shake(kept, climb.levels, A, plain_int(0), seed)
    return _sweep_back(pair, climb, plain_bool(False))
