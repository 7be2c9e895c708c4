"""Result records, and their JSON form."""

import math
from collections.abc import Sequence
from importlib import import_module
from statistics import fmean
from typing import Any, Literal

import numpy as np
from pydantic import Field

from rfcheck.checking.lemmas.witness import LemmaWitness
from rfcheck.checking.stored import Record, versions
from rfcheck.checking.verdicts import Sample, Verdict, combined
from rfcheck.checking.witness import Witness
from rfcheck.claims.claim import TracePoint
from rfcheck.engine.settings import MOST_EPISODES

_QUANTILES = (0.0, 0.1, 0.5, 0.9, 1.0)


class Result(Record):
    """One algorithm, claim and model. A field that does not apply is None."""

    algorithm: str
    claim: str
    mdp: str
    verdict: Verdict
    declared: bool = True  # False for a sanity check
    found_by: Literal["panel", "search"] = "panel"
    source: str = ""
    scope: str = ""  # the quantifiers and setting that were tested, and how far the runs reached
    sizes: tuple[int, int, int] | None = None  # (S, A, H)
    engine: str | None = None
    eta: float | None = None
    delta: float | None = None
    epsilon: float | None = None
    episodes: int | None = None  # the budget K, or where runs that had not stopped were cut off
    exact_episodes: int | None = None  # how far the exact runs went that batched ones were backed with
    runs: int = 0
    cost_runs: int | None = None  # the finer runs that `mean`, `slack` and `figures` of a batched cost come from
    failures: int | None = 0
    undecided: int = 0
    stopped: int | None = None
    informative: bool = False
    allowed_failure: float | None = None
    coverage: float | None = None
    coverage_interval: tuple[float, float] | None = None  # 99%, Clopper–Pearson
    p_value: float | None = None
    slack: float | None = None  # the median over runs; where a bracket stays open, of its smaller end
    slack_interval: tuple[float, float] | None = None  # the medians of both ends
    slack_quantiles: tuple[float, ...] | None = None  # least, 10%, median, 90%, most
    margin: float | None = None  # the least over runs
    bound: float | None = None  # the median over runs
    mean: float | None = None  # of the measured side
    constant: float | None = None  # for `measured`
    figures: dict[str, float] = Field(default_factory=dict)  # medians
    critical_scale: float | None = None  # of this one model; `rfcheck.sharpest` gives that of all
    critical_scale_interval: tuple[float, float] | None = None
    trace: tuple[TracePoint, ...] = ()
    worst_case: dict[str, Any] | None = None  # the policy and reward at the end of the traced run
    witness: str | None = None  # the path of the saved counterexample
    notes: tuple[str, ...] = ()
    work: float = 0.0
    counterexample: Witness | LemmaWitness | None = Field(default=None, exclude=True, repr=False)
    sample: Any = Field(default=None, exclude=True, repr=False)  # the `Sample` behind it, while in memory

    def noting(self, *notes: str) -> "Result":
        return self.but(notes=(*self.notes, *notes))


class SearchSummary(Record):
    """How much the search for one claim covered."""

    claim: str
    probes: int
    runs: int
    work: float
    closest: float  # the mean closeness on the tightest probe: 0 is far from a violation, 1 is at one
    closest_probe: str | None
    not_reached: tuple[str, ...]


class Drift(Record):
    """A significant change from a baseline."""

    claim: str
    mdp: str
    quantity: str
    before: float
    after: float
    p_value: float


class Outcome(Record):
    """A whole check. Printing it shows what the command line does.

    Attributes
    ----------
    verdict : str
        `holds`, `refuted`, `diverges`, `inconclusive`, `vacuous` or `measured`.
    claims : dict
        The verdict of each claim, by id.
    scopes : dict
        For each claim, the quantifiers and setting that were tested, and how far the runs reached.
    results : tuple of Result
        One for each claim and model.
    unchecked : tuple of str
        The algorithm's outputs that no claim read.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.check("ucbvi", ["optimism"], search=False).claims
    {'optimism': 'holds'}
    """

    format: Literal["rfcheck-check"] = "rfcheck-check"
    format_version: int = 2  # version 1 had no `diverges`, and recorded no scopes or unchecked outputs
    algorithm: str
    verdict: Verdict
    claims: dict[str, Verdict]
    seed: int
    effort: float
    results: tuple[Result, ...]
    scopes: dict[str, str] = Field(default_factory=dict)  # of each claim, over all of its models
    unchecked: tuple[str, ...] = ()  # the algorithm's outputs that no claim read
    searches: tuple[SearchSummary, ...] = ()
    drift: tuple[Drift, ...] | None = None  # None if no baseline was given
    notes: tuple[str, ...] = ()
    versions: dict[str, str] = Field(default_factory=versions)

    def __repr__(self) -> str:
        return f"Outcome({self.algorithm!r}: {self.verdict}; {self.claims})"

    def noting(self, *notes: str) -> "Outcome":
        return self.but(notes=(*self.notes, *notes))

    # Rendering lies a layer above, and is loaded only when it is asked for.
    def __str__(self) -> str:
        return import_module("rfcheck.reporting.terminal").as_text(self)

    def _repr_html_(self) -> str:
        return import_module("rfcheck.reporting.display").html(self)

    def to_frame(self) -> Any:
        """The results as a pandas data frame, with a row for each claim and model."""
        return import_module("rfcheck.reporting.display").frame(self)

    @property
    def regressed(self) -> bool:
        return bool(self.drift)

    @property
    def witnesses(self) -> list[Witness | LemmaWitness]:
        """The smallest counterexample of each refuted claim."""
        return [result.counterexample for result in self.refutations if result.counterexample is not None]

    @property
    def refutations(self) -> list[Result]:
        """The last refuting result of each claim, which is the one on the smallest model."""
        return list({result.claim: result for result in self.results if result.verdict == "refuted"}.values())


def claim_verdicts(results: list[Result]) -> dict[str, Verdict]:
    claims = dict.fromkeys(result.claim for result in results)
    return {claim: combined(result.verdict for result in results if result.claim == claim) for claim in claims}


def overall_verdict(results: list[Result]) -> Verdict:
    """A sanity check can refute an algorithm, but says nothing for the claims that it makes."""
    return combined(result.verdict for result in results if result.declared or result.verdict == "refuted")


def summarised(sample: Sample, verdict: Verdict, **more: Any) -> Result:
    """The result of a sample."""
    case, settings, measurements = sample.case, sample.case.settings, sample.measurements
    fields: dict[str, Any] = {}
    if not case.guarantee.in_expectation and not case.guarantee.open_constant:
        fields = {"failures": sample.failures, "allowed_failure": case.allowed_failure}
        fields["coverage"] = 1 - (sample.failures + sample.undecided) / sample.runs
        fields["coverage_interval"] = sample.coverage_interval if case.claim.kind == "probability" else None
    if slacks := [m.slack for m in measurements if m.slack is not None]:
        least, most = zip(*slacks, strict=True)
        fields["slack"], fields["slack_interval"] = median(least), (median(least), median(most))
        fields["slack_quantiles"] = tuple(np.quantile(least, _QUANTILES, method="lower").tolist())
    names = dict.fromkeys(name for m in measurements for name in m.metrics)
    measured = [m.measured for m in measurements if m.measured is not None]
    traced = next((m for m in measurements if m.trace), None)
    return Result(
        algorithm=case.algorithm.name,
        claim=case.claim.id,
        mdp=case.mdp.name,
        verdict=verdict,
        source=case.guarantee.source or case.claim.source,
        sizes=(case.mdp.S, case.mdp.A, case.mdp.H),
        engine="reference" if case.claim.experiment else settings.engine,
        eta=None if case.claim.experiment else settings.eta,
        delta=settings.delta,
        epsilon=settings.epsilon,
        episodes=None if case.claim.experiment or settings.last_episode == MOST_EPISODES else settings.last_episode,
        runs=sample.runs,
        undecided=sample.undecided,
        stopped=sample.stopped if case.algorithm.stops and not case.claim.experiment else None,
        informative=sample.informative,
        p_value=sample.p_value,
        margin=min((m.margin for m in measurements if m.margin is not None), default=None),
        bound=median([m.bound for m in measurements if m.bound is not None]),
        mean=fmean(measured) if measured and all(map(math.isfinite, measured)) else None,
        constant=sample.constant if case.guarantee.open_constant else None,
        figures={name: median([m.metrics[name] for m in measurements if name in m.metrics]) for name in names},
        trace=traced.trace if traced else (),
        worst_case=dict(traced.evidence) if traced and traced.evidence else None,
        work=sample.work,
        sample=sample,
        **{"failures": None, **fields, **more},
    )


def median(values: Sequence[float]) -> Any:
    """The lower one, which stays finite beside infinite values. None if there are no values."""
    return float(sorted(values)[(len(values) - 1) // 2]) if len(values) else None
