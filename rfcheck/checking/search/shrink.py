"""Shrinks a counterexample to few stages, states and actions, and to round numbers."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from rfcheck.arrays import Ints
from rfcheck.checking.confirming import confirmed
from rfcheck.checking.request import SECOND, Request, changed, with_own_delta
from rfcheck.checking.results import Result
from rfcheck.checking.search.bench import START_WORK
from rfcheck.checking.search.edits import Draft
from rfcheck.checking.shrinking import shrink
from rfcheck.checking.trials import Order, extended, play, sample_of
from rfcheck.checking.verdicts import FINE_ETA, Sample
from rfcheck.claims.catalogue import Assertion
from rfcheck.claims.claim import Case, Detail
from rfcheck.errors import UserCodeError

_WORK = 2 * SECOND
_ROUNDS = (4, 12, 16)  # a candidate that shows nothing in its first runs gets no more
_CANDIDATE_WORK = 4e6
_STRONG_ENOUGH = 0.55  # the strength of failing half the time, where δ = 0.1


def smallest_refutation(request: Request, suspect: Sample, *, confirm_as_is: bool) -> Result | None:
    """Shrink the suspect case and confirm it on fresh runs. If that fails, try the case as it is, if asked to."""
    start = _on_quickest_engine(request, suspect)
    could_tell = suspect.strength * sum(_ROUNDS) > 3 and start.work / start.runs * sum(_ROUNDS) < _WORK * request.effort
    small = _shrink(request, start, min(0.8 * suspect.strength, _STRONG_ENOUGH)) if could_tell else start
    if small is not start:
        if small.case.claim.kind != "always":  # its runs picked it, so they overstate it
            small = sample_of(changed(small.case, seed=request.fresh_seed()), sum(_ROUNDS), Detail.PROBE)
        if small.strength > 0 and (result := confirmed(request, small, found_by="search")):
            return result
    return confirmed(request, suspect, found_by="search") if confirm_as_is else None


def _on_quickest_engine(request: Request, suspect: Sample) -> Sample:
    """Long exact runs would use up the budget on a few candidates. The confirmation goes back to them if it can."""
    case = suspect.case
    may_batch = case.claim.scalable and request.is_batched(Assertion(case.claim, case.guarantee))
    if case.settings.engine == "batched" or not may_batch or suspect.work / suspect.runs < 4 * START_WORK:
        return suspect
    return sample_of(changed(case, engine="batched", eta=FINE_ETA, work_limit=None), 1, Detail.PROBE)


def _shrink(request: Request, suspect: Sample, wanted: float) -> Sample:
    """The simplest case found whose runs have at least the `wanted` strength."""
    spent = 0.0

    def attempt(_: Sample, case: Case) -> Sample | None:
        nonlocal spent
        spent += _CANDIDATE_WORK
        if not case.hypotheses_met:  # which include the setting
            return None
        sample = _test(changed(case, seed=request.fresh_seed()), wanted)
        spent += sample.work + START_WORK * sample.runs
        return sample if sample.runs == sum(_ROUNDS) and sample.strength >= wanted else None

    def simpler(best: Sample) -> Iterator[Case]:
        return _simpler_cases(request, best.case)

    return shrink(suspect, simpler, attempt, key=_identity, is_spent=lambda: spent > _WORK * request.effort)


def _identity(case: Case) -> Hashable:
    mdp, settings = case.mdp, case.settings
    tables = (mdp.lists.offsets, mdp.lists.states, mdp.lists.probabilities, mdp.required_rewards())
    return mdp.H, mdp.S, int(mdp.start), settings.but(seed=0), hash(tuple(table.tobytes() for table in tables))


def _test(case: Case, wanted: float) -> Sample:
    sample = Sample(case)
    for runs, share in zip(_ROUNDS, (1e-6, 0.5, 1.0), strict=True):
        try:
            extended(sample, play([Order((case,), range(sample.runs, sample.runs + runs), Detail.PROBE)])[0])
        except UserCodeError:  # many formulas leave out S = 1 or H = 1, which is no counterexample to them
            break
        if sample.strength < share * wanted:
            break
    return sample


def _simpler_cases(request: Request, case: Case) -> Iterator[Case]:
    """The boldest simplifications come first."""
    mdp, settings = case.mdp, case.settings
    if settings.delta < request.delta and case.guarantee.delta is None:
        yield changed(case, delta=request.delta)
    for draft in _simpler_models(Draft.of(mdp)):
        name = f"counterexample (S={draft.S}, A={draft.A}, H={draft.H})"
        yield with_own_delta(replace(case, mdp=draft.model(name, mdp.noisy_rewards)))
    if settings.episodes is not None and request.episodes is None and case.claim.length != "endless":
        for factor in (10**6, 10**3, 10):
            if settings.episodes >= 100 * factor:
                yield with_own_delta(changed(case, episodes=settings.episodes // factor))
    if settings.epsilon is not None and request.epsilon is None:
        for epsilon in (1.0, 0.1, 1e-2, 1e-3, 1e-4, 1e-5):
            if epsilon > settings.epsilon:
                yield with_own_delta(changed(case, epsilon=epsilon))


def _simpler_models(draft: Draft) -> Iterator[Draft]:
    H, S, A = draft.H, draft.S, draft.A
    if not (used := draft.reachable().any(axis=0)).all():
        yield draft.with_states(np.flatnonzero(used))
    for action in range(A if A > 1 else 0)[::-1][:4]:
        yield draft.with_actions(np.array([action]))
    yield from map(draft.with_stages, _fewer(H))
    yield from (draft.with_states(kept) for kept in _fewer(S) if draft.start in kept)
    yield from map(draft.with_actions, _fewer(A))
    if max(draft.stages, len(draft.rewards)) > 1:
        yield from map(draft.repeat_stage, dict.fromkeys((0, H - 1, H // 2)))
    if draft.start != 0:
        yield draft.with_states(np.roll(np.arange(S), -draft.start))
    yield from _rounder(draft)


def _fewer(count: int) -> Iterator[Ints]:
    """Indices that leave out a run of neighbours: a half, then a quarter, down to one, or to a sixteenth of many."""
    size = count // 2
    while size >= max(count // 16, 1):
        for end in list(range(count, 0, -size))[:6]:
            yield np.delete(np.arange(count), slice(max(end - size, 0), end))
        size //= 2


def _rounder(draft: Draft) -> Iterator[Draft]:
    R = draft.rewards
    for rewards in (np.zeros_like(R), R.round(), (2 * R).round() / 2, R.round(1)):
        if not np.array_equal(rewards, R):
            yield replace(draft, rewards=rewards)
            if np.isin(R, (0, 1)).all():
                break
    if not np.allclose(even := 1 / np.bincount(draft.rows)[draft.rows], draft.weights):
        yield replace(draft, weights=even)
    for grid in (1.0, 0.5, 0.1, 10.0 ** np.floor(np.log10(draft.weights))):
        if (rounded := draft.round_weights(grid)) is not None:
            if np.allclose(rounded.weights, draft.weights, rtol=1e-9, atol=0):
                return
            yield rounded
