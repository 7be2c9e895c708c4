"""Shrinks a counterexample to few stages, states and actions, and to round numbers."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from rfcheck.arrays import Ints
from rfcheck.checking.request import Request
from rfcheck.checking.search.edits import Draft
from rfcheck.checking.search.pilots import confirm_candidate, cost_of, pilot_sample
from rfcheck.checking.shrinking import shrink
from rfcheck.checking.work import START_WORK
from rfcheck.claims.case import Case
from rfcheck.errors import UserCodeError
from rfcheck.judge import evidence, thresholds
from rfcheck.judge.budget import SECOND
from rfcheck.judge.sample import Sample, sample_until
from rfcheck.judge.verdicts import Judgement

_WORK = 2 * SECOND
_RUNS = (4, 16, 32)  # a case that shows nothing in its first runs gets no more
_WORK_OF_A_CASE = 4e6
_STRONG_ENOUGH = 0.55  # the strength of failing half the time, where δ = 0.1


def smaller_refutation(request: Request, candidate: Sample) -> Judgement | None:
    """The judge's refutation on a simpler case than the candidate's, if one is found."""
    start, strength = _on_quickest_engine(request, candidate), evidence.strength(candidate)
    if strength * _RUNS[-1] <= 3 or start.work / start.size * _RUNS[-1] >= _WORK * request.effort:
        return None
    if (small := _shrunk(request, start, min(0.8 * strength, _STRONG_ENOUGH))) is start:
        return None
    if small.experiment.case.claim.kind != "always":  # its runs picked it, so they overstate it
        small = pilot_sample(request, small.experiment.case).grow_to(_RUNS[-1])
    if evidence.strength(small) == 0:
        return None
    judgement = confirm_candidate(request, small)
    return judgement if judgement.verdict == "refuted" else None


def _on_quickest_engine(request: Request, candidate: Sample) -> Sample:
    """Long exact runs would use up the work on a few cases. The confirmation goes back to them if it can."""
    case = candidate.experiment.case
    may_batch = case.claim.scalable and request.is_batched(case.claim)
    if case.settings.engine == "batched" or not may_batch or candidate.work / candidate.size < 4 * START_WORK:
        return candidate
    return pilot_sample(request, case.but(engine="batched", eta=thresholds.FINE_ETA, work_limit=None)).grow_to(1)


def _shrunk(request: Request, start: Sample, wanted: float) -> Sample:
    """The simplest case found whose runs have at least the `wanted` strength."""
    spent, least = 0.0, dict(zip(_RUNS, (1e-6 * wanted, wanted / 2, wanted), strict=True))

    def is_too_weak(sample: Sample) -> bool:
        return evidence.strength(sample) < least[sample.size]

    def attempt(_: Sample, case: Case) -> Sample | None:
        nonlocal spent
        spent += _WORK_OF_A_CASE
        if not case.hypotheses_met:  # which include the setting
            return None
        try:
            sample = sample_until(pilot_sample(request, case), _RUNS, is_too_weak)
        except UserCodeError:  # many formulas leave out S = 1 or H = 1, which is no counterexample to them
            return None
        spent += cost_of(sample)
        return None if is_too_weak(sample) else sample

    def simpler(best: Sample) -> Iterator[Case]:
        return _simpler_cases(request, best.experiment.case)

    return shrink(start, simpler, attempt, key=_identity, is_spent=lambda: spent > _WORK * request.effort)


def _identity(case: Case) -> Hashable:
    mdp, settings = case.mdp, case.settings
    tables = (mdp.lists.offsets, mdp.lists.states, mdp.lists.probabilities, mdp.required_rewards())
    return mdp.H, mdp.S, int(mdp.start), settings.but(seed=0), hash(tuple(table.tobytes() for table in tables))


def _simpler_cases(request: Request, case: Case) -> Iterator[Case]:
    """The boldest simplifications come first."""
    mdp, settings = case.mdp, case.settings
    if settings.delta < request.delta and case.claim.delta is None:
        yield case.but(delta=request.delta)
    for draft in _simpler_models(Draft.of(mdp)):
        name = f"counterexample (S={draft.S}, A={draft.A}, H={draft.H})"
        yield replace(case, mdp=draft.model(name, mdp.noisy_rewards)).with_own_delta()
    if settings.episodes is not None and request.episodes is None and case.claim.length != "endless":
        for factor in (10**6, 10**3, 10):
            if settings.episodes >= 100 * factor:
                yield case.but(episodes=settings.episodes // factor).with_own_delta()
    if settings.epsilon is not None and request.epsilon is None:
        for epsilon in (1.0, 0.1, 1e-2, 1e-3, 1e-4, 1e-5):
            if epsilon > settings.epsilon:
                yield case.but(epsilon=epsilon).with_own_delta()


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
