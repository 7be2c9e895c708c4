"""A model's critical scale: the smallest multiplier on the bonus at which coverage on that model is still 1 − δ.

Other models may need far more. `rfcheck.sharpest` looks for the worst. It is a measurement, and gives no verdict.
"""

import math
from dataclasses import replace

from rfcheck.checking.bracketing import Edge, bracket
from rfcheck.checking.playing import pilot_of
from rfcheck.checking.results import Outcome, Result, coverage_interval
from rfcheck.checking.run_experiment import RunExperiment
from rfcheck.checking.stored import Record
from rfcheck.checking.work import LARGEST_ETA, at_eta, cost_ratio
from rfcheck.claims.case import Case
from rfcheck.judge import evidence, sizes, thresholds
from rfcheck.judge.budget import SECOND
from rfcheck.judge.sample import Sample, sample_until
from rfcheck.seeds import derived_seed

_WORK_OF_A_CLAIM = 1 * SECOND
_FINE_RUNS_OF_A_CURVE = 300
_ROUGH_RUNS, _ROUGH_RATIO = 24, 1.6
_RUNS, _RATIO = 64, 1.26
_FIRST_RUNS = 8  # they tell a scale far below the critical one
_STEPS_TO_AN_END = tuple(1.5**step**1.5 for step in range(6))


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
    interval: tuple[float, float] | None  # the claim failed at the lower scale and passed at the upper one
    # Each end passed a test of its own, but was picked among several, so the pair has no confidence level.
    work: float


def has_critical_scale(result: Result) -> bool:
    """Whether the result's claim gets closer to failing as the bonus shrinks, and its runs can show where."""
    if result.sample is None or result.verdict not in ("holds", "refuted"):
        return False
    case = result.case
    if not case.claim.scalable or not case.algorithm.scale or case.claim.in_expectation:
        return False
    # Code that never reads the scale plays the very same run without a bonus.
    without = replace(case, algorithm=case.algorithm.scaled(0.0))
    return pilot_of(_batched(case, LARGEST_ETA)) != pilot_of(_batched(without, LARGEST_ETA))


def _may_batch(case: Case) -> bool:
    return case.algorithm.batchable and not case.claim.exact_only


def _batched(case: Case, eta: float) -> Case:
    return at_eta(case.but(engine="batched", eta=case.settings.eta or eta), eta) if _may_batch(case) else case


def scale_curve(result: Result, most_work: float) -> ScaleCurve:
    """Locate the critical scale roughly with large batches, and then with small ones, on the result's model and budget.

    The bracket is always found. Past `most_work` the interval around it is only as narrow as was shown.
    """
    rough = _Coverage(_batched(result.case, LARGEST_ETA), _ROUGH_RUNS)
    fine = _Coverage(_batched(result.case, thresholds.FINE_ETA), max(_RUNS, sizes.needed(result.case.allowed_failure)))
    if not rough.is_too_low(0.0) and not fine.is_too_low(0.0):
        return fine.curve(0.0, (0.0, 0.0))
    near = bracket(rough.is_too_low, 1.0, _ROUGH_RATIO)
    edge = near and bracket(fine.is_too_low, near.passes_at, _RATIO)
    if edge is None or edge.safer < 0 or fine.is_undecided(edge.passes_at):
        return fine.curve(None, None)
    low, high = fine.shown_ends(edge, most_work - rough.work)
    if result.verdict == "holds" and edge.passes_at <= 1:
        high = min(high, 1.0)
    return fine.curve(math.sqrt(_rounded(edge.fails_at) * _rounded(edge.passes_at)), (low, high))


def with_critical_scale(result: Result, curve: ScaleCurve) -> Result:
    return result.but(critical_scale=curve.critical_scale, critical_scale_interval=curve.interval)


def with_cheap_critical_scales(outcome: Outcome) -> Outcome:
    """The outcome with a critical scale on the first model of each claim where small batches are cheap enough."""
    results, done, allowed = [], set[str](), _WORK_OF_A_CLAIM * max(outcome.effort, 1)
    for result in outcome.results:
        if result.found_by == "panel" and result.sample and result.claim not in done and _is_cheap(result, allowed):
            done.add(result.claim)
            if has_critical_scale(result):
                result = with_critical_scale(result, scale_curve(result, allowed))
        results.append(result)
    return outcome.but(results=tuple(results))


def _is_cheap(result: Result, allowed: float) -> bool:
    if result.eta is None and _may_batch(result.case):
        return True
    run_work = result.work / result.runs * (cost_ratio(result.eta, thresholds.FINE_ETA) if result.eta else 1)
    return _FINE_RUNS_OF_A_CURVE * run_work <= allowed


def _rounded(scale: float) -> float:
    return float(f"{scale:.2g}")


class _Coverage:
    """A case's runs at each scale."""

    def __init__(self, case: Case, runs: int) -> None:
        self.case, self.runs, self.allowed = case, runs, case.allowed_failure
        self.samples: dict[float, Sample] = {}

    @property
    def work(self) -> float:
        return sum(sample.work for sample in self.samples.values())

    def at(self, scale: float) -> Sample:
        if (scale := _rounded(scale)) not in self.samples:
            experiment = RunExperiment(replace(self.case, algorithm=self.case.algorithm.scaled(scale)))
            sample = Sample(experiment, derived_seed(self.case.settings.seed, "scale", scale))
            self.samples[scale] = sample_until(sample, (_FIRST_RUNS, self.runs), self._is_shown_too_low)
        return self.samples[scale]

    def is_too_low(self, scale: float) -> bool:
        """By the runs that are known to fail."""
        return self.at(scale).failures > self.allowed * self.at(scale).size

    def is_undecided(self, scale: float) -> bool:
        return self.at(scale).failures + self.at(scale).undecided > self.allowed * self.at(scale).size

    def _is_shown_too_low(self, sample: Sample) -> bool:
        return evidence.failure_interval(sample, thresholds.INTERVAL_RISK)[0] > self.allowed

    def _is_shown_enough(self, sample: Sample) -> bool:
        return evidence.failure_interval(sample, thresholds.INTERVAL_RISK)[1] <= self.allowed

    def shown_ends(self, edge: Edge, most_work: float) -> tuple[float, float]:
        """The nearest scales on each side of the edge at which an interval leaves no doubt."""
        for start, side, is_shown in (
            (edge.passes_at, 1, self._is_shown_enough),
            (edge.fails_at, -1, self._is_shown_too_low),
        ):
            for step in _STEPS_TO_AN_END:
                if self.work > most_work or is_shown(self.at(start * step**side)):
                    break
        tried = self.samples.items()
        low = (scale for scale, sample in tried if scale <= _rounded(edge.fails_at) and self._is_shown_too_low(sample))
        high = (scale for scale, sample in tried if scale >= _rounded(edge.passes_at) and self._is_shown_enough(sample))
        return max(low, default=0.0), min(high, default=math.inf)

    def curve(self, critical_scale: float | None, interval: tuple[float, float] | None) -> ScaleCurve:
        points = [
            ScalePoint(
                scale=scale,
                runs=sample.size,
                failures=sample.failures,
                undecided=sample.undecided,
                coverage_interval=coverage_interval(sample, thresholds.INTERVAL_RISK),
            )
            for scale, sample in sorted(self.samples.items())
        ]
        return ScaleCurve(
            algorithm=self.case.algorithm.name,
            claim=self.case.claim.id,
            mdp=self.case.mdp.name,
            engine=self.case.settings.engine,
            eta=self.case.settings.eta,
            target=1 - self.allowed,
            points=tuple(points),
            critical_scale=critical_scale,
            interval=interval,
            work=self.work,
        )
