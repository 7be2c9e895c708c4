"""The records that the report shows of the audit."""

import math

from rfcheck.algorithms.catalogue import built_ins as algorithms
from rfcheck.checking.check import chosen_assertions, own_models, run_check, with_saved_witnesses
from rfcheck.checking.lemmas.check import check_lemmas
from rfcheck.checking.panel import PANEL, Budget
from rfcheck.checking.request import SECOND, Request
from rfcheck.checking.results import Outcome, Result
from rfcheck.checking.stored import Record
from rfcheck.lemmas.catalogue import built_ins as lemmas
from rfcheck.studies.audit import algebra
from rfcheck.studies.audit.error_waterfall import CHAINS, error_waterfall
from rfcheck.studies.audit.probabilities import Crossing, uniform_crossings
from rfcheck.studies.audit.regret_waterfall import regret_waterfall
from rfcheck.studies.audit.symbolic import Fact
from rfcheck.studies.audit.waterfall import Waterfall

# The steps about runs, by the algorithm whose proof they belong to. No algorithm declares them, which keeps a plain
# check short.
RUN_STEPS = {
    "ucbvi": ("l1-event", "optimal-value-event", "episode-regret", "visit-sum", "regret", "regret-as-proved"),
    "rf-express": (
        "kl-event",
        "count-event",
        "before-stop",
        "before-stop-as-printed",
        "pseudo-count-sum",
        "bonus-sum",
        "stopping-time",
        "stopping-time-as-proved",
    ),
    "rf-pinsker": ("pinsker-kl-event",),
}
MODELS = (PANEL[0], PANEL[1], PANEL[4])
SEARCH_SHARE = 0.3  # of the cases that a lemma gets when it is checked alone
_RUN_BUDGET = Budget(comfortable=0.03 * SECOND, most=SECOND)
BASE, VARIED = 3, (2, 3, 5, 8)  # a waterfall's S and H: one stays at the first while the other takes the second
_ERROR_RUNS, _REGRET_EPISODES = 8, 200_000


class Steps(Record):
    """Each step of the proofs, checked alone."""

    lemmas: tuple[Result, ...]
    runs: tuple[Result, ...]
    algebra: tuple[Fact, ...]
    crossings: tuple[Crossing, ...]


class Waterfalls(Record):
    """By algorithm, on random models of each size."""

    waterfalls: dict[str, tuple[Waterfall, ...]]


def check_run_steps(algorithm: str, *, delta: float = 0.1, seed: int = 0, effort: float = 1.0) -> Outcome:
    """One proof's steps about runs, on a few small models, sharing their runs."""
    request, models = Request(algorithms()[algorithm], delta, seed=seed, effort=effort), own_models(MODELS)
    chosen = chosen_assertions(request.algorithm, RUN_STEPS[algorithm], models)
    return with_saved_witnesses(run_check(request, chosen, models, search=False, budget=_RUN_BUDGET), None, algorithm)


def steps(*, delta: float = 0.1, seed: int = 0, effort: float = 1.0) -> Steps:
    searched = []
    for id, lemma in lemmas().items():
        share = 1.0 if lemma.corrected_by else SEARCH_SHARE  # a search ends at its first counterexample
        outcome = check_lemmas([lemma], delta=delta, seed=seed, effort=share * effort)
        searched.append(with_saved_witnesses(outcome, None, id))
    played = [check_run_steps(algorithm, delta=delta, seed=seed, effort=effort) for algorithm in RUN_STEPS]
    return Steps(
        lemmas=tuple(result for outcome in searched for result in outcome.results),
        runs=tuple(result.but(sample=None) for outcome in played for result in outcome.results),
        algebra=tuple(algebra.facts()),
        crossings=tuple(uniform_crossings(effort)),
    )


def waterfalls(*, delta: float = 0.1, seed: int = 0, effort: float = 1.0) -> Waterfalls:
    sizes = sorted({*((S, BASE) for S in VARIED), *((BASE, H) for H in VARIED)})
    specs = [f"random:S={S},A=2,H={H},seed=0" for S, H in sizes]
    runs, episodes = math.ceil(_ERROR_RUNS * effort), max(int(_REGRET_EPISODES * effort), 1000)
    found = {
        name: [error_waterfall(name, spec, delta=delta, runs=runs, seed=seed) for spec in specs] for name in CHAINS
    }
    found["ucbvi"] = [regret_waterfall(spec, episodes=episodes, seed=seed) for spec in specs]
    return Waterfalls(waterfalls={name: tuple(series) for name, series in found.items()})
