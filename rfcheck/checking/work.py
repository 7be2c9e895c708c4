"""What runs cost, and what each part of a check may spend. Work is counted, never timed: see `SECOND`."""

import math
from dataclasses import dataclass, replace

from rfcheck.checking.request import SECOND, changed
from rfcheck.checking.trials import plays_in_lanes, trial
from rfcheck.claims.claim import Case, Detail
from rfcheck.engine import lanes
from rfcheck.engine.settings import episode_work

LEAST_RUNS = 51  # without a failure, they show δ = 0.1
EXACT_CONFIRMATION = 2 * SECOND  # a refutation goes to the exact engine if that costs no more


@dataclass(frozen=True)
class Budget:
    """Work for the runs of one model: what a finer engine may cost, and the most that is planned."""

    comfortable: float = 0.2 * SECOND
    most: float = 2 * SECOND
    most_in_python: float = 6 * SECOND
    runs_of_an_invariant: int = 8  # of a claim that must always hold; the panel's models add up to more
    traced: bool = False  # whether the first run records both sides along the way
    glances_at_sanity: bool = False  # whether a sanity check gets few runs even where it was asked for by name
    exact_confirmation: float = EXACT_CONFIRMATION  # of a bound that scales

    def times(self, effort: float, in_python: bool) -> "Budget":
        most = effort * (max(self.most, self.most_in_python) if in_python else self.most)
        return replace(self, comfortable=effort * self.comfortable, most=most, most_in_python=most)


OWN_MODEL_BUDGET = Budget(5 * SECOND, 100 * SECOND, runs_of_an_invariant=LEAST_RUNS)
# A refutation on the panel is then shrunk, and it is the shrunk one that is worth exact runs.
BUDGET_BEFORE_A_SEARCH = Budget(exact_confirmation=0.3 * SECOND)
QUICK_BUDGET = Budget(0.1 * SECOND, 1 * SECOND, 1 * SECOND, glances_at_sanity=True)  # for a test at every commit
CONFIRMATION = 30 * SECOND
CRITICAL_SCALE = 1 * SECOND  # for each claim


def affordable_episodes(case: Case, work: float, runs: int = 1) -> int:
    """How many episodes each of so many exact runs plays for this much work a run, judged by the first few."""
    exact = changed(case, engine="exact", eta=None, work_limit=None)
    short, longer = (trial([changed(exact, limit=n)], 0, Detail.PROBE) for n in (1, 17))
    per_episode = max((longer.work - short.work) / max(longer.episodes - short.episodes, 1), episode_work(case.mdp))
    speed_up = lanes.SPEED_UP if plays_in_lanes(exact, runs) else 1
    return round_down(max(speed_up * work / per_episode, 1))


def cost_ratio(eta: float, finer: float) -> float:
    """How much more a run costs at the finer η. Each batch multiplies some count by 1 + η."""
    return math.log1p(eta) / math.log1p(finer)


def at_eta(case: Case, eta: float) -> Case:
    """The batched case at another η, with a limit on its work that lets it go as far."""
    limit = case.settings.work_limit
    return changed(case, eta=eta, work_limit=limit and limit * max(cost_ratio(case.settings.eta or eta, eta), 1))


def round_down(episodes: float) -> int:
    """To one significant digit."""
    unit = 10 ** (len(str(int(episodes))) - 1)
    return max(int(episodes) // unit * unit, 1)
