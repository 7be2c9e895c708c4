"""Refutation by calculation: where to look, what the judge is handed, and the witness."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.arrays import Floats
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result
from rfcheck.checking.search.candidates import LONGEST, SMALLEST_DELTA
from rfcheck.checking.search.margin_model import UNREACHED
from rfcheck.checking.witness import CalculatedWitness, StoredSettings
from rfcheck.claims.run_claim import RunClaim
from rfcheck.errors import UserCodeError
from rfcheck.judge.decide import retest
from rfcheck.judge.experiment import Experiment, Trial
from rfcheck.judge.sample import Sample
from rfcheck.proving.calculation import Calculation
from rfcheck.proving.coin_model import FIRST_FORK
from rfcheck.proving.linear_forms import NotCovered
from rfcheck.proving.theorems import OUTPUTS, Size, weakest_obligation, why_not_covered

_SHARPEST_DELTA = 1e-100
_ODDS = (0.5, 0.2, 0.02, 1e-3, 0.8, 0.98)
_SMALL_COUNTS = (2, 3, 6, 8, 11, 23, 32, 45, 90, 128, 180)
_COARSE_CELLS, _FINE_CELLS, _FINALISTS = 48, 1024, 2
_JUST_TOO_LIKELY = (1.01, 2.0)  # times what is allowed: for a coin, and for forks, which may not get their draws
_SEEDED_HORIZON = 16  # up to this a proof is quick enough to be tried first
# (S, H, K). Bounds on values fail first among many forks, with long horizons; bounds on their error, on a short coin.
_SIZES_OF_VALUES = ((10**4, 12, LONGEST), (10**10, 32, LONGEST))
_SIZES_OF_ERRORS = ((2, 2, LONGEST), (3, 3, LONGEST), (3, 16, LONGEST))
_DEARER_SIZES_OF_VALUES = ((4, 64, 10**13), (1000, 64, 10**14))


class Coins(NamedTuple):
    """Where the coins are, the draws after which they are looked at, and their chance of heads."""

    stage: int
    draws: float
    heads: float


class CalculatedExperiment(Experiment):
    """Its chance of failing lies between `least` and `most`."""

    def __init__(self, claim: RunClaim, allowed_failure: float, least: float, most: float) -> None:
        self.quantifier, self.allowed_failure, self.least, self.most = claim.quantifier, allowed_failure, least, most

    def exact(self) -> Sample:
        trials = [Trial(finding="violated"), Trial(finding="undecided"), Trial(finding="satisfied")]
        return Sample(self, trials=trials, probabilities=np.diff([0, self.least, max(self.most, self.least), 1]))


def sizes_to_calculate(request: Request, claim: RunClaim, *, for_sharpest: bool = False) -> Iterator[Size]:
    """Those that the request leaves free, from the larger δ to the smaller."""
    least_delta = min(_SHARPEST_DELTA if for_sharpest else SMALLEST_DELTA, request.delta)
    deltas = [request.delta, least_delta] if request.searches_delta else [request.delta]
    sizes = [*_SIZES_OF_VALUES] if claim.id in OUTPUTS else [*_SIZES_OF_ERRORS]
    if for_sharpest and claim.id in OUTPUTS:
        sizes = sorted([*sizes, *_DEARER_SIZES_OF_VALUES])
    for delta in dict.fromkeys(deltas):
        if request.sizes is not None:
            yield Size(*request.sizes, request.episodes or LONGEST, delta, request.epsilon)
        else:
            yield from (Size(S, 1, H, request.episodes or K, delta, request.epsilon) for S, H, K in sizes)


def refute_by_calculation(algorithm: Algorithm, claim: RunClaim, size: Size) -> Result | None:
    """The judge's refutation on the coins that fail most often at this size, if it gives one."""
    if why_not_covered(algorithm, claim) is not None:
        return None
    try:
        calculation = calculation_at(algorithm, claim, size)
        coins = _likeliest_failure(calculation)
        found = None if coins is None else calculated_result(calculation, coins)
    except (NotCovered, UserCodeError):  # a formula may fail at sizes that nobody meant, which is no counterexample
        return None
    return found if found is not None and found.verdict == "refuted" else None


def calculation_at(algorithm: Algorithm, claim: RunClaim, size: Size) -> Calculation:
    return Calculation(
        algorithm, claim, size._replace(epsilon=(size.epsilon or UNREACHED) if algorithm.stops else None)
    )


def _likeliest_failure(calculation: Calculation) -> Coins | None:
    """A coarse scan of counts and odds, and then a fine look at the best. A failed proof says where else to look."""
    size, possible = calculation.size, calculation.stages()
    stages = [1] if 1 in possible else list(possible)  # many forks fail more often than one coin
    wanted, odds = [*_SMALL_COUNTS, *4.0 ** np.arange(math.log(size.episodes, 4) + 1)], list(_ODDS)
    if stages and size.H <= _SEEDED_HORIZON:
        if (weakest := weakest_obligation(calculation.formulas)) is None:
            return None
        if weakest.stage is not None and weakest.stage in possible and weakest.stage not in stages:
            stages.append(weakest.stage)
        wanted.append(weakest.visits or 1.0)
        odds.append(0.5 - math.sqrt(0.25 - np.clip(weakest.variance or 0.25, 1e-9, 0.25)))
    best: tuple[float, Coins | None] = 0.0, None
    for stage in stages:
        n, p = _candidates(calculation, stage, np.array(wanted), odds)
        if len(n) and (chances := calculation.failures(stage, n, p, _COARSE_CELLS).chance).any():
            best = max(best, _near(calculation, stage, n, p, chances), key=lambda pair: pair[0])
    return best[1]


def _candidates(calculation: Calculation, stage: int, wanted: Floats, odds: list[float]) -> tuple[Floats, Floats]:
    """Each count with each of the odds, and with those at which no heads, or no tails, is just too likely."""
    counts = np.unique(calculation.counts(stage, wanted))
    coins = calculation.size.S - FIRST_FORK if stage else 1
    of_each = min(_JUST_TOO_LIKELY[stage > 0] * calculation.formulas.allowed / coins, 0.5) ** (1 / counts)
    chances = [np.full(len(counts), heads) for heads in odds] + [
        np.clip(p, 1e-15, 1 - 1e-15) for p in (1 - of_each, of_each)
    ]
    return np.tile(counts, len(chances)), np.concatenate(chances)


def _near(calculation: Calculation, stage: int, n: Floats, p: Floats, chances: Floats) -> tuple[float, Coins]:
    finalists = np.argsort(-chances, kind="stable")[:_FINALISTS]
    around = [(calculation.counts(stage, n[i] * 2 ** np.linspace(-2, 2, 13)), p[i]) for i in finalists]
    n = np.concatenate([counts for counts, _ in around])
    p = np.concatenate([np.full(len(counts), heads) for counts, heads in around])
    chances = calculation.failures(stage, n, p, _FINE_CELLS).chance
    best = int(chances.argmax())
    return float(chances[best]), Coins(stage, float(n[best]), float(p[best]))


def calculated_result(calculation: Calculation, coins: Coins, at_most: float = 1.0) -> Result:
    """The judge's verdict on these coins. `at_most` is a proved bound on the chance of failing."""
    algorithm, claim, size, allowed = (
        calculation.algorithm,
        calculation.claim,
        calculation.size,
        calculation.formulas.allowed,
    )
    found = calculation.failures(coins.stage, np.array([coins.draws]), np.array([coins.heads]), _FINE_CELLS)
    chance, heads, measured, bound = (float(column[0]) for column in found)
    verdict = retest(CalculatedExperiment(claim, allowed, chance, at_most), seed=0, trials=0).verdict
    model, delta = calculation.model(*coins), calculation.formulas.problem["delta"]
    result = Result(
        algorithm=algorithm.name,
        claim=claim.id,
        mdp=model.name,
        verdict=verdict,
        found_by="search",
        source=claim.source,
        scope=f"by calculation, at {size._replace(delta=delta)}",
        sizes=(size.S, size.A, size.H),
        engine="calculated",
        delta=delta,
        epsilon=size.epsilon,
        episodes=size.episodes,
        failures=None,
        informative=True,
        allowed_failure=allowed,
        stage="calculation",
    )
    if verdict != "refuted":
        return result
    budget = None if algorithm.stops else size.episodes
    witness = CalculatedWitness(
        algorithm=algorithm.name,
        claim=claim.id,
        statement=claim.statement,
        sides=claim.sides,
        confirmed="That is calculated from its formulas in interval arithmetic, with no runs.",
        model=model,
        settings=StoredSettings(
            engine="exact",
            delta=delta,
            seed=0,
            episodes=budget,
            epsilon=size.epsilon,
            eta=None,
            limit=size.episodes,
            work_limit=None,
        ),
        reward_class=None if claim.rewards is None else claim.rewards.to_json_dict(),
        draws=int(coins.draws),
        heads=int(heads),
        probability=chance,
        allowed_failure=allowed,
        measured=measured,
        bound=bound,
    )
    return result.but(counterexample=witness, notes=(witness.confirmed,))
