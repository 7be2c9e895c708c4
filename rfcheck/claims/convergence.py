"""Checks from the other side: values, bounds and policies get better with data.

Optimism and error bounds cannot see a fault that only pushes them up. These claims can. They compare the end of a
very long run with the time when it was a hundredth as long.
"""

from collections.abc import Sequence
from functools import cache

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.claims import regret
from rfcheck.claims.claim import Case, Claim, Detail, Measurement, Monitor, Place
from rfcheck.claims.policy_loss import completed
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve
from rfcheck.planning.api import evaluate

LONG_RUN = 10**15
_EARLIER = 100
_REQUIRED_FALL = 0.9
_SOURCE = "rfcheck's own check"


class _Shrinks(Monitor):
    small: float  # below this the quantity needs to fall no further

    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.pauses = (0, case.settings.last_episode // _EARLIER)
        self.seen: list[float] = []

    def quantity(self, simulation: Simulation) -> float:
        raise NotImplementedError

    def pause(self, simulation: Simulation) -> None:
        self.seen.append(self.quantity(simulation))

    def has_begun(self) -> bool:
        """Whether the quantity was already on its way at the earlier time, so that a short run can tell."""
        return self.seen[1] < _REQUIRED_FALL * self.seen[0]

    def conclude(self, simulation: Simulation) -> Measurement:
        last, episodes = self.quantity(simulation), simulation.data.episodes
        if simulation.stopped or last <= self.small:
            return Measurement(finding="satisfied", measured=last)
        if simulation.out_of_work or len(self.seen) < 2:
            return Measurement(finding="undecided", informative=False)
        allowed = max(_REQUIRED_FALL * self.seen[1], self.small)
        if last < allowed:
            return Measurement(finding="satisfied", measured=last, bound=allowed)
        if episodes < LONG_RUN and not self.has_begun():
            return Measurement(finding="undecided", informative=False)
        return Measurement(finding="violated", closeness=1.0, measured=last, bound=allowed, place=Place(episodes))


class _ValuesShrink(_Shrinks):
    small = 1e-3

    def quantity(self, simulation: Simulation) -> float:
        return float(simulation.out.upper[0, simulation.data.start]) - regret.optimal_value(simulation)


class _BoundShrinks(_Shrinks):
    small = 1e-3

    def quantity(self, simulation: Simulation) -> float:
        return simulation.out.error_bound


class _PolicyImproves(_Shrinks):
    small = 0.02

    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.notes = regret.blank_notes(case)
        self.step = regret.monitor, self.notes

    def quantity(self, simulation: Simulation) -> float:
        if "recommendation" in self.case.algorithm.outputs:
            policy = completed(simulation.out.recommendation, self.case.mdp)
            return regret.optimal_value(simulation) - evaluate(self.case.mdp, policy).value
        return regret.regret_so_far(self.notes, simulation) / max(simulation.data.episodes, 1)

    def has_begun(self) -> bool:
        return False  # a large bonus keeps a correct algorithm playing badly for as long as it lasts


@cache
def _tiny_models(stationary: bool) -> tuple[MDP, ...]:
    # State 1 pays nothing and cannot be left. The last action is the best, so a tie-break cannot find it.
    moves = [[[0.0, 1.0], [0.9, 0.1]], [[0.0, 1.0], [0.0, 1.0]]]
    trap = MDP([moves] * 3, [[0.0, 0.3], [0.0, 0.0]], name="trap")
    steady = MDP([[[[0.5, 0.5]], [[0.5, 0.5]]]] * 2, [[[0.1], [0.2]]] * 2, name="coin")
    specs = ("random:S=2,A=2,H=2,seed=1", "random:S=3,A=2,H=3,seed=1")
    return (steady, trap, *(resolve(spec + ",stationary=true" * stationary) for spec in specs))


def _models(algorithm: Algorithm) -> Sequence[MDP]:
    models = _tiny_models(algorithm.stationary_only)
    return models if algorithm.batchable else models[:2]


def _learns_a_policy(algorithm: Algorithm) -> bool:
    has_policy = not algorithm.stops or "recommendation" in algorithm.outputs
    return algorithm.rewards != "hidden" and has_policy and bool(algorithm.outputs & {"upper", "recommendation"})


def _statement(quantity: str, small: float) -> str:
    return (
        f"With probability at least 1 − δ, after 1e15 episodes on a tiny model, {quantity} is at most {small:g} or "
        "has fallen by a tenth since the run was a hundredth as long."
    )


_EARLIER_SIDE = "nine tenths of its value when the run was a hundredth as long"
CLAIMS = (
    Claim(
        id="values-shrink",
        statement=_statement("V̂ − V* at the start", _ValuesShrink.small),
        source=_SOURCE,
        hypotheses="The algorithm gives upper values.",
        sides=("V̂ − V* at the start", _EARLIER_SIDE),
        monitor=_ValuesShrink,
        length="endless",
        models=_models,
        expected_of=lambda algorithm: "upper" in algorithm.outputs,
    ),
    Claim(
        id="bound-shrinks",
        statement=_statement("the error bound", _BoundShrinks.small),
        source=_SOURCE,
        hypotheses="The algorithm gives an error bound.",
        sides=("the error bound", _EARLIER_SIDE),
        monitor=_BoundShrinks,
        length="endless",
        models=_models,
        expected_of=lambda algorithm: "error_bound" in algorithm.outputs,
    ),
    Claim(
        id="policy-improves",
        statement=_statement(
            "the loss of the recommended policy, or else the regret per episode,", _PolicyImproves.small
        ),
        source=_SOURCE,
        hypotheses="The algorithm sees rewards, and either recommends a policy or plays optimistically for a budget.",
        sides=("the loss per episode", _EARLIER_SIDE),
        monitor=_PolicyImproves,
        length="endless",
        models=_models,
        expected_of=_learns_a_policy,
    ),
)
