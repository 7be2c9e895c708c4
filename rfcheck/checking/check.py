"""A whole check: the panel, the search, and their verdict."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.panel import OWN_MODEL_BUDGET, Budget, default_panel, judge_model
from rfcheck.checking.request import Request
from rfcheck.checking.results import Outcome, Result, SearchSummary, claim_verdicts, overall_verdict
from rfcheck.checking.search.explore import search_claim
from rfcheck.checking.search.shrink import smallest_refutation
from rfcheck.claims.catalogue import Assertion, assertions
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
    chosen = assertions(algorithm, claims)
    if claims is None and models is not None:
        chosen = [assertion for assertion in chosen if assertion.claim.models is None]
    if not chosen:
        raise InputError(f"{algorithm.name} makes no claim that can be checked on a model of your own.")
    if rewards is None:
        return chosen
    return [assertion._replace(guarantee=replace(assertion.guarantee, rewards=rewards)) for assertion in chosen]


def run_check(
    request: Request,
    chosen: Sequence[Assertion],
    models: Sequence[MDP] | None = None,
    *,
    search: bool = True,
    budget: Budget | None = None,
) -> Outcome:
    """Judge the claims on the user's models, or on the panel and then by the search."""
    results = _on_models(request, chosen, models, budget)
    searches: list[SearchSummary] = []
    if search:
        results, searches = _searched(request, chosen, models, results)
    return outcome_of(request, sorted(results, key=_in_order(chosen)), searches=tuple(searches))


def outcome_of(request: Request, results: list[Result], **more: Any) -> Outcome:
    return Outcome(
        algorithm=request.algorithm.name,
        verdict=overall_verdict(results),
        claims=claim_verdicts(results),
        seed=request.seed,
        effort=request.effort,
        results=tuple(results),
        **more,
    )


def _in_order(chosen: Sequence[Assertion]) -> Any:
    order = [assertion.claim.id for assertion in chosen]
    return lambda result: order.index(result.claim)


def _is_over(request: Request, results: Sequence[Result]) -> bool:
    return request.fail_fast and any(result.verdict == "refuted" for result in results)


def _on_models(
    request: Request, chosen: Sequence[Assertion], models: Sequence[MDP] | None, budget: Budget | None
) -> list[Result]:
    work: dict[MDP, list[Assertion]] = {}
    for assertion in sorted(chosen, key=lambda assertion: assertion.claim.models is None):  # the quickest first
        panel = assertion.claim.models or default_panel
        for mdp in models or panel(request.algorithm):
            work.setdefault(mdp, []).append(assertion)
    results: list[Result] = []
    for mdp, wanted in work.items():
        if _is_over(request, results):
            break
        refuted = {result.claim for result in results if result.verdict == "refuted"} if models is None else set()
        # Once the verdict is settled, the other claims make do with fewer models.
        tested = Counter(result.claim for result in results) if refuted else Counter()
        open_claims = [a for a in wanted if a.claim.id not in refuted and tested[a.claim.id] < _MODELS_ONCE_REFUTED]
        results += judge_model(request, open_claims, mdp, budget or (OWN_MODEL_BUDGET if models else Budget()))
    return results


def _searched(
    request: Request, chosen: Sequence[Assertion], models: Sequence[MDP] | None, results: list[Result]
) -> tuple[list[Result], list[SearchSummary]]:
    searchable = [a for a in chosen if a.claim.models is None and a.claim.monitor and not a.guarantee.open_constant]
    summaries = []
    for assertion in searchable:
        if _is_over(request, results):
            break
        refuted = [result for result in results if result.verdict == "refuted"]
        known = next((result for result in refuted if result.claim == assertion.claim.id), None)
        if known is None:
            # Once the verdict is settled, the other claims get a shorter search.
            share = (0.3 if refuted else 1.0) / len(searchable)
            found, summary = search_claim(request, assertion, models, share, shrink=not request.fail_fast)
            summaries.append(summary)
        else:
            found = smallest_refutation(request, known.sample, confirm_as_is=False) if models is None else None
        if found is not None:
            results = [*results, found.but(declared=assertion.declared)]
    return results, summaries


def with_saved_witnesses(outcome: Outcome, folder: Path | None, target: object) -> Outcome:
    """The outcome with its witnesses told where the algorithm came from, and written under `folder` if given."""
    results = []
    for result in outcome.results:
        if result.counterexample is not None:
            witness = result.counterexample.model_copy(update={"target": target if isinstance(target, str) else None})
            path = None if folder is None else str(witness.save_under(folder))
            result = result.but(counterexample=witness, witness=path)
        results.append(result)
    return outcome.model_copy(update={"results": tuple(results)})
