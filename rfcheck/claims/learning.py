"""`learns`: a finite claim for an ordinary learner, which promises no optimism."""

import math
from collections.abc import Sequence

from rfcheck.algorithms.algorithm import LEARNS, Algorithm
from rfcheck.claims.case import Case
from rfcheck.claims.claim import quotient
from rfcheck.claims.monitor import Detail, Measurement, Monitor, Place
from rfcheck.claims.run_claim import RunClaim
from rfcheck.claims.sanity import late_means
from rfcheck.claims.sanity.tiny_models import SOURCE, in_setting, reward_unit
from rfcheck.claims.trivial import largest_values, worst_loss
from rfcheck.counting import count
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import InputError
from rfcheck.judge import thresholds
from rfcheck.mdp.model import MDP

EPISODES, DISTANCE = 4000, 0.25


def _layered(name: str, H: int, actions: list[list[tuple[float, dict[int, float]]]]) -> MDP:
    """From each state's actions, as (reward, next states). One more state, the last, ends the episode."""
    S, end = len(actions) + 1, [(0.0, {len(actions): 1.0})] * 2
    rows = [[[moves.get(t, 0.0) for t in range(S)] for _, moves in state] for state in (*actions, end)]
    return MDP([rows] * H, [[reward for reward, _ in state] for state in (*actions, end)], name=name)


# Each state is met at one stage, so a table without stages can learn them too. A wrong first action loses 0.45 or more.
_MODELS = (
    _layered("lure", 2, [[(0.0, {1: 1}), (0.9, {2: 1})], [(0.3, {3: 1})] * 2, [(0.0, {3: 1})] * 2]),
    _layered("detour", 2, [[(0.5, {1: 1}), (0.0, {2: 1})], [(0.0, {3: 1})] * 2, [(0.95, {3: 1}), (0.0, {3: 1})]]),
    _layered(
        "early exit",
        3,
        [[(0.3, {4: 1}), (0.0, {1: 1})], [(0.0, {2: 0.5, 3: 0.5})] * 2, [(1.0, {4: 1})] * 2, [(0.6, {4: 1})] * 2],
    ),
)


def _models(algorithm: Algorithm) -> Sequence[MDP]:
    return in_setting(algorithm, _MODELS)


class _LearningMonitor(Monitor):
    kernel = staticmethod(late_means.step)

    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        if case.algorithm.rewards == "hidden":
            raise InputError(f"{case.algorithm.name} sees no rewards, so it cannot claim to learn a policy for them.")
        self.pauses = (3 * case.settings.last_episode // 4,)

    def bind(self, simulation: Simulation) -> late_means.LateSums:
        self.sums = late_means.blank_sums(self.case.algorithm, self.case.mdp, self.pauses[0])
        self.early_visits = simulation.data.visits.copy()
        return self.sums

    def pause(self, simulation: Simulation) -> None:
        self.early_visits = simulation.data.visits.copy()

    def conclude(self, simulation: Simulation) -> Measurement:
        algorithm, mdp = self.case.algorithm, self.case.mdp
        means = late_means.means_of(self.sums, simulation, self.early_visits)
        if math.isnan(means.loss) or not (means.is_whole or means.stopped):
            return Measurement(finding="undecided", is_final=False)
        distances, trivial = {"loss of the policy": means.loss}, worst_loss(mdp)
        if "upper" in algorithm.outputs:
            distances["error of the value"], trivial = means.distance, float(largest_values(algorithm, mdp).max())
        distance, allowed = max(distances.values()), self.case.settings.accuracy * reward_unit(algorithm)
        slack, is_violated = quotient(allowed, distance), distance > allowed + thresholds.VALUE
        return Measurement(
            finding="violated" if is_violated else "satisfied",
            non_vacuous=is_violated or allowed < trivial,
            ratio=distance / allowed,
            slack=(slack, slack) if distance > thresholds.VALUE else None,
            measured=distance,
            bound=allowed,
            place=Place(simulation.data.episodes) if is_violated else None,
            metrics=distances,
        )


CLAIMS = (
    RunClaim(
        id=LEARNS,
        statement=(
            "With probability at least 1 − δ, on average over the last quarter of K episodes, the policy loses at "
            "most ε, and any value at the start is within ε of V*. "
            f"By default K = {count(EPISODES)} and ε = {DISTANCE}."
        ),
        source=SOURCE,
        hypotheses="The policy is the recommended one, or else the one played.",
        sides=("the larger of the policy's loss and the value's error", "ε"),
        also_reads=frozenset({"recommendation", "upper"}),
        monitor=_LearningMonitor,
        exact_only=True,
        models=_models,
        stated=(EPISODES, DISTANCE),
    ),
)
