"""A whole check: the panel, the search, and their verdict."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from operator import call
from pathlib import Path
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.calculated import refute_by_calculation, sizes_to_calculate
from rfcheck.checking.fitting import planned_case
from rfcheck.checking.hypotheses import panel_within_hypotheses
from rfcheck.checking.outcome import on_interrupt, outcome_of
from rfcheck.checking.panel import judge_model, prior_model
from rfcheck.checking.playing import runs_in_python
from rfcheck.checking.prove import ProofOutcome
from rfcheck.checking.proved_claims import beside_its_proof, proof_in_a_check
from rfcheck.checking.rates import follow_rates
from rfcheck.checking.request import Request
from rfcheck.checking.results import Outcome, Result, SearchSummary, claim_verdicts
from rfcheck.checking.run_results import run_result
from rfcheck.checking.search.explore import search_claim
from rfcheck.checking.search.smaller_cases import smaller_refutation
from rfcheck.checking.vacuity import advice, shorter_horizon
from rfcheck.checking.work import OWN_MODEL_WORK, PANEL_WORK, QUICK_WORK
from rfcheck.claims.known_claims import claims_made
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.executor import spread
from rfcheck.errors import InputError
from rfcheck.judge.budget import Work
from rfcheck.judge.verdicts import COULD_NOT_FAIL
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve

_MODELS_ONCE_REFUTED = 2
_SHARE_ONCE_REFUTED = 0.15  # of its search, that each other claim gets
TRY_LEARNS = "An ordinary learner can claim `learns`: give --claim learns, or guarantees=['learns']."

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


def chosen_claims(
    algorithm: Algorithm, claims: Iterable[Any] | None, models: Sequence[MDP] | None, rewards: Any = None
) -> list[RunClaim]:
    """The claims to check. By default, a user's own models get only the claims that speak of any model."""
    chosen = claims_made(algorithm, claims)
    if claims is None and models is not None:
        chosen = [claim for claim in chosen if claim.takes_any_model]
    if not chosen:
        raise InputError(f"{algorithm.name} makes no claim that can be checked on a model of your own. {TRY_LEARNS}")
    return chosen if rewards is None else [replace(claim, rewards=rewards) for claim in chosen]


def run_check(
    request: Request,
    claims: Sequence[RunClaim],
    models: Sequence[MDP] | None = None,
    *,
    search: bool = True,
    work: Work | None = None,
) -> Outcome:
    """Judge the claims on the user's models, or on the panel and then by the search."""
    usual = OWN_MODEL_WORK if models else QUICK_WORK if request.quick else PANEL_WORK
    check = _Check(request, claims, models, work or usual, search)
    with on_interrupt(check.outcome):
        check.judge_models()
        check.prove()
        check.search()
        check.advise()
    return check.outcome()


class _Check:
    def __init__(
        self, request: Request, claims: Sequence[RunClaim], models: Sequence[MDP] | None, work: Work, search: bool
    ) -> None:
        self.request, self.claims, self.models, self.work = request, claims, models, work
        self.results: list[Result] = []
        self.searches: list[SearchSummary] = []
        self.proofs: dict[str, ProofOutcome] = {}
        self._by_name: dict[str, MDP] = {}
        about_all_models = [claim for claim in claims if search and claim.models is None and claim.prior is None]
        self._searched = [claim for claim in about_all_models if not claim.open_constant]
        self._fitted = [claim for claim in about_all_models if claim.open_constant]

    @property
    def refuted(self) -> dict[str, Result]:
        return {result.claim: result for result in reversed(self.results) if result.verdict == "refuted"}

    @property
    def is_over(self) -> bool:
        return self.request.fail_fast and bool(self.refuted)

    def outcome(self) -> Outcome:
        order = [claim.id for claim in self.claims]
        results = sorted(self.results, key=lambda result: order.index(result.claim))
        request, more = self.request, {"searches": tuple(self.searches), "proofs": dict(self.proofs)}
        return outcome_of(request.algorithm.name, results, request.seed, request.effort, **more)

    def judge_models(self) -> None:
        by_model: dict[MDP, list[RunClaim]] = {}
        for claim in sorted(self.claims, key=lambda claim: claim.models is None):  # quickest first
            for mdp in self._models_of(claim):
                by_model.setdefault(mdp, []).append(claim)
        for mdp, claims in by_model.items():
            if self.is_over:
                return
            self.results += judge_model(self.request, list(filter(self._is_wanted, claims)), mdp, self.work)

    def _is_wanted(self, claim: RunClaim) -> bool:
        """Once the check's verdict is settled, the other claims make do with fewer of the panel's models."""
        if not self.refuted or self.models is not None:
            return True
        tested = sum(result.claim == claim.id for result in self.results)
        return claim.id not in self.refuted and tested < _MODELS_ONCE_REFUTED

    def _models_of(self, claim: RunClaim) -> Sequence[MDP]:
        models = self.models or (claim.models(self.request.algorithm) if claim.models else self._panel_of(claim))
        if claim.prior is None:
            return models
        # A model only lends the prior its sizes, if the prior reads them at all.
        cases = (planned_case(self.request, claim, mdp) for mdp in reversed(models))
        return list({prior_model(case).name: case.mdp for case in cases}.values())[::-1]

    def _panel_of(self, claim: RunClaim) -> Sequence[MDP]:
        """The same object for a model each time, so that the claims on it share their runs."""
        return [self._by_name.setdefault(mdp.name, mdp) for mdp in panel_within_hypotheses(self.request, claim)]

    def prove(self) -> None:
        for claim in self.claims:
            on_own_models = [result for result in self.results if result.claim == claim.id and self.models]
            if (proof := proof_in_a_check(self.request, claim, on_own_models)) is not None:
                self.proofs[claim.id] = proof
        self.results = [beside_its_proof(result, self.proofs.get(result.claim)) for result in self.results]

    def search(self) -> None:
        for claim in self._searched:
            if self.is_over:
                return
            if (proof := self.proofs.get(claim.id)) is None or proof.sizes:
                self.results += [beside_its_proof(result, proof) for result in self._search_for(claim)]
        for claim in self._fitted:
            if not self.is_over and (found := follow_rates(self.request, claim, self.models)) is not None:
                self.results.append(found)

    def _search_for(self, claim: RunClaim) -> list[Result]:
        """A refutation, or a smaller one than the panel's; or else what speaks against the claim unconfirmed."""
        if (known := self.refuted.get(claim.id)) is not None:
            smaller = None if self.models else smaller_refutation(self.request, known.sample)
            return [] if smaller is None else [run_result(smaller, found_by="search", stage=known.stage)]
        share = _SHARE_ONCE_REFUTED if self.refuted else 1.0
        shrink = not self.request.fail_fast
        results, summary = search_claim(self.request, claim, self.models, share, shrink=shrink)
        self.searches.append(summary)
        if self.models is None and all(result.verdict != "refuted" for result in results):
            for size in sizes_to_calculate(self.request, claim):
                if (refutation := refute_by_calculation(self.request.algorithm, claim, size)) is not None:
                    return [refutation]
        return results

    def advise(self) -> None:
        """Say what to do about each vacuous claim: on the first of the panel's models, or on each of the user's.

        On the user's, also name a horizon that would do for a claim that the budget of work left open.
        """
        if self.refuted:
            return
        verdicts, advised, questions = claim_verdicts(self.results), set[str](), list[tuple[int, Callable[[], str]]]()
        for index, result in enumerate(self.results):
            if not result.declared or result.sample is None:
                continue
            is_wanted = self.models is not None or (verdicts[result.claim] == "vacuous" and result.claim not in advised)
            if result.verdict == "vacuous" and is_wanted:
                advised.add(result.claim)
                questions.append((index, partial(advice, result.sample, self.work, self.request.effort)))
            if result.verdict in ("vacuous", "inconclusive") and self.models is not None:
                questions.append((index, partial(shorter_horizon, self.request, result.sample, self.work)))
        in_python = any(runs_in_python(self.results[index].case) for index, _ in questions)
        tasks = [(ask,) for _, ask in questions]
        answers = starmap(call, tasks) if in_python else spread(call, tasks)
        for (index, _), answer in zip(questions, answers, strict=True):
            if answer:
                others = [note for note in self.results[index].notes if note != COULD_NOT_FAIL]
                self.results[index] = self.results[index].but(notes=(*others, answer))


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
