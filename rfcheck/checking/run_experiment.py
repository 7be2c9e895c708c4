"""A claim about runs on one model, as the judge sees it. One trial is one whole run."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from rfcheck.checking import confirmations
from rfcheck.checking.fidelity import fidelity_of, may_pool_unsaid
from rfcheck.checking.playing import WORK_OF_A_PROCEDURE, Measurements, Order, play, suits_lanes
from rfcheck.checking.work import at_eta, cost_ratio, on_finest_engine, start_work
from rfcheck.claims.case import Case
from rfcheck.claims.monitor import Detail, Measurement
from rfcheck.claims.run_claim import procedure_of
from rfcheck.claims.tightest import DEPTH
from rfcheck.engine.settings import DEFAULT_ETA
from rfcheck.judge import sizes, thresholds
from rfcheck.judge.budget import SECOND, Budget
from rfcheck.judge.experiment import Experiment, Fidelity
from rfcheck.judge.sample import Sample
from rfcheck.native.vectors import LANES

_RUNS_WITH_SLACK = 20
_EXACT_WORK_NEAR_DELTA = 1.6e7  # of a run that is played exactly because the claim fails about as often as it may
_RUNS_OF_A_DEPTH = 8


def slack_at_first(index: int) -> Detail:
    """The first few runs of a sample also measure the slack."""
    return Detail.SLACK if index < _RUNS_WITH_SLACK else Detail.VERDICT


class SharedRuns:
    """The first sample of cases that differ only in their claim. Each run is played once, for all of them."""

    def __init__(self, cases: Sequence[Case], run_work: float | None) -> None:
        self.cases, self.run_work = tuple(cases), run_work
        self.seed: int | None = None
        self.played: list[Measurements] = []

    def draw(self, claim: str, seed: int, runs: range) -> list[Measurement] | None:
        """None for any seed but the first that was asked for."""
        if self.seed is None:
            self.seed, self.cases = seed, tuple(case.but(seed=seed) for case in self.cases)
        if seed != self.seed:
            return None
        order = Order(self.cases, range(len(self.played), runs.stop), slack_at_first, self.run_work)
        self.played += play([order], label_of(self.cases))[0]
        column = [case.claim.id for case in self.cases].index(claim)
        return [run[column] for run in self.played[runs.start : runs.stop]]


class RunExperiment(Experiment):
    """`run_work` is about what one run costs, where a pilot has shown that."""

    unit = "runs"
    how_to_declare = (
        "Have the lemma return (left, right, most), where left ≤ most and the last two are the same in every run. Or "
        "give it within=(low, high), a range for both sides. A bound under a prior must not read the model."
    )

    def __init__(
        self,
        case: Case,
        run_work: float | None = None,
        detail: Detail | Callable[[int], Detail] = Detail.VERDICT,
        *,
        label: str | None = None,
        shared: SharedRuns | None = None,
        may_be_exact: bool = True,
    ) -> None:
        self.case, self.run_work, self.detail, self.label = case, run_work, detail, label
        self.shared, self.may_be_exact = shared, may_be_exact
        self._seeded: dict[int, Case] = {}  # one object for each seed, so that its runs can restart one another
        claim, is_procedure = case.claim, procedure_of(case.claim) is not None
        self.quantifier, self.open_constant = claim.quantifier, claim.open_constant
        self.allowed_failure = case.allowed_failure
        self.trial_work = WORK_OF_A_PROCEDURE if is_procedure else (run_work or 0.0) + start_work(case.algorithm)
        self.eta = 0.0 if is_procedure else case.settings.eta or 0.0
        self.skips_episodes = self.eta > 0 and claim.time_uniform and claim.episodes == "all"
        self.how_to_decide = (
            "It has stopped improving, and may only be slow: a larger effort plays longer runs."
            if is_procedure
            else "Their cost or worst case is known only within a bracket that holds the bound. A smaller model or "
            "smaller batches narrow it."
        )

    @cached_property
    def _fidelity(self) -> tuple[Fidelity, str]:
        return fidelity_of(self.case)

    @property
    def fidelity(self) -> Fidelity:
        return self._fidelity[0]

    @property
    def caveat(self) -> str:
        return self._fidelity[1]

    def case_at(self, seed: int) -> Case:
        if seed not in self._seeded:
            self._seeded[seed] = self.case.but(seed=seed)
        return self._seeded[seed]

    def order(self, seed: int, trials: range) -> Order:
        return Order((self.case_at(seed),), trials, self.detail, self.run_work)

    def draw(self, seed: int, trials: range) -> list[Measurement]:
        if self.shared is not None and (found := self.shared.draw(self.case.claim.id, seed, trials)) is not None:
            return found
        return [run[0] for run in play([self.order(seed, trials)], self.label)[0]]

    def finer(self, sample: Sample, work: float) -> "RunExperiment":
        """No finer than it takes. Failures near δ get the smallest batches, or exact runs where those are cheap."""
        if not self.eta or any(run.cut_off for run in sample.trials):
            return self
        run_work, episodes = sample.work / sample.size, max(run.episodes for run in sample.trials)
        is_near_delta = (sample.failures > 0 or sample.is_of_a_mean) and not self.case.claim.is_cost
        wanted = 1.01 * run_work * cost_ratio(self.eta, DEFAULT_ETA if is_near_delta else thresholds.FINE_ETA)
        allowed = min(work, max(wanted, _EXACT_WORK_NEAR_DELTA) if is_near_delta else wanted)
        (case,), run_work = on_finest_engine([self.case], episodes, run_work, allowed, self.may_be_exact)
        return self if case is self.case else RunExperiment(case, run_work, self.detail, label=self.label)

    def confirmations(self, candidate: Sample, budget: Budget) -> Iterator[tuple[Experiment, Sequence[int]]]:
        if may_pool_unsaid(self.case):  # a sound bound on the estimate by stage also holds for the pooled one
            pooled = RunExperiment(replace(self.case, algorithm=replace(self.case.algorithm, pooled=True)))
            yield from pooled.confirmations(replace(candidate, experiment=pooled), budget)
            return
        for case, runs, run_work in confirmations.plans(candidate, budget):
            limited = case.but(work_limit=20 * run_work + SECOND / 10)
            experiment = RunExperiment(limited, run_work, label=f"Confirming {case.claim.id}")
            planned = sizes.of_a_confirmation(experiment, runs, budget)
            if suits_lanes([case], planned[0]):  # a lane that is left empty costs as much
                planned = sorted({2 * LANES * math.ceil(size / (2 * LANES)) for size in planned})
            yield experiment, planned

    def depth(self, sample: Sample, finer: Experiment) -> float:
        """How far a batch overshoots can be the same in every run, and small by luck. So nearby η are tried too."""
        assert isinstance(finer, RunExperiment)
        case = self.case.but(seed=sample.seed, limit=finer.case.settings.limit)
        violated = [index for index, run in enumerate(sample.trials) if run.finding == "violated"][:_RUNS_OF_A_DEPTH]
        if case.claim.scalable or not case.claim.time_uniform or not violated:
            return 0.0
        runs = [(case, index) for index in violated]
        for step in range(1, _RUNS_OF_A_DEPTH + 1):
            runs.append((at_eta(case, self.eta * (1 - 0.031 * step)), violated[step % len(violated)]))
        orders = [Order((one,), range(index, index + 1), Detail.TRACE) for one, index in runs]
        return max(run[0].metrics.get(DEPTH, 0.0) for (run,) in play(orders))


def label_of(cases: Sequence[Case]) -> str:
    return f"{', '.join(case.claim.id for case in cases)} on {cases[0].mdp.name}"


def sample_of(case: Case, runs: int, detail: Detail = Detail.VERDICT) -> Sample:
    """The first runs of a case, from its own seed."""
    return Sample(RunExperiment(case, detail=detail), case.settings.seed).grow_to(runs)


def shared_samples(
    cases: Sequence[Case], seed: int, runs: int, detail: Detail | Callable[[int], Detail]
) -> list[Sample]:
    """A sample for each of these cases, which differ only in their claim, from the same runs."""
    seeded = tuple(case.but(seed=seed) for case in cases)
    played = play([Order(seeded, range(runs), detail)], label_of(cases))[0]
    return [Sample(RunExperiment(case), seed, [run[i] for run in played]) for i, case in enumerate(seeded)]


def played_case(sample: Sample) -> Case:
    """The case that a sample's runs were played from, with their seed."""
    return sample.experiment.case_at(sample.seed)
