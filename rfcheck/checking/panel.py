"""Judges claims on one model, in samples that grow only while the verdict is open. Only this can give `holds`."""

from collections.abc import Sequence
from dataclasses import replace

from rfcheck.checking.confirming import confirm, has_own_law, refutation
from rfcheck.checking.explanations import explained, not_applicable
from rfcheck.checking.fine_costs import with_fine_costs
from rfcheck.checking.fitting import Allowance, fit, is_cost, on_finest_engine
from rfcheck.checking.hypotheses import case_within_hypotheses
from rfcheck.checking.request import SECOND, Request, changed
from rfcheck.checking.results import Result, summarised
from rfcheck.checking.scope import count, scope_of
from rfcheck.checking.statistics import INTERVAL_RISK, runs_to_certify
from rfcheck.checking.trials import Order, extended, model_of_run, play, runs_in_python, samples, trial
from rfcheck.checking.verdicts import FINE_ETA, Sample, Verdict, hidden_factor
from rfcheck.checking.work import EXACT_CONFIRMATION, LEAST_RUNS, Budget, affordable_episodes, cost_ratio, round_down
from rfcheck.claims.catalogue import Assertion
from rfcheck.claims.claim import Case, Detail
from rfcheck.engine.settings import DEFAULT_ETA
from rfcheck.errors import InputError
from rfcheck.mdp.model import MDP

_FIRST_LOOK = 16  # enough to refute a claim that mostly fails, or to see that a sample will show nothing
_FIRST_LOOK_IF_DEAR, _DEAR_RUN = 4, SECOND / 2  # an earlier look, at runs that take this much work
_LATER_LOOKS = (2.5, 5, 10)
_RUNS_OF_AN_EXPERIMENT = 2
_RUNS_WITH_SLACK = 20
_EXACT_RUNS = 2
_FINEST_ETA = 1e-4
_WORK_TO_START = 2e5  # a run, which matters only where there are thousands of short ones
_MOST_RUNS = 100_000


def judge_model(request: Request, assertions: Sequence[Assertion], mdp: MDP, budget: Budget) -> list[Result]:
    """One result per claim. Claims with the same settings share their runs."""
    groups: dict[object, list[Case]] = {}
    results, declared = [], {assertion.claim.id: assertion.declared for assertion in assertions}
    for assertion in assertions:
        case = case_within_hypotheses(request, assertion, mdp)
        if case.claim.prior is not None:
            case = case_within_hypotheses(request, assertion, prior_model(case))
        if case.hypotheses_met and case.allowed_failure < 0:
            raise InputError(f"The failure probability of {case.claim.id} is {case.allowed_failure:g}, below 0.")
        if case.hypotheses_met:
            alone = case.claim.id if case.claim.experiment or case.draws_models else None
            groups.setdefault((case.settings, case.claim.length, case.claim.kind, alone), []).append(case)
        else:
            results.append(not_applicable(case))
    sanity = {a.claim.id for a in assertions if not a.declared or (budget.glances_at_sanity and a.claim.expected_of)}
    for cases in groups.values():
        scaled = budget.times(request.effort, any(map(runs_in_python, cases)))
        results += _Judge(request, scaled, sanity).judge(cases)
    results.sort(key=lambda result: list(declared).index(result.claim))
    return [r.but(declared=declared[r.claim], scope=scope_of([r])).noting(*mdp.origin.notes) for r in results]


def prior_model(case: Case) -> MDP:
    """A model that stands for the prior's draws, and gives formulas their sizes."""
    drawn = model_of_run(case, 0)
    return drawn.renamed(f"drawn from the prior, S={drawn.S},A={drawn.A},H={drawn.H}")


def judge_cases(request: Request, cases: Sequence[Case], runs: int) -> list[Result]:
    """Judge cases that share their runs, with the settings that they have."""
    judge = _Judge(request, Budget().times(request.effort, False), set())
    return [judge.settle(sample, verdict) for sample, verdict in judge.test(cases, [runs])]


def played(request: Request, cases: Sequence[Case], runs: int, detail: Detail | None = None) -> list[Sample]:
    """Fresh runs of cases that share them. By default the first few also measure the slack."""
    seed = request.fresh_seed()
    fresh = tuple(changed(case, seed=seed) for case in cases)
    return samples(fresh, play([Order(fresh, range(runs), _detail if detail is None else detail)], _label(cases))[0])


class _Judge:
    """Judges one group of cases, within one budget."""

    def __init__(self, request: Request, budget: Budget, sanity_checks: set[str]) -> None:
        self.request, self.budget, self.sanity_checks = request, budget, sanity_checks

    def judge(self, cases: Sequence[Case]) -> list[Result]:
        runs = self.request.runs or max(map(self._runs_needed, cases))
        # A constant, or a mean over models, cannot be taken from a few finer runs, so all of them are finer.
        needs_fine = any(is_cost(case) and (case.guarantee.open_constant or case.draws_models) for case in cases)
        comfortable = self.budget.most if needs_fine else self.budget.comfortable
        allowance = Allowance(comfortable / max(runs, LEAST_RUNS), self.budget.most / LEAST_RUNS)
        planned, (cases, work) = cases, fit(self.request, cases, allowance)
        if not all(case.hypotheses_met for case in cases):  # fitting chose a K of which the theorem does not speak
            if planned[0].settings.engine == "exact":
                return self._judge_those_met(planned, cases)
            cases, work = fit(replace(self.request, episodes=planned[0].settings.episodes), planned, allowance)
        if not self.request.runs and cases[0].claim.kind == "always":  # more than the usual few only if they are cheap
            runs = min(runs, max(Budget.runs_of_an_invariant, int(self.budget.comfortable / (work + _WORK_TO_START))))
        elif not self.request.runs and runs > self._affordable_runs(work):  # δ cannot be shown, so they can only refute
            runs = max(LEAST_RUNS, int(self.budget.comfortable / (work + _WORK_TO_START)))
        glances = [_FIRST_LOOK_IF_DEAR] * (work >= _DEAR_RUN) + [_FIRST_LOOK]
        glances = [] if self.request.runs else [size for size in glances if size < runs]
        results = [self.settle(sample, verdict) for sample, verdict in self.test(cases, [runs], work, glances)]
        return self._with_exact_runs(with_fine_costs(results, self.budget))

    def _judge_those_met(self, planned: Sequence[Case], shortened: Sequence[Case]) -> list[Result]:
        K = count(planned[0].settings.last_episode)
        note = f"They are met at K = {K}, which exact runs do not reach at this effort: give that as episodes."
        met = [case for case, short in zip(planned, shortened, strict=True) if short.hypotheses_met]
        unmet = [not_applicable(case).noting(note) for case in shortened if not case.hypotheses_met]
        return [*(self.judge(met) if met else ()), *unmet]

    def test(
        self, cases: Sequence[Case], looks: Sequence[int], work: float | None = None, glances: Sequence[int] = ()
    ) -> list[tuple[Sample, Verdict]]:
        """One fresh sample, judged at each size in `looks` until it settles every claim. The looks share its risks.

        A glance at its first runs can end it too, but never gives a declared claim `holds`.
        """
        seed, sizes = self.request.fresh_seed(), [*glances, *looks]
        fresh = tuple(changed(case, seed=seed) for case in cases)
        levels = [self.request.alarms.spend() / len(sizes) for _ in cases]
        found, verdicts = [Sample(case) for case in fresh], list[Verdict]()

        def detail(index: int) -> Detail:
            return Detail.TRACE if self.budget.traced and index == 0 else _detail(index)

        for runs in sizes:
            trials = play([Order(fresh, range(found[0].runs, runs), detail, work)], _label(cases))[0]
            found = [extended(sample, trials, column) for column, sample in enumerate(found)]
            verdicts = [s.verdict(level, INTERVAL_RISK / len(looks)) for s, level in zip(found, levels, strict=True)]
            if runs in glances:
                glanced = [self._at_a_glance(sample, verdict) for sample, verdict in zip(found, verdicts, strict=True)]
                if all(glanced):
                    return list(zip(found, filter(None, glanced), strict=True))
            elif not any(
                v == "inconclusive" and _more_runs_could_tell(s) for s, v in zip(found, verdicts, strict=True)
            ):
                break
        return list(zip(found, verdicts, strict=True))

    def _at_a_glance(self, sample: Sample, verdict: Verdict) -> Verdict | None:
        """The verdict, if the rest of the sample could hardly change it."""
        if verdict == "refuted":
            return verdict
        if sample.failures or sample.strength > 0:
            return None
        if sample.undecided == sample.runs or not any(m.informative for m in sample.measurements):
            return verdict
        # A sanity check only ever refutes, and one that fails often enough for that would have failed by now.
        is_clean = sample.informative and not sample.undecided and sample.runs >= _FIRST_LOOK
        return "holds" if is_clean and sample.case.claim.id in self.sanity_checks else None

    def settle(self, sample: Sample, verdict: Verdict) -> Result:
        """The result of a first sample, after a second one where it is open, near its bound, or refuted by batches."""
        is_near = verdict == "holds" and sample.is_too_coarse and sample.case.claim.id not in self.sanity_checks
        if is_near or (verdict == "inconclusive" and _more_runs_could_tell(sample)):
            sample, verdict = self._second_sample(sample, verdict)
        if verdict != "refuted":
            return explained(sample, verdict)
        if has_own_law(sample.case):
            return refutation(sample)
        exact_work = self.budget.exact_confirmation if sample.case.claim.scalable else EXACT_CONFIRMATION
        result, faded = confirm(self.request, sample, exact_work=exact_work)
        if result is not None:
            return result
        if faded and self.request.engine is None and sample.case.claim.time_uniform:
            return self._in_finer_batches(sample) or self._without_batches(sample)
        note = "These batched runs violate the claim, but fresh runs on a finer engine did not confirm it."
        return summarised(sample, "inconclusive").noting(note + " A larger effort buys more of them." * (not faded))

    def _second_sample(self, first: Sample, verdict: Verdict) -> tuple[Sample, Verdict]:
        """Fresh runs, more of them and finer."""
        case, work, runs = first.case, first.work / first.runs, max(first.runs, self._runs_needed(first.case))
        is_fixed = self.request.runs is not None or case.claim.kind == "always"
        is_clean = not first.failures and not case.guarantee.in_expectation
        later = [int(factor * runs) for factor in _LATER_LOOKS]
        # If these runs are as clean, so many show the claim at a look's share of the risk, in fine batches.
        unseen = hidden_factor(FINE_ETA) if first.is_too_coarse else 1.0
        enough = runs_to_certify(case.allowed_failure / unseen, INTERVAL_RISK / (1 + len(later)))
        looks = [first.runs] if is_fixed else [min(max(enough, runs), later[0] - 1)] * is_clean + later
        if case.settings.eta is not None and case.claim.length != "endless" and not first.cut_off:
            # No finer than it takes. Failures near δ get the finest batches, or exact runs where those are cheap.
            is_near = not is_clean and not is_cost(case)
            needed = 1.01 * work * cost_ratio(case.settings.eta, DEFAULT_ETA if is_near else FINE_ETA)
            cheap = is_near * 4 * min(self.budget.most, Budget().most * self.request.effort) / looks[-1]
            allowed = min(4 * self.budget.most / looks[0 if is_clean else -1], max(needed, cheap))
            (case,), work = on_finest_engine(self.request, [case], max(first.episodes), work, allowed)
        if not is_fixed:
            looks = sorted({min(size, self._affordable_runs(work)) for size in looks})
        is_futile = is_clean and not is_fixed and looks[-1] < self._runs_needed(case)
        if is_futile or (case.settings == first.case.settings and looks[-1] <= first.runs):
            return first, verdict
        return self.test([case], looks, work)[0]

    def _in_finer_batches(self, overshot: Sample) -> Result | None:
        """An overshoot can come before a true violation and hide it, so whole runs are played at a tenth of η."""
        case, eta = overshot.case, overshot.case.settings.eta or 0.0
        runs = self.request.runs or self._runs_needed(case)
        finer = changed(case, eta=float(f"{eta / 10:.2g}"), work_limit=self.budget.most / runs)
        whole = trial([finer], 0, Detail.TRACE) if eta / 10 >= _FINEST_ETA else None  # it goes on after a violation
        if whole is None or whole.out_of_work:
            return None
        finer = changed(finer, work_limit=3 * self.budget.most / runs)
        return self.settle(*self.test([finer], [runs], whole.work, [_FIRST_LOOK] * (runs > _FIRST_LOOK))[0])

    def _without_batches(self, overshot: Sample) -> Result:
        """Judge on the exact engine, from now on, a claim that only batches violate."""
        case = overshot.case
        self.request.overshot.add(case.claim.id)
        if self.request.episodes is not None:  # a K that was meant for batches is played as far as exact runs can go
            reach = affordable_episodes(case, self.budget.most / LEAST_RUNS)
            case = changed(case, limit=min(reach, case.settings.limit))
        exact = self.judge([changed(case, engine="exact", eta=None, work_limit=None)])[0]
        if exact.verdict == "holds" and (exact.episodes or 0) < (self.request.episodes or 0):
            exact = exact.but(verdict="inconclusive").noting("Exact runs do not reach the K that was asked for.")
        return exact.noting(
            f"Batched runs at η = {case.settings.eta:g} violate it, but that fades as η falls: a batch overshoots. "
            "So it is judged on exact runs alone."
        )

    def _with_exact_runs(self, results: list[Result]) -> list[Result]:
        """Batches skip episodes, so a claim about every episode is also followed through the start of exact runs."""
        wanted = [result for result in results if self._needs_exact_runs(result)]
        if not wanted:
            return results
        cases = [result.sample.case for result in wanted]
        # What batches hide of a bound that scales is allowed for already; a lemma could fail at any single episode.
        all_scale = all(case.claim.scalable for case in cases)
        work = self.budget.comfortable / (5 if all_scale else 1)
        after = {result.claim: result for result in wanted}
        # A few long runs would miss a failure that has only some chance, so many short ones come first.
        needs_many = any(not case.claim.scalable and self._runs_needed(case) >= LEAST_RUNS for case in cases)
        for runs in [LEAST_RUNS] * needs_many + [_EXACT_RUNS]:
            limit = min(min(affordable_episodes(case, work / runs), case.settings.limit) for case in cases)
            exact = [changed(case, engine="exact", eta=None, limit=limit, work_limit=None) for case in cases]
            for sample in played(self.request, exact, runs, Detail.VERDICT):
                if (result := after[sample.case.claim.id]).verdict != "refuted":
                    after[result.claim] = self._after_exact_runs(result, sample, work / runs)
        return [after.get(result.claim, result) for result in results]

    def _needs_exact_runs(self, result: Result) -> bool:
        case = result.sample.case
        is_open = result.verdict in ("holds", "inconclusive")
        is_wanted = is_open and result.claim not in self.sanity_checks and self.request.engine is None
        return is_wanted and result.eta is not None and case.claim.time_uniform and not case.guarantee.in_expectation

    def _after_exact_runs(self, result: Result, exact: Sample, work: float) -> Result:
        if exact.failures and exact.case.claim.kind == "always":
            return refutation(exact)
        if exact.failures:
            latest = max((m.place.episode for m in exact.measurements if m.place), default=0)
            case = changed(exact.case, limit=min(round_down(4 * latest + 10), exact.case.settings.limit))
            work *= case.settings.limit / exact.case.settings.limit
            runs = self._runs_needed(case)
            looks = sorted({min(int(factor * runs), self._affordable_runs(work)) for factor in (1, *_LATER_LOOKS)})
            ((sample, verdict),) = self.test([case], looks, work, [_FIRST_LOOK])
            if verdict in ("refuted", "inconclusive"):
                return refutation(sample) if verdict == "refuted" else explained(sample, verdict)
        return result.but(exact_episodes=min(exact.episodes))

    def _runs_needed(self, case: Case) -> int:
        if case.claim.kind == "always":
            return _RUNS_OF_AN_EXPERIMENT if case.claim.experiment else self.budget.runs_of_an_invariant
        return LEAST_RUNS if case.guarantee.in_expectation else max(LEAST_RUNS, runs_to_certify(case.allowed_failure))

    def _affordable_runs(self, work: float) -> int:
        return min(max(int(4 * self.budget.most / (work + _WORK_TO_START)), LEAST_RUNS), _MOST_RUNS)


def _detail(index: int) -> Detail:
    return Detail.SLACK if index < _RUNS_WITH_SLACK else Detail.VERDICT


def _label(cases: Sequence[Case]) -> str:
    return f"{', '.join(case.claim.id for case in cases)} on {cases[0].mdp.name}"


def _more_runs_could_tell(sample: Sample) -> bool:
    return sample.case.guarantee.in_expectation or sample.undecided < sample.case.allowed_failure * sample.runs
