"""A user's lemma about a run's state, as a claim like any other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from rfcheck.algorithms import catalogue
from rfcheck.algorithms.algorithm import Algorithm, Guarantee
from rfcheck.algorithms.state import dense_counts
from rfcheck.arrays import Floats
from rfcheck.claims.claim import Case, Detail, Measurement, Monitor, Place, ratio
from rfcheck.claims.steps import StepClaim
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import InputError
from rfcheck.lemmas.scoring import Sides, called, compared

_EVERY_EPISODE_UNTIL = 16
_SPACING = 1.25
_WORK_PER_LOOK = 1e5


class RunState:
    """A run after `episodes` episodes, and the truth. It also has the algorithm's outputs and the fields of `c`."""

    def __init__(self, case: Case, simulation: Simulation) -> None:
        self._case, self._simulation = case, simulation
        self.mdp, self.episodes, self.stopped = case.mdp, simulation.data.episodes, simulation.stopped
        self.counts, self.policy = simulation.data.visits.copy(), simulation.out.policy.copy()

    @property
    def P(self) -> Floats:
        return self.mdp.transitions

    @cached_property
    def P_hat(self) -> Floats:
        """The empirical transitions, uniform at an unvisited pair."""
        visits = self.counts[..., None]
        return np.where(visits > 0, dense_counts(self._simulation.data) / np.maximum(visits, 1), 1 / self.mdp.S)

    @property
    def optimal(self) -> Floats:
        """V*, of shape (H + 1, S)."""
        return self._simulation.run.true_model.optimal.copy()

    def __getattr__(self, name: str) -> Any:
        outputs, c = self._case.algorithm.outputs, vars(self._case.settings.context(self._case.mdp))
        if name in outputs:
            return np.array(getattr(self._simulation.out, name))[()]
        if name in c:
            return c[name]
        offered = ["mdp", "P", "P_hat", "counts", "policy", "optimal", "episodes", "stopped", *sorted(outputs), *c]
        raise AttributeError(f"A run of {self._case.algorithm.name} has no {name}. It has {', '.join(offered)}.")


class _Monitor(Monitor):
    def __init__(self, sides: Callable[[RunState], Any], case: Case, detail: Detail, scale: float = 1.0) -> None:
        super().__init__(case, detail)
        self.sides, self.scale = sides, scale
        self.tightest: Sides | None = None
        self.tightest_at = self.last_look = -1
        episodes = list(range(_EVERY_EPISODE_UNTIL))
        while episodes[-1] < case.settings.last_episode:
            episodes.append(int(episodes[-1] * _SPACING))
        self.pauses = episodes

    @property
    def is_broken(self) -> bool:
        return self.tightest is not None and self.tightest.ratio > 1

    def pause(self, simulation: Simulation) -> None:
        episodes = simulation.data.episodes
        if episodes == self.last_look or self.is_broken:
            return
        self.last_look = episodes
        simulation.data.work += _WORK_PER_LOOK

        def situation() -> str:
            return f"after {episodes} episodes on {self.case.mdp.name}"

        answer = called(self.sides, [RunState(self.case, simulation)], situation)
        sides = compared(answer, self.sides, situation, scale=self.scale)
        if sides is not None and sides.right < np.inf and (self.tightest is None or sides.ratio > self.tightest.ratio):
            self.tightest, self.tightest_at = sides, episodes

    def conclude(self, simulation: Simulation) -> Measurement:
        self.pause(simulation)
        finding: Any = "violated" if self.is_broken else "undecided" if simulation.out_of_work else "satisfied"
        if self.tightest is None:
            return Measurement(finding=finding, informative=False)
        slack = ratio(1.0, self.tightest.ratio)
        return Measurement(
            finding=finding,
            closeness=max(self.tightest.ratio, 0.0),
            slack=(slack, slack) if self.tightest.ratio > 0 else None,
            measured=self.tightest.left,
            bound=self.tightest.right,
            place=Place(self.tightest_at) if self.is_broken else None,
        )


@dataclass(frozen=True, kw_only=True)
class RunLemma(StepClaim):
    """A claim made from a function of a `RunState`, with the algorithm that it is checked on by default."""

    algorithm: Algorithm | str | None = None

    def as_algorithm(self) -> Algorithm:
        """Its algorithm, with this lemma as its only guarantee."""
        if self.algorithm is None:
            raise InputError(
                f"{self.id} is about a run, but of no algorithm. Write @rfcheck.lemma(algorithm='ucbvi'), or pass it "
                "to an algorithm in guarantees=[...]."
            )
        return replace(catalogue.resolve(self.algorithm), guarantees=(Guarantee(self),))


def run_lemma(function: Callable[[RunState], Any], failure: Any, algorithm: Any, **text: Any) -> RunLemma:
    """`failure` is a number or a function of `c`; 0 means that the lemma always holds."""
    return RunLemma(
        **text,
        sides=("the left side", "the right side"),
        kind="always" if failure == 0 else "probability",
        monitor=partial(_Monitor, function),
        time_uniform=True,
        terms=Guarantee(text["id"], failure=failure),
        algorithm=algorithm,
    )
