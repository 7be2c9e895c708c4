"""BPI-UCRL (Kaufmann et al., 2021, "Adaptive reward-free exploration", section 5), undiscounted."""

import math
from functools import partial
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm, Formula, Guarantee, Guarantees, bonus_scale, inherited, variant_name
from rfcheck.algorithms.kl_ball import Confidence, back_up, blank_confidence
from rfcheck.algorithms.parts import BoundPart, Cell, Part, bind, evaluate, move_to, scaled
from rfcheck.algorithms.state import Data, Outputs
from rfcheck.jit import kernel
from rfcheck.native.structs import Struct

SOURCE = "Kaufmann et al. (2021)"


def beta(c: Any) -> float:
    """β(n) = log(2SAH/δ) + (S − 1)·log(e(1 + n/(S − 1)))."""
    return math.log(2 * c.S * c.A * c.H / c.delta) + (c.S - 1) * (1 + math.log1p(c.n / max(c.S - 1, 1)))


def stopping_time_bound(c: Any) -> float:
    """X·(ℓ + 2(S−1)·log(X·(ℓ + (S−1)(√e + √(e/(S−1))))) + S − 1), with X = 64(1 + √2)²H⁴SA/ε² and ℓ = log(2SAH/δ)."""
    size = 64 * (1 + math.sqrt(2)) ** 2 * c.H**4 * c.S * c.A / c.epsilon**2
    level, others = math.log(2 * c.S * c.A * c.H / c.delta), c.S - 1
    inner = level + others * math.sqrt(math.e) + math.sqrt(math.e * others)
    return size * (level + 2 * others * math.log(size * inner) + others)


def _has_to_explore(c: Any) -> bool:
    return c.S >= 2 and c.epsilon <= c.H  # far above H, the bound turns negative


CORRECTNESS = (
    Guarantee("q-bracket", source=f"{SOURCE}, Appendix D"),
    Guarantee("certificate", source=f"{SOURCE}, Appendix D"),
    Guarantee("pac", source=f"{SOURCE}, Theorem 11"),
)
STOPPING_TIME = Guarantee("stopping-time", stopping_time_bound, applies=_has_to_explore, source=f"{SOURCE}, Theorem 11")
_PUBLISHED = Part("beta", beta)


class State(Struct):
    cell: Cell
    beta: BoundPart
    confidence: Confidence


def BPIUCRL(
    beta: Formula | None = None, *, name: str | None = None, scale: float = 1.0, guarantees: Guarantees | None = None
) -> Algorithm:
    """Upper and lower values over the balls KL(p̂, q) ≤ scale·beta(c)/n. It plays greedily in the upper ones.

    It stops once they are within ε at the start, and recommends the policy that is greedy in the lower ones.
    """
    scale = bonus_scale(scale)
    is_published = beta is None and scale == 1
    return Algorithm(
        name=variant_name("bpi-ucrl", name, scale, beta),
        start=partial(_start, _PUBLISHED if beta is None else Part("beta", beta)),
        observe=_observe,
        replan=replan,
        outputs=frozenset({"upper", "lower", "q_upper", "q_lower", "recommendation", "gap_bound", "stop"}),
        guarantees=inherited(CORRECTNESS, [STOPPING_TIME], guarantees, is_published=is_published),
        count_based=True,
        scale=scale,
        description="Best-policy identification with KL balls" if is_published else "A variant of BPI-UCRL",
    )


def _start(beta: Part, data: Data) -> State:
    return State(**bind(data, beta=beta), confidence=blank_confidence(data, data.rewards, data.rewards))


@kernel
def _observe(own: State, data: Data, out: Outputs) -> None:
    for step in range(data.step_count):
        h, s, a = data.steps[step, 0], data.steps[step, 1], data.steps[step, 2]
        move_to(own.cell, h, s, a, data.visits[h, s, a])
        own.confidence.radii[h, s, a] = scaled(data.scale, evaluate(own.beta)) / data.visits[h, s, a]


@kernel
def replan(own: State, data: Data, out: Outputs) -> None:
    """Recompute the bracket, both policies and whether to stop."""
    back_up(own.confidence, data, out)
    out.gap_bound = out.upper[0, data.start] - out.lower[0, data.start]
    out.stop = out.gap_bound <= data.epsilon


BUILT_IN = (BPIUCRL(),)
