"""A whole check: the panel, the search, and their verdict."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from operator import call
from pathlib import Path
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.fitting import planned_case
from rfcheck.checking.hypotheses import panel_within_hypotheses
from rfcheck.checking.outcome import on_interrupt, outcome_of
from rfcheck.checking.panel import judge_model, prior_model
from rfcheck.checking.rates import follow_rates
from rfcheck.checking.request import Request
from rfcheck.checking.results import Outcome, Result, SearchSummary, claim_verdicts
from rfcheck.checking.search.explore import search_claim
from rfcheck.checking.search.groundwork import Groundwork
from rfcheck.checking.search.shrink import smallest_refutation
from rfcheck.checking.trials import runs_in_python
from rfcheck.checking.vacuity import advice, shorter_horizon
from rfcheck.checking.work import BUDGET_BEFORE_A_SEARCH, OWN_MODEL_BUDGET, Budget
from rfcheck.claims.catalogue import Assertion, assertions
from rfcheck.engine.executor import spread
from rfcheck.errors import InputError
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve

_MODELS_ONCE_REFUTED = 2

Models = Iterable[MDP | str | os.PathLike[str]] | MDP | str | os.PathLike[str]


def own_models(mdps: Models | None, horizon: int | None = None) -> list[MDP] | None:
    """The user's models, each with one start state and a name of its own."""
    if mdps is None:
        if horizon is not None:
            raise InputError("A horizon applies to your own models; give one too (--mdp, or mdps=).")
        return None
    given = [mdps] if isinstance(mdps, (MDP, str, os.PathLike)) else list(mdps)
    if not given:
        raise InputError("The list of models is empty.")
    models = [resolve(spec, horizon).with_fixed_start() for spec in given]
    names = [mdp.name for mdp in models]
    return [m.renamed(f"{m.name} #{i + 1}") if names.count(m.name) > 1 else m for i, m in enumerate(models)]


def chosen_assertions(
    algorithm: Algorithm, claims: Iterable[Any] | None, models: Sequence[MDP] | None, rewards: Any = None
) -> list[Assertion]:
    """The claims to check. By default, a user's own models get only the claims that speak of any model."""
    chosen = [_with_prior(assertion) for assertion in assertions(algorithm, claims)]
    if claims is None and models is not None:
        chosen = [assertion for assertion in chosen if assertion.claim.models is None]
    if not chosen:
        raise InputError(f"{algorithm.name} makes no claim that can be checked on a model of your own.")
    if rewards is None:
        return chosen
    return [assertion._replace(guarantee=replace(assertion.guarantee, rewards=rewards)) for assertion in chosen]


def _with_prior(assertion: Assertion) -> Assertion:
    """Any claim about runs can be made under a prior, which its guarantee gives."""
    claim, prior = assertion.claim, assertion.guarantee.prior
    if prior is None:
        return assertion
    if not callable(prior):
        raise InputError(f"The prior of {claim.id} must be a function of a NumPy generator, not {prior!r}.")
    if claim.models is not None or claim.monitor is None:
        raise InputError(f"{claim.id} has models of its own, so it cannot be made under a prior.")
    return assertion._replace(claim=replace(claim, prior=prior))


def run_check(
    request: Request,
    chosen: Sequence[Assertion],
    models: Sequence[MDP] | None = None,
    *,
    search: bool = True,
    budget: Budget | None = None,
) -> Outcome:
    """Judge the claims on the user's models, or on the panel and then by the search."""
    usual = OWN_MODEL_BUDGET if models else BUDGET_BEFORE_A_SEARCH if search and not request.fail_fast else Budget()
    check = _Check(request, chosen, models, budget or usual, search)
    with on_interrupt(check.outcome):
        check.judge_models()
        check.search()
        check.advise()
    return check.outcome()


class _Check:
    def __init__(
        self, request: Request, chosen: Sequence[Assertion], models: Sequence[MDP] | None, budget: Budget, search: bool
    ) -> None:
        self.request, self.chosen, self.models, self.budget = request, chosen, models, budget
        self.results: list[Result] = []
        self.searches: list[SearchSummary] = []
        self._by_name: dict[str, MDP] = {}
        open_ended = [a for a in chosen if search and a.claim.models is None and a.claim.monitor and not a.claim.prior]
        self._searched = [assertion for assertion in open_ended if not assertion.guarantee.open_constant]
        self._fitted = [assertion for assertion in open_ended if assertion.guarantee.open_constant]
        self._groundwork = Groundwork(request, self._searched)

    @property
    def refuted(self) -> dict[str, Result]:
        return {result.claim: result for result in reversed(self.results) if result.verdict == "refuted"}

    @property
    def is_over(self) -> bool:
        return self.request.fail_fast and bool(self.refuted)

    def outcome(self) -> Outcome:
        order = [assertion.claim.id for assertion in self.chosen]
        results = sorted(self.results, key=lambda result: order.index(result.claim))
        request, searches = self.request, tuple(self.searches)
        return outcome_of(request.algorithm.name, results, request.seed, request.effort, searches=searches)

    def judge_models(self) -> None:
        work: dict[MDP, list[Assertion]] = {}
        for assertion in sorted(self.chosen, key=lambda assertion: assertion.claim.models is None):  # quickest first
            for mdp in self._models_of(assertion):
                work.setdefault(mdp, []).append(assertion)
        for mdp, wanted in work.items():
            if self.is_over:
                return
            if self.refuted and self.models is None:  # the verdict is settled, so other claims make do with less
                tested = Counter(result.claim for result in self.results)
                wanted = [
                    a for a in wanted if a.claim.id not in self.refuted and tested[a.claim.id] < _MODELS_ONCE_REFUTED
                ]
            self.results += (found := judge_model(self.request, wanted, mdp, self.budget))
            for claim in self.refuted:
                self._groundwork.drop(claim)
            cases = [r.sample.case for r in found if r.sample and r.claim in self._groundwork.waiting]
            if cases and self.models is None and not self.refuted:  # most wrong algorithms do not come this far
                self._groundwork.begin(may_thread=not any(map(runs_in_python, cases)))

    def _models_of(self, assertion: Assertion) -> Sequence[MDP]:
        algorithm, claim = self.request.algorithm, assertion.claim
        models = self.models or (claim.models(algorithm) if claim.models else self._panel_of(assertion))
        if claim.prior is None:
            return models
        # A model only lends the prior its sizes, if the prior reads them at all.
        cases = (planned_case(self.request, assertion, mdp) for mdp in reversed(models))
        return list({prior_model(case).name: case.mdp for case in cases}.values())[::-1]

    def _panel_of(self, assertion: Assertion) -> Sequence[MDP]:
        """The same object for a model each time, so that the claims on it share their runs."""
        return [self._by_name.setdefault(mdp.name, mdp) for mdp in panel_within_hypotheses(self.request, assertion)]

    def search(self) -> None:
        for assertion in self._searched:
            if self.is_over:
                return
            if (known := self.refuted.get(assertion.claim.id)) is None:
                # Once the verdict is settled, the other claims get a shorter search.
                share, shrink = (0.3 if self.refuted else 1.0) / len(self._searched), not self.request.fail_fast
                found, summary = search_claim(
                    self.request, assertion, self.models, share, shrink=shrink, groundwork=self._groundwork
                )
                self.searches.append(summary)
            else:
                found = None if self.models else smallest_refutation(self.request, known.sample, confirm_as_is=False)
            self._groundwork.drop(assertion.claim.id)
            if found is not None:
                self.results.append(found.but(declared=assertion.declared))
        for assertion in self._fitted:
            if not self.is_over and (found := follow_rates(self.request, assertion, self.models)) is not None:
                self.results.append(found.but(declared=assertion.declared))

    def advise(self) -> None:
        """Say what to do about each vacuous claim: on the first of the panel's models, or on each of the user's.

        On the user's, also name a horizon that would do for a claim that the budget of work left open.
        """
        verdicts, advised, questions = claim_verdicts(self.results), set[str](), list[tuple[int, Callable[[], str]]]()
        for index, result in enumerate(self.results):
            if not result.declared or result.sample is None or self.refuted:
                continue
            is_wanted = self.models is not None or (verdicts[result.claim] == "vacuous" and result.claim not in advised)
            if result.verdict == "vacuous" and is_wanted:
                advised.add(result.claim)
                questions.append((index, partial(advice, result.sample, self.budget, self.request.effort)))
            if result.verdict in ("vacuous", "inconclusive") and self.models is not None:
                questions.append((index, partial(shorter_horizon, self.request, result.sample, self.budget)))
        in_python = any(runs_in_python(self.results[index].sample.case) for index, _ in questions)
        tasks = [(ask,) for _, ask in questions]
        answers = starmap(call, tasks) if in_python else spread(call, tasks)
        for (index, _), answer in zip(questions, answers, strict=True):
            self.results[index] = self.results[index].noting(*[answer] * bool(answer))


def with_saved_witnesses(outcome: Outcome, folder: Path | None, target: object) -> Outcome:
    """The outcome with its witnesses told where the algorithm came from, and written under `folder` if given."""
    results = []
    for result in outcome.results:
        if result.counterexample is not None:
            witness = result.counterexample.but(target=target if isinstance(target, str) else None)
            path = None if folder is None else str(witness.save_under(folder))
            result = result.but(counterexample=witness, witness=path)
        results.append(result)
    return outcome.but(results=tuple(results))
