"""The critical scale: the smallest multiplier on the bonus at which coverage is still 1 − δ."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

from rfcheck.checking.request import LARGEST_ETA, SECOND, changed
from rfcheck.checking.results import Outcome, Result
from rfcheck.checking.statistics import clopper_pearson
from rfcheck.checking.stored import Record
from rfcheck.checking.trials import Order, extended, play
from rfcheck.checking.verdicts import Sample
from rfcheck.claims.claim import Case, Detail
from rfcheck.native.streams import derived_seed

_STEP = 30.0
_MOST_STEPS = 8
_CHEAP_WORK = 0.5 * SECOND
_RUNS_OF_A_CURVE = 600
_GLANCE = 8  # runs that tell a scale far from the critical one


class ScalePoint(Record):
    scale: float
    runs: int
    failures: int
    undecided: int
    coverage_interval: tuple[float, float]


class ScaleCurve(Record):
    """Coverage against the multiplier on the bonus. Each scale was run afresh, exploration and stopping included."""

    algorithm: str
    claim: str
    mdp: str
    engine: str
    eta: float | None
    target: float  # the coverage that the claim promises
    points: tuple[ScalePoint, ...]  # by rising scale
    critical_scale: float | None  # 0 if the claim needs no bonus here; None if no scale tried restores it
    interval: tuple[float, float] | None  # coverage is shown to be too low at the first, and enough at the second
    work: float


def has_critical_scale(result: Result) -> bool:
    """Whether the result's claim gets closer to failing as the bonus shrinks, and its runs can show where."""
    if result.sample is None or result.verdict not in ("holds", "refuted"):
        return False
    return result.sample.case.claim.scalable and result.sample.case.algorithm.scale not in (None, 0)


def scale_curve(
    result: Result, *, runs: int = 64, halvings: int = 4, eta: float = LARGEST_ETA, most_work: float = math.inf
) -> ScaleCurve:
    """Bracket the critical scale by steps of 30, then bisect it. It uses the model and budget of `result`.

    The bracket is always found. Past `most_work` nothing more is run, and the interval is only as narrow as was shown.
    """
    case: Case = result.sample.case
    if case.algorithm.batchable and not case.claim.exact_only:
        case = changed(case, engine="batched", eta=eta)
    sweep = _Sweep(case, runs, most_work)
    low, high = sweep.bracket()
    for _ in range(halvings if 0 < low < high < math.inf else 0):
        if sweep.work > most_work / 2:  # the rest is for the interval
            break
        middle = float(f"{math.sqrt(low * high):.2g}")
        low, high = (low, middle) if sweep.is_covered(middle, runs) else (middle, high)
    return sweep.curve(low, high, 1.0 if result.verdict == "holds" and high <= 1 else math.inf)


def with_critical_scale(result: Result, curve: ScaleCurve) -> Result:
    return result.but(critical_scale=curve.critical_scale, critical_scale_interval=curve.interval)


def with_cheap_critical_scales(outcome: Outcome) -> Outcome:
    """The outcome with a critical scale on each claim's first model, and on more while a small budget lasts."""
    results, spent = [], dict.fromkeys(outcome.claims, 0.0)
    for result in outcome.results:
        if has_critical_scale(result) and result.found_by == "panel":
            coarse_work = result.work / result.runs * ((result.eta or LARGEST_ETA) / LARGEST_ETA)
            allowed = _CHEAP_WORK * outcome.effort * (1 if spent[result.claim] else 10)
            if spent[result.claim] + _RUNS_OF_A_CURVE * coarse_work <= allowed:
                curve = scale_curve(result)
                result = with_critical_scale(result, curve)
                spent[result.claim] += curve.work
        results.append(result)
    return outcome.model_copy(update={"results": tuple(results)})


class _Sweep:
    def __init__(self, case: Case, runs: int, most_work: float) -> None:
        self.case, self.runs, self.target, self.most_work = case, runs, 1 - case.allowed_failure, most_work
        self.samples: dict[float, Sample] = {}

    @property
    def work(self) -> float:
        return sum(sample.work for sample in self.samples.values())

    def is_covered(self, scale: float, runs: int) -> bool:
        """By the runs known to fail. Those left undecided widen the interval instead."""
        if scale not in self.samples:
            scaled = replace(self.case, algorithm=self.case.algorithm.scaled(scale))
            self.samples[scale] = Sample(changed(scaled, seed=derived_seed(self.case.settings.seed, "scale", scale)))
        sample = self.samples[scale]
        extended(sample, play([Order((sample.case,), range(sample.runs, runs), Detail.VERDICT)])[0])
        return 1 - sample.failures / sample.runs >= self.target

    def bracket(self) -> tuple[float, float]:
        """A scale whose coverage is too low, and the next one up, whose coverage is enough."""
        scale, going_down = 1.0, self.is_covered(1.0, _GLANCE) or self.is_covered(1.0, self.runs)
        if going_down and self.is_covered(0.0, _GLANCE) and self.is_covered(0.0, self.runs):
            return 0.0, 0.0
        for _ in range(_MOST_STEPS):
            following = float(f"{scale / _STEP if going_down else scale * _STEP:.2g}")
            if (self.is_covered(following, _GLANCE) or self.is_covered(following, self.runs)) != going_down:
                return min(scale, following), max(scale, following)
            scale = following
        return (0.0, scale) if going_down else (scale, math.inf)

    def curve(self, low: float, high: float, known_enough: float) -> ScaleCurve:
        interval = None
        if math.isfinite(high):
            enough = self._shown_enough(high)  # first, since the bracket often shows the other end already
            interval = self._shown_too_low(low), min(enough, known_enough)
        points = [
            ScalePoint(
                scale=scale,
                runs=sample.runs,
                failures=sample.failures,
                undecided=sample.undecided,
                coverage_interval=sample.coverage_interval,
            )
            for scale, sample in sorted(self.samples.items())
        ]
        return ScaleCurve(
            algorithm=self.case.algorithm.name,
            claim=self.case.claim.id,
            mdp=self.case.mdp.name,
            engine=self.case.settings.engine,
            eta=self.case.settings.eta,
            target=self.target,
            points=tuple(points),
            critical_scale=(math.sqrt(low * high) if low else high) if math.isfinite(high) else None,
            interval=interval,
            work=self.work,
        )

    def _shown_too_low(self, start: float) -> float:
        def is_shown(sample: Sample) -> bool:
            return 1 - clopper_pearson(sample.failures, sample.runs)[0] < self.target

        self._step_until(is_shown, (start / 1.5**step**1.5 for step in range(6 if start else 0)))
        return max(
            (scale for scale, sample in self.samples.items() if scale <= start and is_shown(sample)), default=0.0
        )

    def _shown_enough(self, start: float) -> float:
        def is_shown(sample: Sample) -> bool:
            return sample.coverage_interval[0] >= self.target

        self._step_until(is_shown, (start * 1.5**step**1.5 for step in range(6)))
        shown = (scale for scale, sample in self.samples.items() if scale >= start and is_shown(sample))
        return min(shown, default=math.inf)

    def _step_until(self, is_shown: Callable[[Sample], bool], scales: Iterable[float]) -> None:
        for scale in (float(f"{scale:.2g}") for scale in scales):
            if self.work > self.most_work:
                return
            self.is_covered(scale, self.runs)
            if is_shown(self.samples[scale]):
                return
