"""A lemma at one value of each input, as the judge sees it. A violation is verified in high precision."""

from dataclasses import dataclass, replace

from rfcheck.checking.lemmas.cases import IN_DOUBLES, entries, ratio_of, sides_of, worked_again
from rfcheck.claims.scoring import SAYS_NOTHING, Sides
from rfcheck.judge.experiment import Experiment, Trial
from rfcheck.judge.sample import Sample, certain
from rfcheck.lemmas.inputs import Known
from rfcheck.lemmas.statement import Lemma

_WORK_TO_VERIFY, _LEAST_VERIFIED = 400_000, 4  # in entries of a case, of which each verification takes 200 more


@dataclass(kw_only=True, slots=True)
class CaseTrial(Trial):
    case: Known | None = None  # kept only where it is violated
    confirmed: str = ""  # how, once it has been verified


def trial_at(lemma: Lemma, case: Known) -> CaseTrial:
    """One that does not meet the hypotheses satisfies the lemma."""
    return _trial_of(sides_of(lemma, case), case)


def _trial_of(sides: Sides | None, case: Known) -> CaseTrial:
    if sides is None or sides.ratio == SAYS_NOTHING:
        return CaseTrial(finding="satisfied", non_vacuous=False, ratio=SAYS_NOTHING)
    if sides.ratio > 1:
        return CaseTrial(finding="violated", ratio=sides.ratio, measured=sides.left, bound=sides.right, case=case)
    return CaseTrial(finding="satisfied", ratio=sides.ratio, measured=sides.left, bound=sides.right)


def sides_in(trial: Trial) -> Sides | None:
    if trial.measured is None or trial.bound is None:
        return None
    return Sides(trial.ratio, trial.measured, trial.bound)


class CaseExperiment(Experiment):
    """With nothing drawn, its one outcome has probability 1."""

    how_to_decide = (
        "They pass the bound by less than the margin that is kept for rounding. Leave that much room, or write the "
        "lemma with math, NumPy and rfcheck.lemmas, which run in high precision."
    )

    def __init__(self, lemma: Lemma, case: Known) -> None:
        self.lemma, self.case, self.quantifier = lemma, case, lemma.quantifier

    @property
    def first_trials(self) -> int:
        return 1

    def exact(self) -> Sample | None:
        return certain(self, trial_at(self.lemma, self.case))

    def verify(self, sample: Sample, index: int) -> Trial:
        trial = sample.trials[index]
        if len(sample.verified) > max(_WORK_TO_VERIFY / (200 + entries(self.lemma, self.case)), _LEAST_VERIFIED):
            return replace(trial, finding="undecided", ratio=1.0)
        found = worked_again(self.lemma, trial.case)
        verified = _trial_of(found.sides, trial.case)
        if found.how == IN_DOUBLES and verified.finding != "violated" and self.lemma.drawn:
            return replace(verified, finding="undecided")  # many such draws together may be a true failure
        return replace(verified, confirmed=found.how)

    def method(self, sample: Sample) -> str:
        """How the sample was taken, as a result names it."""
        return "search"

    def tightest(self, sample: Sample) -> Sides | None:
        """The sides that are equal where the lemma is tight. None if it could not have failed."""
        return sides_in(sample.critical()) if self.allowed_failure < 1 else None

    def pilot_ratio(self, seed: int, is_summed: bool) -> float:
        """A quick estimate, which is above 1 where the judge should refute the lemma."""
        return ratio_of(sides_of(self.lemma, self.case))
