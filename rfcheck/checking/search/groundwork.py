"""What the searches of one check need not each do in turn: computing their margins, and playing the same extremes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rfcheck.checking.request import SECOND, Request, changed
from rfcheck.checking.search import computed
from rfcheck.checking.search.bench import Prediction
from rfcheck.checking.search.probes import Probe
from rfcheck.checking.trials import Trial, extended
from rfcheck.checking.verdicts import Sample
from rfcheck.claims.catalogue import Assertion
from rfcheck.claims.claim import Case
from rfcheck.engine.executor import Ahead

# It is spent only on a model where failure is predicted, so a correct algorithm never pays it.
_CONFIRMING_WORK = 30 * SECOND
_WORK_OF_A_MONITOR = 0.15  # as a share of a run's


class Forecast(NamedTuple):
    optimiser: computed.Optimiser
    first: Ahead[Prediction | None]


def work_factor(cases: Sequence[Case]) -> float:
    """About how much more a run takes for all these cases than for one. Each keeps the reach that it has alone."""
    return 1 + _WORK_OF_A_MONITOR * (len(cases) - 1)


class Groundwork:
    """For these claims, which are searched in this order."""

    def __init__(self, request: Request, assertions: Sequence[Assertion] = ()) -> None:
        self.request, self.waiting = request, {assertion.claim.id: assertion for assertion in assertions}
        self._forecasts: dict[tuple[str, bool], list[Forecast]] = {}
        self._samples: dict[tuple[str, str], Sample] = {}

    def begin(self, *, may_thread: bool) -> None:
        """Start on every claim's margin, while the panel's runs go on."""
        for assertion in self.waiting.values():
            self.forecasts(assertion, may_thread=may_thread)

    def forecasts(self, assertion: Assertion, *, may_thread: bool = False) -> list[Forecast]:
        """One for each design. They depend on the engine, which the panel can change."""
        request = self.request
        if (key := (assertion.claim.id, request.is_batched(assertion))) not in self._forecasts:
            self._cancel(assertion.claim.id)
            allowance = _CONFIRMING_WORK * request.effort * (1 if request.algorithm.batchable else 2)
            optimisers = computed.optimisers(request, assertion, allowance)
            self._forecasts[key] = [
                Forecast(one, Ahead(one.best_of_fresh_starts, may_thread=may_thread)) for one in optimisers
            ]
        return self._forecasts[key]

    def drop(self, claim: str) -> None:
        """No more is needed for this claim."""
        self.waiting.pop(claim, None)
        self._cancel(claim)

    def _cancel(self, claim: str) -> None:
        for forecast in (one for (id, _), found in self._forecasts.items() if id == claim for one in found):
            forecast.first.cancel()

    def shared(self, probe: Probe, case: Case) -> tuple[Case, ...]:
        """The case, and then those of the later claims that would play the very same runs on this probe."""
        if case.settings.engine != "batched" or case.claim.function is not None:  # a lemma can cost more than its run
            return (case,)
        plain = case.settings.but(seed=0, work_limit=None)
        later = (a for id, a in self.waiting.items() if id != case.claim.id and a.claim.function is None)
        cases = [probe.case(self.request, a, case.mdp) for a in later if (a.claim.id, repr(probe)) not in self._samples]
        others = [other for other in cases if other is not None and other.settings == plain]
        if others and case.settings.work_limit:
            case = changed(case, work_limit=case.settings.work_limit * work_factor([case, *others]))
        return case, *(replace(other, settings=case.settings) for other in others)

    def keep(self, probe: Probe, cases: Sequence[Case], trials: Sequence[Trial]) -> None:
        """Put by what these runs showed of the later claims."""
        for column, case in enumerate(cases[1:], 1):
            self._samples[case.claim.id, repr(probe)] = extended(Sample(case), trials, column)

    def take(self, claim: str, probe: Probe) -> Sample | None:
        """What an earlier claim's runs showed of this one."""
        return self._samples.pop((claim, repr(probe)), None)
