"""Shrinks a counterexample to few stages, states and actions, and to round numbers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.checking.confirming import confirmed
from rfcheck.checking.request import SECOND, Request, changed, with_own_delta
from rfcheck.checking.results import Result
from rfcheck.checking.search.shapes import reachable_states
from rfcheck.checking.trials import Order, extended, play, sample_of
from rfcheck.checking.verdicts import Sample
from rfcheck.claims.claim import Case, Detail
from rfcheck.errors import UserCodeError
from rfcheck.mdp.model import MDP

_WORK = 3 * SECOND
_ROUNDS = (4, 12, 16)  # a candidate that shows nothing in its first runs gets no more
_MOST_CANDIDATES = 300
_STRONG_ENOUGH = 0.55  # the strength of failing half the time, where δ = 0.1

Model = tuple[Floats, Floats, int]  # transitions, rewards and start


def smallest_refutation(request: Request, suspect: Sample, *, confirm_as_is: bool) -> Result | None:
    """Shrink the suspect case and confirm it on fresh runs. If that fails, try the case as it is, if asked to."""
    small = _shrunk(request, suspect)
    if small is not suspect:
        if small.case.claim.kind != "always":  # its runs picked it, so they overstate it
            small = sample_of(changed(small.case, seed=request.fresh_seed()), sum(_ROUNDS), Detail.PROBE)
        if small.strength > 0 and (result := confirmed(request, small, found_by="search")):
            return result
    return confirmed(request, suspect, found_by="search") if confirm_as_is else None


def _shrunk(request: Request, suspect: Sample) -> Sample:
    best, spent, tried = suspect, 0.0, set[object]()
    wanted = min(0.8 * suspect.strength, _STRONG_ENOUGH)
    improved = True
    while improved:
        improved = False
        for case in _simpler_cases(request, best.case):
            if spent > _WORK * request.effort or len(tried) >= _MOST_CANDIDATES:
                return best
            if (key := _identity(case)) in tried or not case.hypotheses_met:
                continue
            tried.add(key)
            sample = _tested(changed(case, seed=request.fresh_seed()), wanted)
            spent += sample.work
            if sample.runs == sum(_ROUNDS) and sample.strength >= wanted:
                best, improved = sample, True
                break
    return best


def _identity(case: Case) -> object:
    mdp, settings = case.mdp, case.settings
    tables = (mdp.lists.offsets, mdp.lists.states, mdp.lists.probabilities, mdp.required_rewards())
    return mdp.H, mdp.S, mdp.start, settings.episodes, settings.epsilon, *(hash(table.tobytes()) for table in tables)


def _tested(case: Case, wanted: float) -> Sample:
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
    model = np.array(mdp.transitions), np.array(mdp.rewards), int(mdp.start)
    for P, R, start in _simpler_models(*model):
        name = f"counterexample (S={P.shape[1]}, A={P.shape[2]}, H={len(P)})"
        yield with_own_delta(replace(case, mdp=MDP(P, R, start, name=name, noisy_rewards=mdp.noisy_rewards)))
    if settings.episodes is not None and request.episodes is None and case.claim.length != "endless":
        for factor in (10**6, 10**3, 10):
            if settings.episodes >= 100 * factor:
                yield with_own_delta(changed(case, episodes=settings.episodes // factor))
    if settings.epsilon is not None and request.epsilon is None:
        for epsilon in (1.0, 0.1, 1e-2, 1e-3, 1e-4, 1e-5):
            if epsilon > settings.epsilon:
                yield with_own_delta(changed(case, epsilon=epsilon))


def _simpler_models(P: Floats, R: Floats, start: int) -> Iterator[Model]:
    H, S, A = R.shape
    used = reachable_states(P, start).max(axis=0)
    if not used.all():
        yield _with_states(P, R, start, used)
    for action in range(A if A > 1 else 0)[::-1][:4]:
        yield P[:, :, [action]], R[:, :, [action]], start
    for kept in _fewer(H):
        yield P[kept], R[kept], start
    for kept in _fewer(S):
        if kept[start]:
            yield _with_states(P, R, start, kept)
    for kept in _fewer(A):
        yield P[:, :, kept], R[:, :, kept], start
    if (P[0] != P).any() or (R[0] != R).any():
        for h in dict.fromkeys((0, H - 1, H // 2)):
            yield P[[h] * H], R[[h] * H], start
    if start != 0:
        order = np.roll(np.arange(S), -start)
        yield P[:, order][..., order], R[:, order], 0
    yield from _rounder(P, R, start)


def _fewer(count: int) -> Iterator[np.ndarray]:
    """Masks that leave out a run of neighbours: a half, then a quarter, down to one."""
    size = count // 2
    while size >= 1:
        for end in list(range(count, 0, -size))[:6]:
            kept = np.ones(count, bool)
            kept[max(end - size, 0) : end] = False
            yield kept
        size //= 2


def _with_states(P: Floats, R: Floats, start: int, kept: np.ndarray) -> Model:
    """What led to a state that is gone is shared by the others, or stays put if nothing else is left."""
    rows = P[:, kept][..., kept]
    rows += (rows.sum(axis=3, keepdims=True) == 0) * np.eye(int(kept.sum()))[:, None, :]
    return rows / rows.sum(axis=3, keepdims=True), R[:, kept], int(kept[:start].sum())


def _rounder(P: Floats, R: Floats, start: int) -> Iterator[Model]:
    for rewards in (np.zeros_like(R), R.round(), (2 * R).round() / 2, R.round(1)):
        if not np.array_equal(rewards, R):
            yield P, rewards, start
            if np.isin(R, (0, 1)).all():
                break
    magnitude = 10.0 ** np.floor(np.log10(np.where(P > 0, P, 1)))
    for grid in (1.0, 0.5, 0.1, magnitude):
        rows = (P / grid).round() * grid
        largest = P.argmax(axis=3)[..., None]
        np.put_along_axis(rows, largest, 0.0, axis=3)
        np.put_along_axis(rows, largest, (1 - rows.sum(axis=3, keepdims=True)).round(13), axis=3)
        if np.allclose(rows, P, rtol=1e-9, atol=0):
            return
        if (rows >= 0).all():
            yield rows, R, start
