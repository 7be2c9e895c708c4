"""The lower bounds of Domingues et al. (2021), "Episodic reinforcement learning in finite MDPs: minimax lower bounds
revisited", each judged on the source's own instance or on its family's average.

A case's model is the member with no special triple, which fixes the sizes. Any algorithm can be asked for these claims.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.context import Formula
from rfcheck.claims.case import Case
from rfcheck.claims.claim import quotient
from rfcheck.claims.costs import cost_measurement, excess_of
from rfcheck.claims.monitor import AtTheEnd, Detail, Measurement, Place
from rfcheck.claims.regret import RegretMonitor, mistakes_figure
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import InputError
from rfcheck.judge.quantifiers import InExpectation
from rfcheck.mdp.families.hard import domingues, domingues_members
from rfcheck.mdp.model import MDP

SOURCE = "Domingues et al. (2021)"
LARGEST_DELTA = 1 / 16
_LARGEST_EDGE = 1 / 4
_SIZES = ((6, 2, 6), (6, 2, 9), (7, 3, 6))


class HardFamily(NamedTuple):
    """The hard family at the source's H̄ = H/3."""

    members: int  # M
    paying_stages: int  # H′ = H − H̄ − d


def family_of(c: Any) -> HardFamily:
    members, wait = domingues_members(c.S, c.A, c.H), c.H // 3
    return HardFamily(members, c.H - wait - round(math.log(members / wait, c.A)))


def stopping_time_lower_bound(c: Any) -> float:
    """H³SA·log(1/δ)/(3456ε²): Theorem 7."""
    return c.H**3 * c.S * c.A * math.log(1 / c.delta) / (3456 * c.epsilon**2)


def sharp_stopping_time_lower_bound(c: Any) -> float:
    """M·H′²·log(1/δ)/(32ε²), before M and H′ are rounded down."""
    M, paying = family_of(c)
    return M * paying**2 * math.log(1 / c.delta) / (32 * c.epsilon**2)


def stopping_time_cut(c: Any) -> float:
    """T = (M − 1)·H′²·log(1/δ)/(4ε²).

    No sample can show that the mean of an unbounded τ is small. Both bounds also hold for min(τ, T), which can be
    tested: cutting there costs the source's argument a factor 5/4, and M ≥ 8 and δ ≤ 1/16 leave that much room.
    """
    M, paying = family_of(c)
    return (M - 1) * paying**2 * math.log(1 / c.delta) / (4 * c.epsilon**2)


def regret_lower_bound(c: Any) -> float:
    """√(H³SAK)/(48√6): Theorem 9."""
    return math.sqrt(c.H**3 * c.S * c.A * c.K) / (48 * math.sqrt(6))


def sharp_regret_lower_bound(c: Any) -> float:
    """K·H′·x·(1 − 1/M − √2·x·√(K/M)), at the source's x."""
    (M, paying), x = family_of(c), regret_edge(c)
    return c.K * paying * x * (1 - 1 / M - x * math.sqrt(2 * c.K / M))


def regret_edge(c: Any) -> float:
    """x = (1 − 1/M)·√(M/K)/(2√2), which is at most 1/4 once K ≥ HSA."""
    M = family_of(c).members
    return min((1 - 1 / M) * math.sqrt(M / (8 * c.K)), _LARGEST_EDGE)


def mistakes_lower_bound(c: Any, epsilon: float) -> float:
    """H³SA·log(1/δ)/(6912ε²) − 1: Corollary 8."""
    return c.H**3 * c.S * c.A * math.log(1 / c.delta) / (6912 * epsilon**2) - 1


def _is_plain_member(c: Any) -> bool:
    """Whether the model is the family's member with no special triple, at sizes that the theorems cover."""
    try:
        plain = _member(c.S, c.A, c.H, 0.0, 0)
    except InputError:
        return False
    tables = [(m.lists.offsets, m.lists.states, m.lists.probabilities, m.rewards, m.start) for m in (plain, c.mdp)]
    is_same = all(np.array_equal(ours, theirs) for ours, theirs in zip(*tables, strict=True))
    return is_same and c.H % 3 == 0 and 3 * family_of(c).paying_stages >= c.H


def _stopping_hypotheses(c: Any) -> bool:
    return _is_plain_member(c) and c.epsilon <= c.H / 24


def _budget_hypotheses(c: Any) -> bool:
    return hasattr(c, "K") and c.K >= c.H * c.S * c.A and _is_plain_member(c)


def _small_delta(c: Any) -> float:
    return min(c.delta, LARGEST_DELTA)


_member = lru_cache(maxsize=64)(domingues)


@cache
def _plain_members() -> tuple[MDP, ...]:
    return tuple(domingues(*sizes, x=0.0, member=0) for sizes in _SIZES)


def _models(algorithm: Algorithm) -> Sequence[MDP]:
    return _plain_members()[: None if algorithm.batchable else 1]


def _random_member(edge: Callable[[Case], float]) -> Callable[[Case, int], MDP]:
    def draw(case: Case, index: int) -> MDP:
        mdp = case.mdp
        member = np.random.default_rng([case.settings.seed, index]).integers(family_of(mdp).members)
        return _member(mdp.S, mdp.A, mdp.H, edge(case), 1 + int(member))

    return draw


def _regret_edge(case: Case) -> float:
    return case.formula("edge", regret_edge)


def _accuracy(case: Case) -> float:
    return min(case.settings.accuracy, case.mdp.H / 24)


def _mistakes_edge(case: Case) -> float:
    return 2 * _accuracy(case) / family_of(case.mdp).paying_stages


def _measure_stopping_time(case: Case, simulation: Simulation, detail: Detail) -> Measurement:
    played, cut = simulation.data.episodes, case.formula("cut", stopping_time_cut)
    is_final = simulation.stopped or played >= cut
    found = cost_measurement(case, min(played, cut), played, (0.0, cut), is_final=is_final)
    if not simulation.stopped:
        return replace(found, slack=None)
    return replace(found, slack=(played / case.bound,) * 2, metrics={"stopping time": float(played)})


class _AverageRegretMonitor(RegretMonitor):
    def largest_charge(self, simulation: Simulation, loss: float) -> float:
        """No policy loses more than H′·x, and so narrow a range takes far fewer runs than [0, K·V*] would."""
        if not self.regret.is_exact:
            return super().largest_charge(simulation, loss)
        return family_of(self.case.mdp).paying_stages * _regret_edge(self.case)


class _MistakesMonitor(RegretMonitor):
    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, min(detail, Detail.SLACK))
        self.regret.accuracy = _accuracy(case)

    def conclude(self, simulation: Simulation) -> Measurement:
        regret, played = self.regret, simulation.data.episodes
        least = mistakes_lower_bound(self.case.settings.context(self.case.mdp), regret.accuracy)
        exceeds = regret.mistakes > least
        # The source's argument needs a run twice as long as its bound.
        is_final = exceeds or (played >= 2 * (least + 1) and regret.is_exact)
        slack = quotient(regret.mistakes, least)
        return Measurement(
            finding="satisfied" if exceeds else "violated" if is_final else "undecided",
            non_vacuous=least >= 0,
            slack=(slack, slack) if is_final and least > 0 else None,
            measured=float(exceeds),
            bound=self.case.bound,
            place=Place(played),
            excess=excess_of(self.case, (exceeds, exceeds or not is_final), (0.0, 1.0), self.case.bound),
            is_final=is_final,
            metrics={mistakes_figure(regret.accuracy): regret.mistakes, "floor": least},
        )


def _lower_bound(
    id: str, statement: str, where: str, bound: Formula, applies: Any, delta: Any = None, **more: Any
) -> RunClaim:
    return RunClaim(
        id=id,
        statement=statement,
        source=f"{SOURCE}, {where}",
        quantifier=InExpectation(),
        bound=bound,
        delta=delta,
        applies=(applies,),
        at_least=True,
        length="cost",
        models=_models,
        **more,
    )


_PLAIN = "The model is domingues:member=0, with H a multiple of 3 and at least 3d."
_STOPPING: dict[str, Any] = {
    "hypotheses": f"{_PLAIN} The algorithm is (ε, δ)-PAC for a whole policy, ε ≤ H/24, and δ is lowered to 1/16.",
    "sides": ("τ, cut at (M − 1)·H′²·log(1/δ)/(4ε²)", "its lower bound"),
    "needs": frozenset({"stop"}),
    "monitor": partial(AtTheEnd, _measure_stopping_time),
    "applies": _stopping_hypotheses,
    "delta": _small_delta,
}
_REGRET: dict[str, Any] = {
    "hypotheses": f"{_PLAIN} The algorithm plays for a budget of K ≥ HSA episodes.",
    "sides": ("the regret", "its lower bound"),
    "monitor": _AverageRegretMonitor,
    "draw": _random_member(_regret_edge),
    "applies": _budget_hypotheses,
}
_ON_PLAIN = "On the hard family's member with no special triple, a PAC algorithm has E[τ] ≥ "
_ON_AVERAGE = "Averaged over the M members of the hard family, "
CLAIMS = (
    _lower_bound(
        "stopping-time-floor",
        f"{_ON_PLAIN}H³SA·log(1/δ)/(3456ε²).",
        "Theorem 7",
        stopping_time_lower_bound,
        **_STOPPING,
    ),
    _lower_bound(
        "stopping-time-floor-sharp",
        f"{_ON_PLAIN}M·H′²·log(1/δ)/(32ε²).",
        "equations 4 to 6",
        sharp_stopping_time_lower_bound,
        **_STOPPING,
    ),
    _lower_bound(
        "regret-floor",
        f"{_ON_AVERAGE}the expected regret is at least √(H³SAK)/(48√6).",
        "Theorem 9",
        regret_lower_bound,
        **_REGRET,
    ),
    _lower_bound(
        "regret-floor-sharp",
        f"{_ON_AVERAGE}the expected regret is at least (1 − 1/M)²·H′·√(MK)/(4√2).",
        "equations 8 and 11",
        sharp_regret_lower_bound,
        **_REGRET,
    ),
    _lower_bound(
        "mistakes-floor",
        f"{_ON_AVERAGE}with probability at least δ, more than H³SA·log(1/δ)/(6912ε²) − 1 episodes are not ε-optimal.",
        "Corollary 8",
        _small_delta,
        hypotheses=f"{_PLAIN} The algorithm plays for a budget. ε is lowered to H/24, and δ to 1/16.",
        sides=("the share of runs above the lower bound", "δ"),
        monitor=_MistakesMonitor,
        draw=_random_member(_mistakes_edge),
        applies=_budget_hypotheses,
        delta=_small_delta,
    ),
)
