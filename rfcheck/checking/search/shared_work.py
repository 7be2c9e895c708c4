"""What the searches of one check hold in common: the optimisers of their margins, and runs on the same extremes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from rfcheck.checking.playing import Measurements
from rfcheck.checking.request import Request
from rfcheck.checking.run_experiment import RunExperiment
from rfcheck.checking.search import computed
from rfcheck.checking.search.candidates import Candidate
from rfcheck.claims.case import Case
from rfcheck.claims.monitor import Detail, Measurement
from rfcheck.claims.run_claim import RunClaim
from rfcheck.judge.budget import SECOND
from rfcheck.judge.sample import Sample

# It is spent only on a model where failure is predicted, so a correct algorithm never pays it.
_CONFIRMING_WORK = 30 * SECOND
_WORK_OF_A_MONITOR = 0.15  # as a share of a run's


def _work_factor(cases: Sequence[Case]) -> float:
    """About how much more a run takes for all these cases than for one. Each keeps the reach that it has alone."""
    return 1 + _WORK_OF_A_MONITOR * (len(cases) - 1)


class SharedSearchWork:
    """For these claims, which are searched in this order."""

    def __init__(self, request: Request, claims: Sequence[RunClaim] = ()) -> None:
        self.request, self.waiting = request, {claim.id: claim for claim in claims}
        self._optimisers: dict[tuple[str, bool], list[computed.Optimiser]] = {}
        self._samples: dict[tuple[str, str], Sample] = {}

    def begin(self) -> None:
        """Draw the seeds of every claim's optimisers."""
        for claim in self.waiting.values():
            self.optimisers(claim)

    def optimisers(self, claim: RunClaim) -> list[computed.Optimiser]:
        """One for each family. They depend on the engine, which the panel can change."""
        request = self.request
        if (key := (claim.id, request.is_batched(claim))) not in self._optimisers:
            allowance = _CONFIRMING_WORK * request.effort * (1 if request.algorithm.batchable else 2)
            self._optimisers[key] = computed.optimisers(request, claim, allowance)
        return self._optimisers[key]

    def drop(self, claim: str) -> None:
        """No more is needed for this claim."""
        self.waiting.pop(claim, None)

    def fellows(self, candidate: Candidate, case: Case) -> tuple[Case, ...]:
        """The case, and then those of the later claims that would play the very same runs on this candidate."""
        if case.settings.engine != "batched" or case.claim.function is not None:  # a lemma can cost more than its run
            return (case,)
        plain = case.settings.but(seed=0, work_limit=None)
        later = (claim for id, claim in self.waiting.items() if id != case.claim.id and claim.function is None)
        cases = [
            candidate.case(self.request, one, case.mdp)
            for one in later
            if (one.id, repr(candidate)) not in self._samples
        ]
        others = [other for other in cases if other is not None and other.settings == plain]
        if others and case.settings.work_limit:
            case = case.but(work_limit=case.settings.work_limit * _work_factor([case, *others]))
        return case, *(replace(other, settings=case.settings) for other in others)

    def keep(self, candidate: Candidate, cases: Sequence[Case], played: Sequence[Measurements]) -> list[Measurement]:
        """Put by what these runs showed of the later claims, and give what they showed of the first."""
        for found in chain.from_iterable(played):
            found.work /= _work_factor(cases)
        for column, case in enumerate(cases[1:], 1):
            experiment, runs = RunExperiment(case, detail=Detail.PILOT), [run[column] for run in played]
            self._samples[case.claim.id, repr(candidate)] = Sample(experiment, case.settings.seed, runs)
        return [run[0] for run in played]

    def take(self, claim: str, candidate: Candidate) -> Sample | None:
        """What an earlier claim's runs showed of this one."""
        return self._samples.pop((claim, repr(candidate)), None)
