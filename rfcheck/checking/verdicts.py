"""From the runs of one case to its verdict, and from many verdicts to one."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.checking.statistics import INTERVAL_RISK, Bet, Failures, bet_against, excess_rate
from rfcheck.claims.claim import Case, Measurement
from rfcheck.claims.costs import batch_allowance
from rfcheck.errors import InputError

Verdict = Literal["refuted", "diverges", "inconclusive", "holds", "measured", "vacuous"]
PRECEDENCE: tuple[Verdict, ...] = ("refuted", "diverges", "inconclusive", "holds", "measured", "vacuous")

# Here regret and stopping times are within 2% of their limits, and about one crossing in seven goes unseen.
FINE_ETA = 0.03
# A run whose closeness passed this might have crossed its bound between two replannings.
_NEAR = 0.6
# A mean with no trivial bound is judged as if capped at this many times its bound.
CAP = 10


def combined(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict of several claims or models together."""
    return min(verdicts, key=PRECEDENCE.index, default="vacuous")


def hidden_factor(eta: float) -> float:
    """A random walk that is only looked at every η of its length shows a share 1/(1 + √η) of its crossings."""
    return 1 + math.sqrt(eta)


@dataclass
class Sample:
    """What the runs of one case showed. Every run that was started is in it."""

    case: Case
    measurements: list[Measurement] = field(default_factory=list)
    work: float = 0.0
    stopped: int = 0
    cut_off: int = 0
    episodes: list[int] = field(default_factory=list)  # how far each run went
    _failures_at: Counter[int] = field(default_factory=Counter, init=False, repr=False)
    _counted: int = field(default=0, init=False, repr=False)

    @property
    def runs(self) -> int:
        return len(self.measurements)

    @property
    def is_per_episode(self) -> bool:
        """Whether the probability is of a violation at one fixed episode, and not anywhere in the run."""
        return self.case.episodes == "each" and self.case.claim.time_uniform and self.case.claim.kind != "always"

    @property
    def failures_by_episode(self) -> Counter[int]:
        for measurement in self.measurements[self._counted :]:
            self._failures_at.update({episode: int(violated) for episode, violated in measurement.by_episode})
        self._counted = self.runs
        return self._failures_at

    @property
    def failures(self) -> int:
        """The runs that violated the claim; for a claim at each episode, at the episode where most did."""
        if not self.is_per_episode:
            return sum(m.finding == "violated" for m in self.measurements)
        if not self.failures_by_episode and any(m.finding == "violated" for m in self.measurements):
            raise InputError(f"The claim {self.case.claim.id} cannot be judged at each episode, only at all at once.")
        return max(self.failures_by_episode.values(), default=0)

    @property
    def undecided(self) -> int:
        undecided = sum(m.finding == "undecided" for m in self.measurements)
        return min(max(undecided, self.cut_off), self.runs - self.failures) if self.is_per_episode else undecided

    @property
    def informative(self) -> bool:
        """Whether the bound was non-vacuous in most runs."""
        return 2 * sum(m.informative for m in self.measurements) > self.runs

    @property
    def counts(self) -> Failures:
        return Failures(self.runs, self.failures, self.undecided, self.case.allowed_failure)

    @property
    def coverage_interval(self) -> tuple[float, float]:
        return self.counts.coverage_interval

    @property
    def is_too_coarse(self) -> bool:
        """Whether its runs came so near the bound that finer batches might tell another story."""
        if (self.case.settings.eta or 0) <= FINE_ETA or self.case.claim.length == "endless":
            return False
        return not self.case.guarantee.open_constant and any(m.closeness > _NEAR for m in self.measurements)

    @property
    def hidden_factor(self) -> float:
        """By about how much the true failure rate exceeds that seen at the replannings."""
        eta = self.case.settings.eta
        if eta is None or not self.case.claim.time_uniform or self.is_per_episode:
            return 1.0
        return hidden_factor(eta) if self.failures or self.is_too_coarse else 1.0

    @property
    def strength(self) -> float:
        """Evidence against the claim per run: a sample like this one has a p-value near exp(−runs·strength)."""
        if self.case.guarantee.open_constant:
            return 0.0
        if self.case.guarantee.in_expectation:
            return self._bets()[0].growth
        rate = excess_rate(self.failures / self.runs, self.case.allowed_failure)
        return max(rate - math.log(self._comparisons) / self.runs, 0.0)

    @property
    def p_value(self) -> float:
        """The chance of evidence this strong if the claim is true. Undecided runs count for the claim."""
        if self.case.guarantee.open_constant:
            return 1.0
        if self.case.guarantee.in_expectation:
            return self._bets()[0].p_value
        return min(self._comparisons * self.counts.p_value, 1.0)

    @property
    def _comparisons(self) -> int:
        return max(len(self.failures_by_episode), 1) if self.is_per_episode else 1

    def verdict(self, level: float, risk: float = INTERVAL_RISK) -> Verdict:
        """`refuted` errs with probability `level`, and `holds` with `risk`/2, for a size that was fixed beforehand."""
        case = self.case
        if self.p_value <= level:
            return "refuted"
        if case.guarantee.open_constant:
            return "measured" if self.constant is not None else "inconclusive"
        if not self.informative and (self.failures == 0 or case.guarantee.in_expectation):
            return "vacuous"
        if case.guarantee.in_expectation:
            return "holds" if self._bets()[1].p_value <= risk / 2 else "inconclusive"
        if case.allowed_failure >= 1:
            return "vacuous"
        return "holds" if self.counts.show_claim(risk, self.hidden_factor) else "inconclusive"

    @property
    def constant(self) -> float | None:
        """The smallest multiplier on the bound that fits these runs, where the theorem leaves it open."""
        ratios = sorted(m.closeness if m.is_final else math.inf for m in self.measurements)
        if self.case.guarantee.in_expectation:
            fitted = fmean(ratios)
        else:
            fitted = ratios[max(math.ceil((1 - self.case.allowed_failure) * self.runs) - 1, 0)]
        return fitted if math.isfinite(fitted) else None

    @property
    def span(self) -> tuple[float, float]:
        """What the measured side of a claim in expectation must lie within."""
        spans = [m.span or (0.0, math.inf) for m in self.measurements]
        return min(least for least, _ in spans), max(most for _, most in spans)

    @property
    def _sides(self) -> tuple[Floats, Floats]:
        case, measurements = self.case, self.measurements
        left = np.array([m.measured or 0.0 for m in measurements])
        return left, np.array([case.bound if case.guarantee.bound else m.bound or 0.0 for m in measurements])

    @property
    def judged_range(self) -> tuple[float, float]:
        """The range that the tests of a mean take its values to lie in: the `span`, where that is known."""
        (left, right), (least, most) = self._sides, self.span
        # A lemma's side that may be negative, or that is random, has no known range, and is given one from its size.
        is_signed = self.case.claim.function is not None and (left.min() < least or right.min() <= 0)
        if math.isinf(most):
            most = CAP * float(np.abs([*right, *(left if is_signed else ())]).max())
        # Small values do not rule out a rare one of the size of a return, which could balance them all.
        return float(min(-most, left.min(), -self.case.mdp.H)) if is_signed else least, most

    def _bets(self) -> tuple[Bet, Bet]:
        """The evidence that the mean violates its bound, and that it satisfies it."""
        case, (left, right) = self.case, self._sides
        is_final = np.array([m.is_final for m in self.measurements])
        if not np.isfinite(right).all():
            return (Bet(math.inf, 0.0), Bet()) if case.claim.at_least == (right.max() > 0) else (Bet(), Bet(0, 0.0))
        (least, most), is_capped = self.judged_range, math.isinf(self.span[1])
        smallest, largest = (right[0], right[0]) if right.min() == right.max() else (min(least, right.min()), most)

        def above(factor: float) -> Bet:
            return bet_against(left - factor * right, least - factor * max(largest, right.max()))

        def below(factor: float) -> Bet:
            if is_capped and (case.claim.at_least or left.max() > most or not is_final.all()):
                return Bet()
            return bet_against(factor * right - np.where(is_final, left, most), factor * smallest - most)

        allowance = batch_allowance(case)
        return (below(1 / allowance), above(1.0)) if case.claim.at_least else (above(allowance), below(1.0))
