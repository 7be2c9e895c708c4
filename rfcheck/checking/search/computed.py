"""Optimises a computed margin over a family's numbers, to propose the model that is cheapest to refute a claim on."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rfcheck.checking.grid import Grid, Point
from rfcheck.checking.maximising import Maximiser, Scored, best_first
from rfcheck.checking.request import Request
from rfcheck.checking.search.candidates import SMALLEST_DELTA
from rfcheck.checking.search.margin_families import MarginFamily, margin_families
from rfcheck.checking.search.margin_model import MarginModel, OutOfReach, Prediction
from rfcheck.checking.search.pilots import growing_sizes, is_worth_confirming, pilot_sample
from rfcheck.checking.work import START_WORK, start_work
from rfcheck.claims.run_claim import RunClaim
from rfcheck.errors import UserCodeError
from rfcheck.judge.budget import SECOND
from rfcheck.judge.sample import Sample, sample_until
from rfcheck.judge.statistics import bernoulli_kl

# Evidence, in nats, that a pilot sample and the fresh runs after it are planned to gather.
EVIDENCE = 42.0
LEAST_RUNS = 24
_FAILURES_PER_STEP = 4.0
_SUREST = 0.95  # no prediction is trusted beyond this failure rate
_WORK, _WORK_ON_REAL_SIZES = 1.0 * SECOND, 3.0 * SECOND
_DRAWS = 24
_PATIENCE, _PATIENCE_IF_NEAR = 20, 80
_MOST_STARTS, _CHEAP = 4, 0.5  # it starts again until it has found a failure with this score
_NEAR, _JUST_SHORT = -5.0, -1.5  # a margin above these is worth a part of the work of confirming
_FAR, _LEAST_SHARE = -12.0, 0.05  # below this margin the work falls in proportion, down to this share
_OUT_OF_REACH = -1e9
_LIKING_FOR_LARGE_DELTA = 0.15


def failure_rate(log_failures: float) -> float:
    return min(-math.expm1(-math.exp(min(log_failures, 5.0))), _SUREST)


def work_to_refute(prediction: Prediction) -> float:
    rate = failure_rate(prediction.log_failures)
    if rate <= prediction.allowed:
        return math.inf
    return max(EVIDENCE / bernoulli_kl(rate, prediction.allowed), LEAST_RUNS) * prediction.run_work


def margin(prediction: Prediction, allowance: float) -> float:
    """The log of the failures predicted, over those that this much work can tell from the failures allowed."""
    needed, allowed = EVIDENCE * prediction.run_work / allowance, min(prediction.allowed, 0.9)
    most = min(bernoulli_kl(_SUREST, allowed), EVIDENCE / LEAST_RUNS)
    if needed >= most:
        return min(prediction.log_failures, 1.0) - 1 - 3 * math.log(needed / most)
    rate = min(allowed + math.sqrt(2 * allowed * needed) + needed, _SUREST)
    for _ in range(4):  # Newton's steps, from above, to the rate whose divergence is what is needed
        rate -= (bernoulli_kl(rate, allowed) - needed) / math.log(rate * (1 - allowed) / (allowed * (1 - rate)))
    return prediction.log_failures - math.log(-math.log1p(-rate))


@dataclass
class MarginSearch:
    """The search on one family. It keeps its best point, so that it can go on after a small change."""

    family: MarginFamily
    request: Request
    claim: RunClaim
    allowance: float  # of work, for confirming
    work: float  # for one call of `best`
    random: np.random.Generator
    trust: float = 1.0  # the share of predicted failures that real runs have borne out
    spent: float = 0.0
    point: Point | None = None
    peak: float = -math.inf  # its score

    def _limit(self, score: float) -> float:
        """The work that a search may take, once it has come this close."""
        if score < _NEAR:
            return self.work * max(min(_FAR / score, 1), _LEAST_SHARE)
        return max(self.work, self.allowance / (3 if _JUST_SHORT < score < _CHEAP else 10))

    def predict(self, point: Point) -> Prediction:
        most_feed_work = (self.work if self.peak < _NEAR else max(self.work, self.allowance / 10)) / 50
        model = MarginModel(self.request, self.claim, self.allowance / LEAST_RUNS, most_feed_work)
        try:
            with np.errstate(all="ignore"):
                found = self.family.predict(model, point)
        except UserCodeError:  # a formula may fail at sizes that nobody meant, which is no counterexample
            raise OutOfReach from None
        finally:
            self.spent += model.spent + 3 * START_WORK * (model.spent > 0)
        return found._replace(log_failures=found.log_failures + math.log(self.trust))

    def score(self, point: Point) -> float:
        """The margin while that is negative. From there on, how much of the allowance is left over."""
        try:
            prediction = self.predict(point)
        except OutOfReach as reason:
            return _OUT_OF_REACH - math.log(reason.excess)
        if (work := work_to_refute(prediction)) > self.allowance:
            return min(margin(prediction, self.allowance), 0.0)
        return math.log(self.allowance / work) + _LIKING_FOR_LARGE_DELTA * math.log(
            prediction.allowed / SMALLEST_DELTA + 1
        )

    def best(self, afresh: bool = True) -> Prediction | None:
        """The prediction at the best point found, or None if every point was out of reach.

        A claim with much slack costs little. Near a failure the margin is jagged, and worth a longer hunt.
        """
        begun, self.peak = self.spent, -math.inf

        def is_over() -> bool:
            return self.spent > begun + self._limit(self.peak)

        draws = math.ceil(_DRAWS * max(self.request.effort, self.request.effort**0.5)) if afresh else 0
        tops = [self._climb([self.point] if self.point else [], draws, is_over)]
        while afresh and 2 * _JUST_SHORT < self.peak < _CHEAP and len(tops) < _MOST_STARTS and not is_over():
            tops.append(self._climb([], draws, is_over))
        self.point = best_first(tops)[0].point
        return None if self.peak <= _OUT_OF_REACH else self.predict(self.point)

    def _climb(self, starts: list[Point], draws: int, is_over: Callable[[], bool]) -> Scored:
        maximiser = Maximiser(Grid(self.family.ranges, halved=("delta", "visits")), self._ratio, self.random)
        points = [*starts, *maximiser.draws(draws)]
        maximiser.visit(points[0])
        maximiser.visit_all(points[1:], is_over)
        maximiser.climb_all(_PATIENCE, is_over)
        return maximiser.climb(maximiser.best[0], _PATIENCE_IF_NEAR if self.peak > _NEAR else 0, is_over)

    def _ratio(self, point: Point) -> float:
        """The score as a number that passes 1 where the claim can be refuted."""
        score = self.score(point)
        self.peak = max(self.peak, score)
        return 1 + score if score > 0 else 1 / (1 - score)

    def try_out(self, prediction: Prediction) -> Sample | None:
        """Real runs at a prediction that can be confirmed, until they bear it out or fall well short of it."""
        work = work_to_refute(prediction)
        if work > self.allowance or (case := prediction.candidate.case(self.request, self.claim)) is None:
            return None
        limited, label = case.but(work_limit=20 * prediction.run_work), f"Trying {prediction.candidate.label}"
        sample = pilot_sample(self.request, limited, prediction.run_work, label)
        rate, start = failure_rate(prediction.log_failures), start_work(self.request.algorithm)
        step = math.ceil(min(_FAILURES_PER_STEP / rate, work / prediction.run_work / 6))

        def is_settled(sample: Sample) -> bool:
            hopeful = (sample.failures + 2 + 1.5 * math.sqrt(sample.failures)) / sample.size
            falls_short = work_to_refute(prediction._replace(log_failures=math.log(hopeful))) > min(
                self.allowance, 10 * work
            )
            return is_worth_confirming(sample) or falls_short or sample.work + start * sample.size >= self.allowance / 3

        sample_until(sample, growing_sizes(sample, 0.5, max(step, 8)), is_settled)
        self.spent += sample.work + start * sample.size
        self.trust *= min((sample.failures + 2) / (sample.size * rate + 2), 0.8)
        return sample


def margin_searches(request: Request, claim: RunClaim) -> list[MarginSearch]:
    """One for each family. Its allowance is spent only where failure is predicted, so a correct algorithm keeps it."""
    allowance = request.budget.work.confirmation * (1 if request.algorithm.batchable else 2)
    found = list(margin_families(request, claim, allowance / LEAST_RUNS))
    work = request.effort * (_WORK if request.algorithm.takes_nominal_sizes else _WORK_ON_REAL_SIZES)
    share, randoms = work / math.sqrt(len(found) or 1), np.random.default_rng(request.fresh_seed()).spawn(len(found))
    return [MarginSearch(one, request, claim, allowance, share, rng) for one, rng in zip(found, randoms, strict=True)]
