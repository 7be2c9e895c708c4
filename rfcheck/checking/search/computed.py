"""Optimises a computed margin over a family's numbers, to propose the model that is cheapest to refute a claim on."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rfcheck.arrays import Floats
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
_RANDOM_POINTS = 24
# Most faults show at moderate sizes, which are also the cheap ones, so random points lean that way.
_SKEWS = {"H": 2.0, "A": 5.0, "depth": 3.0, "visits": 2.0, "eta": 3.0}
_ROUNDS = ((3, 1), (2, 2))  # how many climbers go on, and for how many sweeps over the axes
_PATIENCE, _PACE = 3, 0.1  # so many sweeps must close this share of the margin
_JUMPS, _JUMPS_WITH_MEMORY = 80, 400
_JAGGED, _CHEAP = -2.0, 5.0  # the scores between which those random jumps are made
_JUST_SHORT = -1.0
_REMOTE = -1e4
_NEAR = -4.0  # a margin above this is worth a part of the work of confirming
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
class _Climber:
    """A compass search in the unit cube. The margin is often best at a face, which this reaches quickly."""

    x: Floats
    score: float
    steps: Floats

    def sweep(self, score: Callable[[Floats], float]) -> None:
        """Try both ways along each axis, and then repeat the whole move, which follows a ridge."""
        start = self.x
        for axis, step in enumerate(np.diag(self.steps)):
            if self.move(step, score):
                self.steps[axis] *= 1.5
            elif self.move(-step, score):
                self.steps[axis] *= -1
            else:  # once steps are small it tries a long one again, which can cross a plateau
                self.steps[axis] = self.steps[axis] / 2.5 if abs(self.steps[axis]) > 0.02 else 0.15
        self.move(self.x - start, score)

    def move(self, step: Floats, score: Callable[[Floats], float]) -> bool:
        x = np.clip(self.x + step, 0.0, 1.0)
        if (x == self.x).all() or not (found := score(x)) > self.score:
            return False
        self.x, self.score = x, found
        return True


def _ranked(climbers: list[_Climber]) -> list[_Climber]:
    return sorted(climbers, key=lambda climber: -climber.score)


@dataclass
class Optimiser:
    """The search on one family. It keeps its best points, so that it can go on after a small change."""

    family: MarginFamily
    request: Request
    claim: RunClaim
    allowance: float  # of work, for confirming
    work: float  # for one call of `best`
    random: np.random.Generator
    trust: float = 1.0  # the share of predicted failures that real runs have borne out
    spent: float = 0.0
    climbers: list[_Climber] = field(default_factory=list)

    def _limit(self, score: float) -> float:
        """The work that a search may take, once it has come this close."""
        return self.work if score < _NEAR else max(self.work, self.allowance / 10)

    def predict(self, x: Floats) -> Prediction:
        most_feed_work = self._limit(self.climbers[0].score if self.climbers else -math.inf) / 50
        model = MarginModel(self.request, self.claim, self.allowance / LEAST_RUNS, most_feed_work)
        try:
            with np.errstate(all="ignore"):
                found = self.family.predict(model, self.family.point(x))
        except UserCodeError:  # a formula may fail at sizes that nobody meant, which is no counterexample
            raise OutOfReach from None
        finally:
            self.spent += model.spent + 3 * START_WORK * (model.spent > 0)
        return found._replace(log_failures=found.log_failures + math.log(self.trust))

    def score(self, x: Floats) -> float:
        """The margin while that is negative. From there on, how much of the allowance is left over."""
        try:
            prediction = self.predict(x)
        except OutOfReach as reason:
            return _OUT_OF_REACH - math.log(reason.excess)
        if (work := work_to_refute(prediction)) > self.allowance:
            return min(margin(prediction, self.allowance), 0.0)
        return math.log(self.allowance / work) + _LIKING_FOR_LARGE_DELTA * math.log(
            prediction.allowed / SMALLEST_DELTA + 1
        )

    def best(self, afresh: bool = True) -> Prediction | None:
        """The prediction at the best point found, or None if every point was out of reach.

        The best few of some random points each climb for a while, and the better half go on. The last climbs for as
        long as its pace could bring it to a failure, so a claim with much slack costs little.
        """
        random, size = self.random, len(self.family.ranges)
        begun, climbers = self.spent, [_Climber(c.x, self.score(c.x), np.full(size, 0.06)) for c in self.climbers]
        if afresh:
            count = math.ceil(_RANDOM_POINTS * min(self.request.effort, 1) ** 0.5 * max(self.request.effort, 1))
            strata = (random.permuted(np.tile(np.arange(count), (size, 1)), axis=1).T + 0.5) / count
            starts = strata ** [_SKEWS.get(name, 1.0) for name in self.family.ranges]
            new = [_Climber(x, self.score(x), np.full(size, 0.2)) for x in starts]
            for kept, sweeps in _ROUNDS:
                new = _ranked(new)[:kept]
                for _, climber in itertools.product(range(sweeps), new):
                    if self.spent < begun + self.work:
                        climber.sweep(self.score)
                if _OUT_OF_REACH < _ranked(new)[0].score < _REMOTE:  # the best one's pace decides from here
                    break
            climbers += new
        self.climbers = _ranked(climbers)[:1]
        best_climber, scores = self.climbers[0], [-math.inf] * _PATIENCE
        while best_climber.score - scores[-_PATIENCE] > _PACE * (1 + max(-best_climber.score, 0)):
            if self.spent > begun + self._limit(best_climber.score):
                break
            scores.append(best_climber.score)
            best_climber.sweep(self.score)
        # At small counts the margin is jagged, and its peaks are real. Close to a failure, they are worth a hunt.
        jumps = _JUMPS if self.request.algorithm.count_based else _JUMPS_WITH_MEMORY
        for _ in range(math.ceil(jumps * self.request.effort) if afresh else 0):
            if not _JAGGED < best_climber.score < _CHEAP or self.spent > begun + self._limit(best_climber.score):
                break
            scales = random.choice([0.0, 0.0, 0.02, 0.1], size)
            best_climber.move(scales * random.standard_normal(size), self.score)
        return None if best_climber.score <= _OUT_OF_REACH else self.predict(best_climber.x)

    def best_of_fresh_starts(self) -> Prediction | None:
        """As `best`. One that ends just short of a failure may be on a lesser peak, so it starts once more."""
        found = self.best()
        return self.best() if found is not None and _JUST_SHORT < self.climbers[0].score <= 0 else found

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


def optimisers(request: Request, claim: RunClaim, allowance: float) -> list[Optimiser]:
    """One for each family."""
    found = list(margin_families(request, claim, allowance / LEAST_RUNS))
    work = request.effort * (_WORK if request.algorithm.takes_nominal_sizes else _WORK_ON_REAL_SIZES)
    share, randoms = work / math.sqrt(len(found) or 1), np.random.default_rng(request.fresh_seed()).spawn(len(found))
    return [Optimiser(d, request, claim, allowance, share, rng) for d, rng in zip(found, randoms, strict=True)]
