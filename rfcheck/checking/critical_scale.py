"""A model's critical scale: the smallest multiplier on the bonus at which coverage on that model is still 1 − δ.

Other models may need far more. `rfcheck.sharpest` looks for the worst.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

from rfcheck.checking.request import LARGEST_ETA, changed
from rfcheck.checking.results import Outcome, Result
from rfcheck.checking.statistics import clopper_pearson, runs_to_certify
from rfcheck.checking.stored import Record
from rfcheck.checking.trials import Order, extended, play, trial
from rfcheck.checking.verdicts import FINE_ETA, Sample
from rfcheck.checking.work import CRITICAL_SCALE, at_eta, cost_ratio
from rfcheck.claims.claim import Case, Detail
from rfcheck.native.streams import derived_seed

_STEP = 30.0
_MOST_STEPS = 8
_FINE_RUNS_OF_A_CURVE = 300
_ROUGH_HALVINGS, _ROUGH_RUNS = 3, 24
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
    critical_scale: float | None  # 0 if the claim needs no bonus here; None if no scale tried was shown to restore it
    interval: tuple[float, float] | None  # the runs at the first failed too often, and those at the second did not
    # Each end passed a test of its own, but was picked among several, so the pair has no confidence level.
    work: float


def has_critical_scale(result: Result) -> bool:
    """Whether the result's claim gets closer to failing as the bonus shrinks, and its runs can show where."""
    if result.sample is None or result.verdict not in ("holds", "refuted"):
        return False
    case = result.sample.case
    if not case.claim.scalable or not case.algorithm.scale or case.guarantee.in_expectation:
        return False
    # Code that never reads the scale plays the very same run without a bonus.
    without = replace(case, algorithm=case.algorithm.scaled(0.0))
    first, second = (trial([_on_engine(one, LARGEST_ETA)], 0, Detail.PROBE) for one in (case, without))
    return first.measurements != second.measurements


def _on_engine(case: Case, eta: float) -> Case:
    return case if case.settings.engine == "exact" and not _may_batch(case) else _batched(case, eta)


def _may_batch(case: Case) -> bool:
    return case.algorithm.batchable and not case.algorithm.randomised and not case.claim.exact_only


def _batched(case: Case, eta: float) -> Case:
    return at_eta(changed(case, engine="batched", eta=case.settings.eta or eta), eta)


def scale_curve(
    result: Result, *, runs: int = 64, halvings: int = 1, eta: float = FINE_ETA, most_work: float = math.inf
) -> ScaleCurve:
    """Locate the critical scale roughly with coarse batches, then bracket and bisect it at `eta`.

    It uses the model and budget of `result`. The bracket is always found. Past `most_work` nothing more is run, and the
    interval is only as narrow as was shown.
    """
    case: Case = result.sample.case
    rough = _Sweep(_on_engine(case, LARGEST_ETA), _ROUGH_RUNS, math.inf)
    low, high = rough.bisect(*rough.bracket(1.0, _STEP), _ROUGH_HALVINGS)
    sweep = _Sweep(_on_engine(case, eta), max(runs, runs_to_certify(case.allowed_failure)), most_work - rough.work)
    if 0 < low < high < math.inf:
        low, high = sweep.bisect(*sweep.bracket(high, max(high / low, 1.5)), halvings)
    else:
        low, high = sweep.bisect(*sweep.bracket(1.0, _STEP), halvings + _ROUGH_HALVINGS)
    return sweep.curve(low, high, 1.0 if result.verdict == "holds" and high <= 1 else math.inf)


def with_critical_scale(result: Result, curve: ScaleCurve) -> Result:
    return result.but(critical_scale=curve.critical_scale, critical_scale_interval=curve.interval)


def with_cheap_critical_scales(outcome: Outcome) -> Outcome:
    """The outcome with a critical scale on the first model of each claim where fine batches are cheap enough."""
    results, done = [], set[str]()
    for result in outcome.results:
        if result.found_by == "panel" and result.runs and result.claim not in done:
            allowed, work = CRITICAL_SCALE * outcome.effort, result.work / result.runs
            if result.eta is not None:
                work *= cost_ratio(result.eta, FINE_ETA)
            is_cheap = _FINE_RUNS_OF_A_CURVE * work <= max(allowed, CRITICAL_SCALE)
            if result.sample and (is_cheap or (result.eta is None and _may_batch(result.sample.case))):
                done.add(result.claim)
                if has_critical_scale(result):
                    result = with_critical_scale(result, scale_curve(result, most_work=max(allowed, CRITICAL_SCALE)))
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
        """By the runs known to fail. Those left undecided widen the interval, or leave the scale unknown."""
        if scale not in self.samples:
            scaled = replace(self.case, algorithm=self.case.algorithm.scaled(scale))
            self.samples[scale] = Sample(changed(scaled, seed=derived_seed(self.case.settings.seed, "scale", scale)))
        sample = self.samples[scale]
        work = sample.work / sample.runs if sample.runs else None
        extended(sample, play([Order((sample.case,), range(sample.runs, runs), Detail.VERDICT, work)])[0])
        return 1 - sample.failures / sample.runs >= self.target

    def _holds_at(self, scale: float) -> bool:
        """A few runs settle a scale at which most fail."""
        self.is_covered(scale, _GLANCE)
        return self.samples[scale].failures <= 0.6 * self.samples[scale].runs and self.is_covered(scale, self.runs)

    def bracket(self, scale: float, step: float) -> tuple[float, float]:
        """A scale whose coverage is too low, and the next one up, whose coverage is enough."""
        going_down = self._holds_at(scale)
        if going_down and step == _STEP and self._holds_at(0.0):
            return 0.0, 0.0
        for _ in range(_MOST_STEPS):
            following = float(f"{scale / step if going_down else scale * step:.2g}")
            if self._holds_at(following) != going_down:
                return min(scale, following), max(scale, following)
            scale = following
        return (0.0, scale) if going_down else (scale, math.inf)

    def bisect(self, low: float, high: float, halvings: int) -> tuple[float, float]:
        for _ in range(halvings if 0 < low < high < math.inf else 0):
            if self.work > self.most_work / 2:  # the rest is for the interval
                break
            middle = float(f"{math.sqrt(low * high):.2g}")
            low, high = (low, middle) if self._holds_at(middle) else (middle, high)
        return low, high

    def curve(self, low: float, high: float, known_enough: float) -> ScaleCurve:
        interval, edge = None, self.samples.get(high)
        if edge and 1 - (edge.failures + edge.undecided) / edge.runs < self.target:  # the oracle cannot tell
            high = math.inf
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

        if not any(start / 1.6 <= scale <= start and is_shown(sample) for scale, sample in self.samples.items()):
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
