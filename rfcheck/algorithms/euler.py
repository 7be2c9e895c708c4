"""EULER (Zanette and Brunskill, 2019), for known deterministic rewards, with the pairs (stage, state) as its states.

The paper was not available. The recursion and its constants are reconstructed from a third party's implementation.
"""

import math

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm, Guarantee, bonus_scale, variant_name
from rfcheck.algorithms.parts import scaled
from rfcheck.algorithms.state import Data, Outputs, empirical_mean, empirical_variance
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.native.structs import Floats1, Struct

SOURCE = "Zanette and Brunskill (2019), reconstructed"
_WORK_PER_CELL = 12.0


class State(Struct):
    squared_gaps: Floats1  # (V̄ − V̲)² at the next stage
    level: float  # C


def EULER(*, name: str | None = None, scale: float = 1.0) -> Algorithm:
    """Optimistic planning with a Bernstein bonus, and a correction that shrinks as upper and lower values meet."""
    scale = bonus_scale(scale)
    return Algorithm(
        name=variant_name("euler", name, scale),
        start=start,
        replan=replan,
        outputs=frozenset({"upper", "lower"}),
        guarantees=(Guarantee("optimism", source=SOURCE),),
        count_based=True,
        scale=scale,
        description="EULER, reconstructed",
        reconstructed="The recursion and its constants, from a third party's code",
    )


def start(data: Data) -> State:
    """C = log(4·SH·A·T/δ′), with T = KH and δ′ = δ/7."""
    level = math.log(28 * data.S * data.A * data.H**2 * data.K / data.delta)
    return State(squared_gaps=np.zeros(data.S), level=level)


@inlined_kernel
def bonus(C: float, H: int, n: float, variance: float, squared_gap: float) -> float:
    """b_r + φ + (4J + B_p)/n + B_v·√(p̂(V̄′ − V̲′)²/n), with B_v = √(2C), B_p = H·B_v and J = HC/3."""
    of_reward = 7 * C / (3 * max(n - 1, 1.0))
    phi = math.sqrt(2 * C * variance / n) + H * C / (3 * max(n - 1, 1.0))
    return of_reward + phi + (4 * H * C / 3 + H * math.sqrt(2 * C)) / n + math.sqrt(2 * C * squared_gap / n)


@kernel
def _side(own: State, data: Data, values: Floats1, h: int, s: int, a: int, sign: float) -> float:
    """r + p̂·V′ ± the bonus, at a visited cell."""
    mean = empirical_mean(data, h, s, a, values)
    variance = empirical_variance(data, h, s, a, values, mean)
    width = bonus(own.level, data.H, data.visits[h, s, a], variance, empirical_mean(data, h, s, a, own.squared_gaps))
    data.work += _WORK_PER_CELL + 3 * data.seen[h, s, a]
    return data.rewards[h, s, a] + mean + sign * scaled(data.scale, width)


@kernel
def replan(own: State, data: Data, out: Outputs) -> None:
    """Recompute the upper values, their greedy policy, and that policy's lower values."""
    for h in range(data.H - 1, -1, -1):
        for s in range(data.S):
            own.squared_gaps[s] = (out.upper[h + 1, s] - out.lower[h + 1, s]) ** 2
        for s in range(data.S):
            best, choice = -math.inf, 0
            for a in range(data.A):
                q = float(data.H - h)
                if data.visits[h, s, a] > 0:
                    q = min(q, _side(own, data, out.upper[h + 1], h, s, a, 1.0))
                if q > best:
                    best, choice = q, a
            out.upper[h, s], out.lower[h, s], out.policy[h, s] = best, 0.0, choice
            if data.visits[h, s, choice] > 0:
                out.lower[h, s] = max(0.0, _side(own, data, out.lower[h + 1], h, s, choice, -1.0))
