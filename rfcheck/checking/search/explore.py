"""The search for one claim: try the extremes, follow the computed margin, draw random probes, and climb."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from rfcheck.checking.confirming import confirmed, runs_to_refute
from rfcheck.checking.fitting import is_at_stop, trivial_epsilon
from rfcheck.checking.request import SECOND, Request, changed, with_own_delta
from rfcheck.checking.results import Result, SearchSummary
from rfcheck.checking.search import computed, probes
from rfcheck.checking.search.bench import START_WORK
from rfcheck.checking.search.groundwork import Groundwork, work_factor
from rfcheck.checking.search.probes import Probe
from rfcheck.checking.search.shrink import smallest_refutation
from rfcheck.checking.trials import Order, extended, play, runs_in_python
from rfcheck.checking.verdicts import Sample
from rfcheck.checking.work import affordable_episodes
from rfcheck.claims.catalogue import Assertion
from rfcheck.claims.claim import Case, Detail
from rfcheck.mdp.model import MDP
from rfcheck.progress import track

_WORK = 3 * SECOND
_WORK_IN_PYTHON = 9 * SECOND
_SWEEP_UNTIL, _DRAW_UNTIL = 0.6, 0.75  # shares of the budget; the climb has the rest
_LONG_RUN = 0.4  # a share of the budget, on top of it
_BUILDING_WORK = 2e6  # of a probe's model
_FIRST_RUNS = 2
_GENERATION = 8
_CONTENDERS = 6
_MOST_RUNS_OF_A_CONTENDER = 24
_MOST_GENERATIONS = 100
_MOST_ATTEMPTS = 4
_DRAWN_GENERATIONS, _MOST_TOGETHER = 8, 4
_PROGRESS = 0.02  # in score
_PATIENCE = 8  # generations without progress, for leads that are near a violation; fewer for far ones


@dataclass
class _Lead:
    probe: Probe
    sample: Sample
    dismissed: bool = False

    @property
    def closeness(self) -> float:
        return fmean(min(m.closeness, 1.0) for m in self.sample.measurements)

    @property
    def score(self) -> float:
        """Margins steer the search before any run fails, and failures after."""
        return self.closeness + self.sample.failures / self.sample.runs

    @property
    def evidence(self) -> float:
        """About −log of the p-value. It only picks what to confirm."""
        return self.sample.strength * self.sample.runs


class _Search:
    def __init__(
        self, request: Request, assertion: Assertion, share: float, groundwork: Groundwork, may_move: bool, shrink: bool
    ) -> None:
        self.request, self.assertion, self.share, self.groundwork = request, assertion, share, groundwork
        self.may_move, self.may_shrink = may_move, shrink and may_move
        self.random = np.random.default_rng(request.fresh_seed())
        self.leads: list[_Lead] = []
        self.not_reached: list[str] = []
        self.spent, self.unbudgeted, self.attempts = 0.0, 0.0, 0
        self.found: Result | None = None
        self.budget = self.work_per_run = 0.0
        self.is_computed = False  # a computed margin has covered the sizes, which leaves the climb less to do
        self.is_dense = not request.algorithm.takes_told_sizes

    @property
    def is_over(self) -> bool:
        return self.found is not None or self.spent >= self.budget

    def sweep(self, candidates: list[Probe]) -> None:
        request = self.request
        first = next(filter(None, (probe.case(request, self.assertion) for probe in candidates)), None)
        self.budget = self.share * request.effort * (_WORK_IN_PYTHON if first and runs_in_python(first) else _WORK)
        # Batched runs end by themselves, and are cut off only if very dear. Exact ones are as long as they may be.
        self.work_per_run = self.budget / (30 if request.is_batched(self.assertion) else 400)
        generations = [candidates[i : i + _GENERATION] for i in range(0, len(candidates), _GENERATION)]
        for generation in track(generations, f"Searching for a model that breaks {self.assertion.claim.id}"):
            if self.found is not None:
                return
            if self.spent < _SWEEP_UNTIL * self.budget:
                self._try(generation, is_shared=True)
            else:
                self.not_reached += [_describe(case) for p in generation if (case := p.case(request, self.assertion))]

    def compute(self) -> None:
        """Try out the model at which each design is predicted to fail. A miss lowers the trust in its predictions."""
        forecasts = self.groundwork.forecasts(self.assertion)
        for optimiser, first in track(forecasts, f"Computing where {self.assertion.claim.id} is closest to failing"):
            if self.found is not None:
                return
            for attempt in range(_MOST_ATTEMPTS - 1):
                if self.found is not None or (prediction := optimiser.best() if attempt else first.result()) is None:
                    break
                if (sample := optimiser.try_out(prediction)) is None:
                    self.not_reached += computed.beyond_reach(prediction, optimiser.allowance)
                    if self.request.algorithm.count_based:
                        self.is_computed = True
                    else:  # outputs that depend on the order of the data can vary more than is predicted
                        self._try([replace(prediction.probe, patience=4)])
                    break
                self.leads.append(lead := _Lead(prediction.probe, sample))
                if lead.evidence >= computed.SUSPECT:
                    self._refute(lead)
                lead.dismissed = True
            self.unbudgeted += optimiser.spent

    def run_long(self) -> None:
        """One long run of a tiny model, for a fault that only many visits show. Batched runs are all that long."""
        if self.found is None and not self.request.is_batched(self.assertion):
            patience, before = _LONG_RUN * self.budget / self.work_per_run, self.spent
            self._try([replace(probes.tiny_probe(self.request.algorithm, self.assertion), patience=patience)], runs=1)
            self.spent, self.unbudgeted = before, self.unbudgeted + self.spent - before

    def draw(self) -> None:
        generations = math.ceil(_DRAWN_GENERATIONS * self.request.effort * self.share**0.5)
        played, limit = 0, _DRAW_UNTIL * self.budget
        dearest = _GENERATION * (3 * probes.PATIENCE_WHEN_DRAWN * self.work_per_run + _BUILDING_WORK + START_WORK)
        for generation in track(range(generations), f"Trying random models against {self.assertion.claim.id}"):
            if generation < played:
                continue
            if self.found is not None or self.spent >= limit:
                break
            # Those that the budget is sure to reach are played together, so that no worker waits for the slowest.
            together = min(max(int((limit - self.spent) / dearest), 1), generations - played, _MOST_TOGETHER)
            self._try([probes.draw_probe(self.random, self.is_dense) for _ in range(together * _GENERATION)], runs=1)
            played += together

    def climb(self) -> None:
        """It ends early once several generations in a row have come no closer."""
        record, stalled = 0.0, 0
        for _ in track(range(_MOST_GENERATIONS), f"Tightening the closest probes of {self.assertion.claim.id}"):
            contenders = self._contenders()
            best = max((lead.score for lead in contenders if lead.sample.runs > _FIRST_RUNS), default=0.0)
            record, stalled = (best, 0) if best > record + _PROGRESS else (record, stalled + 1)
            patience = self.request.effort * _PATIENCE * (record**2 if self.is_computed else 0.2 + record)
            if self.is_over or not contenders or stalled > patience:
                return
            # A lead that is ahead by luck falls back as it gets more runs.
            enough = _MOST_RUNS_OF_A_CONTENDER * min(contenders[0].score, 1.0)
            unsure = [lead for lead in contenders if lead.sample.runs < max(enough, _FIRST_RUNS + 1)]
            self._play([(lead, lead.sample.runs) for lead in unsure])
            self._follow_up(unsure)
            if self.may_move and not self.is_over:
                contenders = self._contenders()
                ranks = np.minimum(self.random.geometric(0.4, _GENERATION), len(contenders)) - 1
                self._try([probes.neighbour(contenders[rank].probe, self.random) for rank in ranks if rank >= 0])
            elif not unsure:
                return

    def _contenders(self) -> list[_Lead]:
        """The best leads, with at most half of them of one family, so that one dead end cannot take all the runs."""
        chosen: list[_Lead] = []
        for lead in sorted(self.leads, key=lambda lead: -lead.score):
            alike = sum(other.probe.family == lead.probe.family for other in chosen)
            if not lead.dismissed and lead.score > 0 and 2 * alike < _CONTENDERS and len(chosen) < _CONTENDERS:
                chosen.append(lead)
        return chosen

    def _prepare(self, probe: Probe) -> _Lead | None:
        request = self.request
        if probe.entries(self.is_dense) > self.budget / 1000 or (case := probe.case(request, self.assertion)) is None:
            return None
        work = self.work_per_run * (probe.patience if case.settings.engine == "exact" else min(probe.patience, 1))
        if case.settings.engine == "exact" and request.episodes is None and probe.episodes > 100:
            episodes = min(affordable_episodes(case, work), case.settings.last_episode)
            case = with_own_delta(changed(case, **{"limit" if request.algorithm.stops else "episodes": episodes}))
            if probe.numbers.get("rare", 1) * episodes < 1:  # a state that is never reached shows nothing
                probe = replace(probe, numbers={**probe.numbers, "rare": float(f"{min(10 / episodes, 0.5):.1g}")})
                case = replace(case, mdp=probe.model(request.algorithm) or case.mdp)
        awaits_stop = is_at_stop(case) and request.epsilon is None
        if awaits_stop and case.settings.engine == "exact" and probe.epsilon == probes.FINEST_EPSILON:  # never reached
            probe = replace(probe, epsilon=float(f"{0.3 * (trivial_epsilon(case) or 1):.1g}"))
            case = with_own_delta(changed(case, epsilon=probe.epsilon))
        case = changed(case, seed=request.fresh_seed(), work_limit=2 * work + 100 * probe.entries(self.is_dense))
        return _Lead(probe, Sample(case)) if case.hypotheses_met else None

    def _try(self, candidates: Sequence[Probe], runs: int = _FIRST_RUNS, is_shared: bool = False) -> None:
        leads, fresh = list[_Lead](), list[_Lead]()
        for probe in candidates:
            if is_shared and (sample := self.groundwork.take(self.assertion.claim.id, probe)) is not None:
                leads.append(_Lead(probe, sample))
                self.spent += sample.work + START_WORK * sample.runs
            elif (lead := self._prepare(probe)) is not None:
                leads.append(lead)
                fresh.append(lead)
        fresh.sort(key=lambda lead: -lead.probe.entries(self.is_dense))  # so that the workers end together
        self._play([(lead, runs) for lead in fresh], is_shared)
        self.leads += leads
        self.spent += _BUILDING_WORK * len(leads)
        cut_off = (lead for lead in leads if lead.sample.cut_off == runs and lead.probe.patience >= 1)
        self.not_reached += [_describe(lead.sample.case) for lead in cut_off]
        for first in range(0, len(leads), _GENERATION):
            self._follow_up(leads[first : first + _GENERATION])

    def _play(self, wanted: Sequence[tuple[_Lead, int]], is_shared: bool = False) -> None:
        orders = []
        for lead, runs in wanted:
            cases = self.groundwork.shared(lead.probe, lead.sample.case) if is_shared else (lead.sample.case,)
            orders.append(Order(cases, range(lead.sample.runs, lead.sample.runs + runs), Detail.PROBE))
        for (lead, _), order, trials in zip(wanted, orders, play(orders), strict=True):
            trials = [replace(trial, work=trial.work / work_factor(order.cases)) for trial in trials]
            self.groundwork.keep(lead.probe, order.cases, trials)
            extended(lead.sample, trials)
            self.spent += sum(trial.work + START_WORK for trial in trials)

    def _follow_up(self, leads: Sequence[_Lead]) -> None:
        """Give the most suspect lead more runs for as long as it fails more often than it may."""
        for lead in sorted(leads, key=lambda lead: (-lead.evidence, lead.sample.work))[:2]:
            sample = lead.sample
            while self.found is None and not lead.dismissed and sample.strength > 0:
                always_fails = sample.failures == sample.runs
                if lead.evidence >= computed.SUSPECT and (
                    sample.runs >= (4 if always_fails else 8) or math.isinf(lead.evidence)
                ):
                    self._refute(lead)
                elif self.spent > 2 * self.budget and not always_fails:
                    break
                elif sample.runs >= 16 and self._cost_to_refute(sample) > self.budget:
                    break  # the climb may well find a stronger one for less
                else:
                    self._play([(lead, sample.runs)])

    def _cost_to_refute(self, sample: Sample) -> float:
        return runs_to_refute(self.request, sample) * (sample.work / sample.runs + START_WORK)

    def _refute(self, lead: _Lead) -> None:
        lead.dismissed = True
        if self.attempts < _MOST_ATTEMPTS:
            self.attempts += 1
            if self.may_shrink:
                self.found = smallest_refutation(self.request, lead.sample, confirm_as_is=True)
            else:
                self.found = confirmed(self.request, lead.sample, found_by="search")

    def last_chance(self) -> None:
        """A lead that fails only a little too often is worth a large sample, now that nothing better turned up."""
        lead = max((lead for lead in self.leads if not lead.dismissed), key=lambda lead: lead.evidence, default=None)
        while self.found is None and lead and not lead.dismissed and lead.sample.strength > 0:
            if lead.evidence >= computed.SUSPECT:
                self._refute(lead)
            elif lead.sample.work + START_WORK * lead.sample.runs > self.budget:
                return
            else:
                self._play([(lead, lead.sample.runs)])

    def summary(self) -> SearchSummary:
        closest = max(self.leads, key=lambda lead: (lead.sample.runs > _FIRST_RUNS, lead.closeness), default=None)
        return SearchSummary(
            claim=self.assertion.claim.id,
            probes=len(self.leads),
            runs=sum(lead.sample.runs for lead in self.leads),
            work=self.spent + self.unbudgeted,
            closest=closest.closeness if closest else 0.0,
            closest_probe=_describe(closest.sample.case) if closest else None,
            not_reached=tuple(dict.fromkeys(self.not_reached)),
        )


def _describe(case: Case) -> str:
    settings = case.settings
    aim = f"ε = {settings.epsilon:g}" if settings.episodes is None else f"K = {settings.episodes:.3g}"
    return f"{case.mdp.name.removeprefix('search: ')}, {aim}"


def search_claim(
    request: Request,
    assertion: Assertion,
    models: Sequence[MDP] | None,
    share: float = 1.0,
    *,
    shrink: bool = True,
    groundwork: Groundwork | None = None,
) -> tuple[Result | None, SearchSummary]:
    """A refutation, if one is found within this share of the budget. The user's own models replace the families."""
    search = _Search(request, assertion, share, groundwork or Groundwork(request), models is None, shrink)
    if models is None:
        search.sweep(probes.extremes(request.algorithm, request.is_batched(assertion)))
        search.compute()
        search.run_long()
        search.draw()
    else:
        search.sweep(probes.over_settings(list(models)))
    search.climb()
    search.last_chance()
    return search.found, search.summary()
