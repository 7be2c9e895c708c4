"""BPI-UCRL, undiscounted: Kaufmann et al. (2021), section 5.

"Adaptive reward-free exploration", https://arxiv.org/abs/2006.06294
"""

import math
from functools import partial
from typing import Any, Unpack

import numpy as np

from rfcheck import Algorithm, Context, Formula, Guarantee, Options, Planner, kl_max, published

SOURCE = "Kaufmann et al. (2021)"


def beta(c: Context) -> float:
    """β(n) = log(2SAH/δ) + (S − 1)·log(e(1 + n/(S − 1)))."""
    return math.log(2 * c.S * c.A * c.H / c.delta) + (c.S - 1) * (1 + math.log1p(c.n / max(c.S - 1, 1)))


def stopping_time_bound(c: Context) -> float:
    """X·(ℓ + 2(S−1)·log(X·(ℓ + (S−1)(√e + √(e/(S−1))))) + S − 1), with X = 64(1 + √2)²H⁴SA/ε² and ℓ = log(2SAH/δ)."""
    size = 64 * (1 + math.sqrt(2)) ** 2 * c.H**4 * c.S * c.A / c.epsilon**2
    level, others = math.log(2 * c.S * c.A * c.H / c.delta), c.S - 1
    inner = level + others * math.sqrt(math.e) + math.sqrt(math.e * others)
    return size * (level + 2 * others * math.log(size * inner) + others)


def _has_to_explore(c: Context) -> bool:
    return c.S >= 2 and c.epsilon <= c.H  # far above H, the bound turns negative


CORRECTNESS = (
    Guarantee("q-bracket", source=f"{SOURCE}, Appendix D"),
    Guarantee("certificate", source=f"{SOURCE}, Appendix D"),
    Guarantee("pac", source=f"{SOURCE}, Theorem 11"),
)
STOPPING_TIME = Guarantee("stopping-time", stopping_time_bound, applies=_has_to_explore, source=f"{SOURCE}, Theorem 11")
OUTPUTS = ("upper", "lower", "q_upper", "q_lower", "recommendation", "gap_bound", "stop")


def back_up(
    counts: np.ndarray, rewards: np.ndarray, radii: np.ndarray, sign: float, branching: int, c: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The upper Q and V if sign is 1, and the lower if it is −1.

    A pair has at most `branching` successors, and one not yet seen may be worth anything. With 0, the ball is over
    the model's S states.
    """
    Q, V = rewards.copy(), np.zeros((c.H + 1, c.S))
    for h in range(c.H - 1, -1, -1):
        later = sign * V[h + 1]
        unseen = later.max()
        for s in range(c.S):
            for a in range(c.A if h < c.H - 1 else 0):
                if branching:
                    has_room = np.count_nonzero(counts[h, s, a]) < branching
                    unseen = max(sign, 0.0) * (c.H - 1 - h) if has_room else -math.inf
                Q[h, s, a] += sign * kl_max(counts[h, s, a], later, radii[h, s, a], unseen)
            V[h, s] = Q[h, s].max()
    return Q, V


def plan(counts: np.ndarray, c: Any, beta: Formula = beta, branching: int = 0) -> tuple[Any, ...]:
    n, radii = counts.sum(axis=3), np.full((c.H, c.S, c.A), math.inf)
    for h, s, a in np.ndindex(n.shape):
        if n[h, s, a] > 0:
            radii[h, s, a] = c.scale * c.evaluate(beta, n[h, s, a], h) / n[h, s, a] if c.scale else 0.0
    q_upper, upper = back_up(counts, c.rewards, radii, 1.0, branching, c)
    q_lower, lower = back_up(counts, c.rewards, radii, -1.0, branching, c)
    gap = upper[0, c.start] - lower[0, c.start]
    return q_upper.argmax(axis=2), upper, lower, q_upper, q_lower, q_lower.argmax(axis=2), gap, gap <= c.epsilon


@published("bpi-ucrl", "Best-policy identification with KL balls", CORRECTNESS, [STOPPING_TIME])
def BPIUCRL(beta: Formula = beta, **options: Unpack[Options]) -> Algorithm:
    """Upper and lower values over the balls KL(p̂, q) ≤ scale·beta/n. It plays greedily in the upper ones.

    It stops once they are within ε at the start, and recommends the policy that is greedy in the lower ones.

    Parameters
    ----------
    beta : function of ``c``
        The threshold β(n).
    """
    options.setdefault("scale", 1.0)
    return Planner(partial(plan, beta=beta), outputs=OUTPUTS, randomised=False, **options)


BUILT_IN = (BPIUCRL(),)
