"""The value-error bound of an algorithm that discounts its rewards."""

import numpy as np

from rfcheck import tolerances
from rfcheck.algorithms.state import estimate
from rfcheck.arrays import Floats
from rfcheck.claims.claim import Case, Claim, Detail, Measurement, Monitor, Place, ratio
from rfcheck.claims.model_error import current_ceiling
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import to_dense
from rfcheck.oracles.value_error import worst_value_error

_ORACLE_EFFORT = 0.002
_WORK_PER_ORACLE_CALL = 2e6
_WORK_PER_LOOK = 3e4
_GROWTH = 8


def with_sink(transitions: Floats, discount: float) -> Floats:
    """Each step ends in a new last state with probability 1 − γ. Value errors there are the discounted ones here."""
    H, S, A, _ = transitions.shape
    table = np.zeros((H, S + 1, A, S + 1))
    table[:, :S, :, :S] = discount * transitions
    table[:, :S, :, S], table[:, S, :, S] = 1 - discount, 1.0
    return table


class _Monitor(Monitor):
    pauses = (0, *(_GROWTH**power for power in range(18)))

    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.discount = case.algorithm.settings.get("discount", 1.0)
        self.violation: Measurement | None = None
        self.undecided = False

    def pause(self, simulation: Simulation) -> None:
        self._look(simulation, measure=False)

    def _look(self, simulation: Simulation, *, measure: bool) -> tuple[float, float]:
        """A bracket on the error now. Unless asked to measure it, only as tight as the verdict needs."""
        mdp, data, bound = self.case.mdp, simulation.data, simulation.out.error_bound
        limit = bound + tolerances.VALUE
        data.work += _WORK_PER_LOOK
        ceiling = self._ceiling(simulation)
        if self.violation or (ceiling <= limit and not measure):
            return 0.0, ceiling
        data.work += _WORK_PER_ORACLE_CALL
        true, estimated = (with_sink(table, self.discount) for table in (mdp.transitions, to_dense(estimate(data))))
        threshold = None if measure else limit
        worst = worst_value_error(MDP(true, start=data.start), estimated, effort=_ORACLE_EFFORT, threshold=threshold)
        self.undecided |= min(worst.upper, ceiling) > limit
        if worst.lower > limit:
            place, closeness = Place(data.episodes, 0, data.start), ratio(worst.lower, bound)
            self.violation = Measurement(
                finding="violated", closeness=closeness, measured=worst.lower, bound=bound, place=place
            )
        return worst.lower, min(worst.upper, ceiling)

    def _ceiling(self, simulation: Simulation) -> float:
        """Stage h adds γ^h times its undiscounted error, which is 0 at the first stage and never above 1."""
        H, undiscounted = self.case.mdp.H, current_ceiling(simulation.run)
        return float(self.discount ** np.arange(1, H) @ np.clip(undiscounted - np.arange(H - 1), 0, 1))

    def conclude(self, simulation: Simulation) -> Measurement:
        bound = simulation.out.error_bound
        lower, upper = self._look(simulation, measure=self.detail >= Detail.SLACK)
        return self.violation or Measurement(
            finding="undecided" if self.undecided or simulation.out_of_work else "satisfied",
            informative=bound < sum(self.discount**h for h in range(self.case.mdp.H)),
            closeness=min(max(lower, upper / 2) / bound, 1.0) if bound > 0 else 0.0,
            slack=(ratio(bound, upper), bound / lower) if lower > tolerances.VALUE else None,
            bound=bound,
        )


CLAIMS = (
    Claim(
        id="discounted-error",
        statement=(
            "With probability at least 1 − δ, the discounted |V̂^π − V^π| at the start is at most the error bound, for "
            f"every policy and reward: at episode 0, each time the run has grown {_GROWTH}-fold, and at the stop."
        ),
        source="Kaufmann et al. (2021), Lemma 3",
        hypotheses="The algorithm's settings give its discount.",
        sides=("the discounted |V̂^π − V^π|", "the error bound"),
        needs=frozenset({"error_bound"}),
        monitor=_Monitor,
        scalable=True,
    ),
)
