"""From the runs of one case to its verdict, and from many verdicts to one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from rfcheck.checking.statistics import INTERVAL_RISK, binomial_tail, clopper_pearson, excess_rate
from rfcheck.claims.claim import Case, Measurement
from rfcheck.claims.costs import batch_allowance

Verdict = Literal["refuted", "diverges", "inconclusive", "holds", "measured", "vacuous"]
PRECEDENCE: tuple[Verdict, ...] = ("refuted", "diverges", "inconclusive", "holds", "measured", "vacuous")


def combined(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict of several claims or models together."""
    return min(verdicts, key=PRECEDENCE.index, default="vacuous")


@dataclass
class Sample:
    """What the runs of one case showed. Every run that was started is in it."""

    case: Case
    measurements: list[Measurement] = field(default_factory=list)
    work: float = 0.0
    stopped: int = 0
    cut_off: int = 0

    @property
    def runs(self) -> int:
        return len(self.measurements)

    @property
    def failures(self) -> int:
        return sum(m.finding == "violated" for m in self.measurements)

    @property
    def undecided(self) -> int:
        return sum(m.finding == "undecided" for m in self.measurements)

    @property
    def informative(self) -> bool:
        """Whether the bound said something in most runs."""
        return 2 * sum(m.informative for m in self.measurements) > self.runs

    @property
    def coverage_interval(self) -> tuple[float, float]:
        """Undecided runs count as failures for the lower end, and as successes for the upper."""
        kept = self.runs - self.failures - self.undecided
        return clopper_pearson(kept, self.runs)[0], clopper_pearson(kept + self.undecided, self.runs)[1]

    @property
    def strength(self) -> float:
        """Evidence against the claim per run: a sample like this one has a p-value near exp(−runs·strength)."""
        if self.case.guarantee.open_constant:
            return 0.0
        if self.case.guarantee.in_expectation:
            return self._mean_rates()[0]
        return excess_rate(self.failures / self.runs, self.case.allowed_failure)

    @property
    def p_value(self) -> float:
        """The chance of evidence this strong if the claim is true. Undecided runs count for the claim."""
        if self.case.guarantee.in_expectation or self.case.guarantee.open_constant:
            return math.exp(-self.runs * self.strength)
        return binomial_tail(self.failures, self.runs, self.case.allowed_failure)

    def verdict(self, level: float) -> Verdict:
        """`level` is this test's share of the false-alarm budget. The sample's size must have been fixed beforehand."""
        case = self.case
        if self.p_value <= level:
            return "refuted"
        if case.guarantee.open_constant:
            return "measured" if self.constant is not None else "inconclusive"
        if not self.informative and (self.failures == 0 or case.guarantee.in_expectation):
            return "vacuous"
        if case.guarantee.in_expectation:
            return "holds" if self.runs * self._mean_rates()[1] >= -math.log(INTERVAL_RISK / 2) else "inconclusive"
        if case.claim.kind == "always":
            return "inconclusive" if self.undecided else "holds"
        if case.allowed_failure >= 1:
            return "vacuous"
        return "holds" if 1 - self.coverage_interval[0] <= case.allowed_failure else "inconclusive"

    @property
    def constant(self) -> float | None:
        """The smallest multiplier on the bound that fits these runs, where the theorem leaves it open."""
        ratios = sorted(m.closeness if m.is_final else math.inf for m in self.measurements)
        if self.case.guarantee.in_expectation:
            fitted = fmean(ratios)
        else:
            fitted = ratios[max(math.ceil((1 - self.case.allowed_failure) * self.runs) - 1, 0)]
        return fitted if math.isfinite(fitted) else None

    def _mean_rates(self) -> tuple[float, float]:
        """Evidence per run that the mean cost breaks its bound, and that it keeps it."""
        case, (least, most) = self.case, self.measurements[0].span or (0.0, math.inf)
        if math.isinf(most):  # a cost with no ceiling is cut at one, which can only lower its mean
            most, has_ceiling = 10 * case.bound, False
        else:
            has_ceiling = True
        width = max(most - least, math.ulp(1.0))
        low = fmean(min(((m.measured or 0.0) - least) / width, 1.0) for m in self.measurements)
        high = fmean(((m.measured or 0.0) - least) / width if m.is_final else 1.0 for m in self.measurements)
        allowance = batch_allowance(case)

        def above(bound: float) -> float:
            return excess_rate(low, (bound - least) / width)

        def below(bound: float) -> float:
            return excess_rate(1 - high, 1 - (bound - least) / width) if has_ceiling else 0.0

        if case.claim.at_least:
            return below(case.bound / allowance), above(case.bound)
        return above(case.bound * allowance), math.inf if case.bound >= most and has_ceiling else below(case.bound)
