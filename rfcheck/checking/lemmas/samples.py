"""A sampled lemma at one case: its sample, drawn or summed exactly, and the verdict of that sample."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rfcheck import tolerances
from rfcheck.arrays import Floats
from rfcheck.checking.lemmas.cases import (
    IN_DOUBLES,
    Confirmation,
    Point,
    answer_at,
    case_at,
    confirmation,
    ratio_of,
    sides_of,
    situation,
)
from rfcheck.checking.lemmas.outcomes import Rows
from rfcheck.checking.lemmas.results import TIGHTEST, result_of, witness_at
from rfcheck.checking.lemmas.witness import Draws, Method
from rfcheck.checking.results import Result
from rfcheck.checking.statistics import AlarmBudget, Failures, bet_against, runs_to_certify
from rfcheck.claims.claim import Claim
from rfcheck.errors import UserCodeError
from rfcheck.lemmas.inputs import Known
from rfcheck.lemmas.scoring import SAYS_NOTHING, Sides, as_arrays, compare
from rfcheck.native.streams import derived_seed
from rfcheck.oracles.crossing import coin_crossings

EXACT = ("sum", "crossing")
PROBABILITY = "failure probability"
IN_DOUBLES_OF_A_MEAN = "The means are taken in doubles, with a margin far above rounding."
_LEAST_DRAWS, _MOST_DRAWS, _MOST_NUMBERS = 400, 40_000, 4e7
_DRAWS_OF_A_LARGE_CASE = 64  # enough to certify δ = 0.1
_CORNERS = 200
_MOST_OUTCOMES, _MOST_TOSSES = 4000, 60_000  # that are summed: in general, and of a coin
_QUICK_TO_CONFIRM = 2000  # entries
_NEGLIGIBLE = 1e-10  # the share of the allowed probability below which an outcome is left out of a sum
_SUM_ROUNDING = 1e-5  # a sum refutes only by more than this share, which also covers what was left out


class Inquiry(NamedTuple):
    """One search of a sampled lemma at one δ. If it `pushes`, it seeks the largest violation, and not the plainest."""

    lemma: Claim
    delta: float
    seed: int
    effort: float
    alarms: AlarmBudget
    pushes: bool = False

    def case(self, point: Point, over: Claim | None = None) -> Known:
        """The case at a point of the lemma's inputs, or of those of `over`. A path runs to the largest n."""
        count: Any = self.lemma.inputs.get("n")
        fixed = {"delta": self.delta, **({"n": np.floor(count.most)} if self.lemma.for_all else {})}
        return case_at(over or self.lemma, point, fixed)

    def judge(self, case: Known, *label: str | float) -> Result:
        return judge_case(self.lemma, case, self.delta, derived_seed(self.seed, *label), self.alarms)


@dataclass(frozen=True)
class Sample:
    """Outcomes at one case, with their weights. One that does not meet the hypotheses satisfies the lemma."""

    lemma: Claim
    method: Method
    case: Known
    allowed: float
    outcomes: list[Known]  # of a path, its tightest; of a large sample, the case alone where nothing was violated
    sides: list[Sides | None]
    weights: Floats
    seed: int = 0
    doubtful: float = 0.0  # the weight of violations that were neither confirmed nor cleared
    narrowest: tuple[Known, Confirmation] | None = None  # of the violations, once it has been confirmed

    @cached_property
    def ratios(self) -> Floats:
        return np.array([ratio_of(sides) for sides in self.sides])

    @property
    def is_exact(self) -> bool:
        return self.method in EXACT

    @property
    def failure(self) -> float:
        return min(float(self.weights[self.ratios > 1].sum()), 1.0)

    @property
    def mostly_fails(self) -> bool:
        return self.score > 1.5 if self.lemma.in_expectation else self.failure > (1 + self.allowed) / 2

    @cached_property
    def critical(self) -> Sides | None:
        """The sides at the 1 − δ quantile of left ÷ right, so the lemma is tight if they are equal.

        None if it could not have failed, because too few outcomes meet its hypotheses.
        """
        if self.allowed >= 1:
            return None
        if self.lemma.in_expectation:
            return mean_sides(self.lemma, self.weights @ self.entries, self.case)
        if self.method == "crossing":
            return Sides(self.failure / max(self.allowed, math.ulp(0)), self.failure, self.allowed)
        order = np.argsort(-self.ratios)
        index = int(self.weights[order].cumsum().searchsorted(self.allowed * (1 + _SUM_ROUNDING), "right"))
        sides = self.sides[order[min(index, len(order) - 1)]]
        return sides if ratio_of(sides) > SAYS_NOTHING else None

    @property
    def score(self) -> float:
        return ratio_of(self.critical)

    @cached_property
    def entries(self) -> Floats:
        """For a lemma in expectation: each outcome's left sides, then its right sides."""
        return stack(self.lemma, self.outcomes)


def stack(lemma: Claim, cases: list[Known]) -> Floats:
    """Both sides of each case in a row. A case outside the hypotheses adds nothing to either mean."""
    answers = [(answer_at(lemma, case), situation(case)) for case in cases]
    rows = [None if one is None else np.ravel(as_arrays(one, lemma.function, where)[:2]) for one, where in answers]
    widths = {len(row) for row in rows if row is not None}
    if len(widths) > 1:
        raise UserCodeError(f"{lemma.id} is in expectation, so its sides must have the same shape in every draw.")
    nothing = np.zeros(max(widths, default=0))
    return np.array([nothing if row is None else row for row in rows])


def mean_sides(lemma: Claim, means: Floats, case: Known) -> Sides | None:
    """A mean is taken in doubles, so it needs their margin."""
    options = {"is_identity": lemma.relation == "==", "scale": lemma.scale, "floor": tolerances.LEMMA_IN_DOUBLES}
    return compare(means.reshape(2, -1), lemma.function, situation(case), **options)  # type: ignore[arg-type]


def allowed_failure(lemma: Claim, case: Known, delta: float) -> float:
    if lemma.in_expectation:
        return 0.0
    if not callable(lemma.failure):
        return float(case.get("delta", delta)) if lemma.failure is None else lemma.failure
    value = answer_at(lemma, case, lemma.failure)
    if not isinstance(value, Real) or not float(value) >= 0:
        raise UserCodeError(f"The failure probability of {lemma.id} is {value!r}.")
    return min(float(value), 1.0)


def _weigh(lemma: Claim, method: Method, case: Known, allowed: float, outcomes: list[Known], weights: Any) -> Sample:
    sides = [None if lemma.in_expectation else sides_of(lemma, one) for one in outcomes]
    return Sample(lemma, method, case, allowed, outcomes, sides, np.asarray(weights))


def draw(lemma: Claim, case: Known, delta: float, size: int, seed: int, *, is_probe: bool = False) -> Sample:
    """Independent draws; or, for a lemma about all n, paths."""
    rows, random, allowed = Rows(lemma, case), np.random.default_rng(seed), allowed_failure(lemma, case, delta)
    weights = np.full(size, 1 / size)
    if lemma.in_expectation:
        return replace(_weigh(lemma, "draws", case, allowed, list(rows.draws(size, random)), weights), seed=seed)
    if lemma.for_all:
        kind: Any = lemma.inputs["n"]
        points = np.clip(600 // rows.law.size, 30, 150) if is_probe else np.clip(10_000 // rows.law.size, 60, 2500)
        grid = np.unique(np.rint(np.geomspace(kind.least, math.floor(kind.most), points)).astype(np.int64))
        paths: Iterable[list[Known]] = rows.paths(grid, size, random)
    else:
        paths = ([one] for one in rows.draws(size, random))
    outcomes, tightest = [], []
    for path in paths:
        sides, one = max(((sides_of(lemma, one), one) for one in path), key=lambda pair: ratio_of(pair[0]))
        outcomes.append(one if ratio_of(sides) > 1 else case)
        tightest.append(sides)
    return Sample(lemma, "paths" if lemma.for_all else "draws", case, allowed, outcomes, tightest, weights, seed)


def sum_exactly(lemma: Claim, case: Known, delta: float, *, is_probe: bool = False) -> Sample | None:
    """Every outcome, or for all n every crossing; None if there are too many. A probe of a coin takes only a few."""
    rows, allowed = Rows(lemma, case), allowed_failure(lemma, case, delta)
    negligible = 1e-16 if lemma.in_expectation else max(_NEGLIGIBLE * allowed, 1e-300)
    if lemma.for_all:
        return _crossings(lemma, rows, allowed, is_probe) if rows.coin and allowed > 0 else None
    if is_probe and rows.coin:
        return _weigh(lemma, "sum", case, allowed, *rows.strata(None if lemma.in_expectation else allowed))
    found = rows.enumerate(negligible, _MOST_TOSSES if rows.coin else _MOST_OUTCOMES)
    return found and _weigh(lemma, "sum", case, allowed, *found)


def _checks(lemma: Claim, p: float, is_probe: bool) -> Iterator[int]:
    """Every n while that matters and is cheap, then a geometric grid, until the count's variance is large."""
    kind: Any = lemma.inputs["n"]
    n, (fineness, rare_step, variance) = kind.least, (10, 0.1, 100) if is_probe else (500, 0.005, 2500)
    while n <= min(kind.most, variance / (p * (1 - p))):
        yield n
        n += max(1, n // fineness, min(n // 2, int(rare_step / p)))


def _crossings(lemma: Claim, rows: Rows, allowed: float, is_probe: bool) -> Sample | None:
    p, case = float(rows.law[rows.coin]), rows.case
    checks, seen = list(_checks(lemma, p, is_probe)), {}

    def crosses(n: int, heads: int) -> bool:
        one = rows.toss(heads, n)
        seen[n, heads] = one, sides_of(lemma, one)
        return ratio_of(seen[n, heads][1]) > 1

    crossed = list(coin_crossings(p, checks, crosses, allowed * (1e-5 if is_probe else 1e-8)))
    if not any(ratio_of(sides) > SAYS_NOTHING for _, sides in seen.values()):
        return None
    outcomes, sides = [seen[n, heads][0] for n, heads, _ in crossed], [seen[n, heads][1] for n, heads, _ in crossed]
    weights = np.array([mass for *_, mass in crossed])
    return Sample(lemma, "crossing", {**case, "n": float(checks[-1])}, allowed, outcomes, sides, weights)


def vet(sample: Sample) -> Sample:
    """The sample without its narrowest violations, until high precision confirms the narrowest that is left."""
    sides, doubtful = list(sample.sides), 0.0
    violated = [index for index in np.argsort(sample.ratios) if sample.ratios[index] > 1]
    while violated and not (found := confirmation(sample.lemma, sample.outcomes[violated[0]])).is_violation:
        cleared, violated = violated[: 1 + len(violated) // 8], violated[1 + len(violated) // 8 :]
        for index in cleared:
            if found.how == IN_DOUBLES or index != cleared[0]:
                doubtful += sample.weights[index]
            sides[index] = Sides(1.0, *(sides[index] or (0, 0, 0))[1:])
    narrowest = (sample.outcomes[violated[0]], found) if violated else None
    return replace(sample, sides=sides, doubtful=doubtful, narrowest=narrowest)


def judge_case(lemma: Claim, case: Known, delta: float, seed: int, alarms: AlarmBudget) -> Result:
    """The verdict of an exact sum where there can be one. Otherwise of fresh draws, and of more while it stays open."""
    summed = None if lemma.for_all else sum_exactly(lemma, case, delta)
    if summed is not None:
        return judge_sample(summed, 0.0)
    for attempt, size in enumerate(_sizes_of_samples(lemma, case, delta)):
        result = judge_sample(draw(lemma, case, delta, size, derived_seed(seed, attempt)), alarms.spend())
        leans_against = lemma.in_expectation and lemma.relation == "<=" and result.figures.get(TIGHTEST, 0) > 1
        if result.verdict == "refuted" or not (result.verdict == "inconclusive" or leans_against):
            break
    return result


def _sizes_of_samples(lemma: Claim, case: Known, delta: float) -> list[int]:
    numbers = Rows(lemma, case).law.size
    first = max(_LEAST_DRAWS, 2 * runs_to_certify(allowed_failure(lemma, case, delta)))
    first = first if numbers * _LEAST_DRAWS < _MOST_NUMBERS / 10 else _DRAWS_OF_A_LARGE_CASE
    most = int(min(_MOST_DRAWS / (10 if lemma.for_all else 1), _MOST_NUMBERS / numbers) / lemma.cost)
    return sorted({min(first * 10**power, max(most, min(first, _LEAST_DRAWS))) for power in range(3)})


def pilot_score(lemma: Claim, case: Known, delta: float, seed: int) -> float:
    """From a few draws: above 1 if the case fails so often that `judge_case` should refute it."""
    most = _sizes_of_samples(lemma, case, delta)[-1]
    pilot = draw(lemma, case, delta, max(most // 20, 16), seed)
    deviation = math.sqrt(pilot.allowed * (1 - pilot.allowed))
    plainly = pilot.allowed + deviation * (6 / math.sqrt(most) + 1 / math.sqrt(len(pilot.sides)))
    return replace(pilot, allowed=min(plainly, (1 + pilot.allowed) / 2)).score


def judge_sample(sample: Sample, level: float) -> Result:
    """The verdict of an exact sum, or of draws whose number was fixed beforehand, with this chance of a false alarm."""
    if sample.lemma.in_expectation:
        return _judge_mean(sample, level)
    if sample.failure > sample.allowed:
        sample = vet(sample)
    lemma, allowed, size, failures = sample.lemma, sample.allowed, len(sample.sides), int((sample.ratios > 1).sum())
    fields: dict[str, Any] = {"runs": size, "failures": failures, "allowed_failure": allowed, "engine": sample.method}
    if sample.is_exact:
        limit = allowed * (1 + _SUM_ROUNDING)
        p_value, is_kept = float(sample.failure <= limit), sample.failure + sample.doubtful <= limit
        fields |= {"figures": {PROBABILITY: sample.failure}, "failures": int(p_value == 0)}  # of sums, not of outcomes
    else:
        counted = Failures(size, failures, round(sample.doubtful * size), allowed)
        p_value, is_kept = counted.p_value, counted.show_claim()
        fields |= {"coverage_interval": counted.coverage_interval, "p_value": p_value}
    verdict = "vacuous" if sample.critical is None else "holds" if is_kept else "inconclusive"
    if p_value <= level and sample.narrowest is not None:
        shown, found = sample.narrowest
        worst = sample.outcomes[int(sample.ratios.argmax())]
        if Rows(lemma, worst).law.size <= _QUICK_TO_CONFIRM and (plainer := confirmation(lemma, worst)).is_violation:
            shown, found = worst, plainer
        if found.sides is not None:
            record = _record(sample, failures, p_value, allowed, sample.failure if sample.is_exact else None)
            verdict, fields["counterexample"] = (
                "refuted",
                witness_at(lemma, shown, found.sides, found.how, sample=record),
            )
    fields |= {"coverage": 1 - sample.failure, "delta": sample.case.get("delta")}
    return result_of(lemma, sample.case, sample.critical, verdict=verdict, **fields)


def _record(sample: Sample, failures: int, p_value: float, allowed: float | None, probability: float | None) -> Draws:
    size, method = len(sample.sides), sample.method
    numbers: dict[str, Any] = {"allowed_failure": allowed, "probability": probability, "p_value": p_value}
    return Draws(method=method, seed=sample.seed, draws=size, failures=failures, **numbers)


def _judge_mean(sample: Sample, level: float) -> Result:
    lemma, sides = sample.lemma, sample.critical
    fields: dict[str, Any] = {"runs": len(sample.sides), "failures": None, "engine": sample.method}
    if sides is None or sides.ratio == SAYS_NOTHING:
        return result_of(lemma, sample.case, None, verdict="vacuous", **fields)
    if sample.is_exact or sides.ratio <= 1:
        p_value, is_suspect = float(sides.ratio <= 1), False
    else:
        p_value, is_suspect = _test_mean(sample)
    if p_value <= level:
        record = _record(sample, 0, p_value, None, None)
        fields["counterexample"] = witness_at(lemma, sample.case, sides, IN_DOUBLES_OF_A_MEAN, sample=record)
    verdict = "refuted" if p_value <= level else "inconclusive" if is_suspect else "holds"
    return result_of(lemma, sample.case, sides, verdict=verdict, **fields)


def _test_mean(sample: Sample) -> tuple[float, bool]:
    """The p-value of "the mean of left − right is at most 0", and whether the draws lean against it at 1%.

    The bet needs the least value of left − right. It is taken over the draws, the law itself, and the outcomes that
    put all draws in one place, which is where a convex, linear or concave statistic has it.
    """
    lemma, rows, size = sample.lemma, Rows(sample.lemma, sample.case), len(sample.outcomes)
    places = np.where(rows.law.T > 0, np.arange(rows.law.shape[1])[:, None], rows.law.argmax(axis=1))
    corners = [rows.cases((np.arange(len(places)) == place[:, None])[None] * 1.0)[0] for place in places[:_CORNERS]]
    table = stack(lemma, [sample.case, *corners, *sample.outcomes]).reshape(-1, 2, sample.entries.shape[1] // 2)
    gaps = table[:, 0] - lemma.scale * table[:, 1]
    gaps = (np.hstack([gaps, -gaps]) if lemma.relation == "==" else gaps) - tolerances.LEMMA_IN_DOUBLES
    drawn, least = gaps[-size:], np.minimum(gaps.min(axis=0), 0) - tolerances.LEMMA_IN_DOUBLES
    suspects = np.flatnonzero(drawn.mean(axis=0) > 0)
    p_value = min((bet_against(drawn[:, entry], least[entry]).p_value for entry in suspects), default=1.0)
    errors = (2.58 + math.log(gaps.shape[1]) / 2) * drawn.std(axis=0) / math.sqrt(size) - 5 * least / size
    return min(gaps.shape[1] * p_value, 1.0), bool((drawn.mean(axis=0) > errors).any())
