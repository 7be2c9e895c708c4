"""Result records, and their JSON form."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Literal

from pydantic import Field

from rfcheck.checking.prove import ProofOutcome
from rfcheck.checking.run_experiment import played_case
from rfcheck.checking.stored import Record, versions
from rfcheck.checking.witness import AnyWitness
from rfcheck.claims.case import Case
from rfcheck.claims.monitor import TracePoint
from rfcheck.judge import evidence
from rfcheck.judge.quantifiers import Always
from rfcheck.judge.sample import Sample
from rfcheck.judge.verdicts import Judgement, Verdict, combined, doubted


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
    coverage_interval: tuple[float, float] | None = None  # at least 99%, Clopper–Pearson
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
    trace: tuple[TracePoint, ...] = ()  # only in files of earlier releases
    worst_case: dict[str, Any] | None = None  # the inputs of a lemma
    witness: str | None = None  # the path of the saved counterexample
    notes: tuple[str, ...] = ()
    work: float = 0.0
    counterexample: AnyWitness | None = Field(default=None, exclude=True, repr=False)
    sample: Any = Field(default=None, exclude=True, repr=False)  # the `Sample` of runs behind it, while in memory
    stage: str = Field(default="panel", exclude=True, repr=False)  # of the check, at which it was found

    @property
    def case(self) -> Case:
        """What its runs were played from."""
        return played_case(self.sample)

    def doubted(self, reason: str) -> "Result":
        """The result once something unconfirmed speaks against its claim."""
        return self.but(verdict=doubted(self.verdict)).noting(reason)

    def noting(self, *notes: str) -> "Result":
        return self.but(notes=(*self.notes, *notes))


class SearchSummary(Record):
    """How much the search for one claim covered."""

    claim: str
    probes: int  # the candidates tried
    runs: int
    work: float
    closest: float  # the mean ratio on the tightest candidate: 0 is far from a violation, 1 is at one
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
    proofs : dict
        By id, for each claim that could be proved: what `prove` returns.
    unchecked : tuple of str
        The algorithm's outputs that no claim read.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.check("ucbvi", ["optimism"], search=False).claims
    {'optimism': 'holds'}
    """

    format: Literal["rfcheck-check"] = "rfcheck-check"
    format_version: int = 3  # 2 had no proofs; 1 also had no `diverges`, scopes or unchecked outputs
    algorithm: str
    verdict: Verdict
    claims: dict[str, Verdict]
    seed: int
    effort: float
    results: tuple[Result, ...]
    scopes: dict[str, str] = Field(default_factory=dict)  # of each claim, over all of its models
    proofs: dict[str, ProofOutcome] = Field(default_factory=dict)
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

    def details(self) -> str:
        """What `--verbose` prints: a row for each model or case, and what the search tried."""
        return import_module("rfcheck.reporting.terminal").as_text(self, verbose=True)

    def _repr_html_(self) -> str:
        return import_module("rfcheck.reporting.display").html(self)

    def to_frame(self) -> Any:
        """The results as a pandas data frame, with a row for each claim and model."""
        return import_module("rfcheck.reporting.display").frame(self)

    @property
    def regressed(self) -> bool:
        return bool(self.drift)

    @property
    def witnesses(self) -> list[AnyWitness]:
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


def coverage_of(judgement: Judgement) -> dict[str, Any]:
    """The fields of a result that say how often a claim about a probability was kept."""
    sample = judgement.sample
    fields: dict[str, Any] = {"failures": sample.failures, "allowed_failure": sample.experiment.allowed_failure}
    if sample.is_exact:
        return fields | {"coverage": 1 - evidence.summed_failure(sample)}
    fields["coverage"] = 1 - (sample.failures + sample.undecided) / sample.size
    if not isinstance(sample.experiment.quantifier, Always):
        fields["coverage_interval"] = coverage_interval(sample, judgement.risk)
    return fields


def coverage_interval(sample: Sample, risk: float) -> tuple[float, float]:
    least, most = evidence.failure_interval(sample, risk)
    return 1 - most, 1 - least


def median(values: Sequence[float]) -> Any:
    """The lower one, which stays finite beside infinite values. None if there are no values."""
    return float(sorted(values)[(len(values) - 1) // 2]) if len(values) else None
