"""The sharpest value of a constant: how far it can go before some model refutes the claim."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.confirming import confirmed
from rfcheck.checking.lemmas.sharpest import sharpest_constant
from rfcheck.checking.lemmas.targets import Target, refuse_options, subject
from rfcheck.checking.lemmas.witness import LemmaWitness
from rfcheck.checking.request import DEFAULT_DELTA, SECOND, Request, changed
from rfcheck.checking.results import Result
from rfcheck.checking.search import computed
from rfcheck.checking.search.explore import search_claim
from rfcheck.checking.stored import Record
from rfcheck.checking.trials import sample_of
from rfcheck.checking.verdicts import Sample
from rfcheck.checking.witness import Witness
from rfcheck.claims.catalogue import Assertion, assertions
from rfcheck.claims.claim import Case, Claim, Detail
from rfcheck.engine.executor import using
from rfcheck.errors import InputError, unknown
from rfcheck.native.streams import derived_seed

_CONFIRMING_WORK = 8 * SECOND
_BRACKET = 1.24  # holds_at is tried at most this factor from refuted_at
_STEP, _MOST_STEPS = 16.0, 10
_MOST_SEARCHES = 12
_MOST_ALTERNATIONS, _OVERSHOOT, _SETTLED = 6, 1.05, 1.03
_RETREATS = (1.0, 1.04, 1.1, 1.25, 1.6)  # from a computed boundary that real runs do not bear out
_PILOT_RUNS = 32
_SURPRISE = 4.0  # so many times the failures predicted show that the boundary lies further out
_QUICK_SHARE = 0.2


class Sharpest(Record):
    """A bracket on the sharpest value of a constant, over all the models that the search reaches.

    Attributes
    ----------
    given : float
        The target's own value.
    refuted_at : float or None
        The largest value refuted, or None if none was. For a constant that is safer when smaller, the least.
    holds_at : float or None
        The nearest value beyond it that survived the search, or None if none did. This is evidence, never proof.
    witness : Witness or None
        The counterexample at `refuted_at`.
    """

    format: Literal["rfcheck-sharpest"] = "rfcheck-sharpest"
    format_version: int = 1
    algorithm: str
    claim: str
    constant: str
    given: float
    refuted_at: float | None
    holds_at: float | None
    witness: Witness | LemmaWitness | None
    seed: int = 0
    effort: float = 1.0

    def __repr__(self) -> str:
        refuted = "no value was refuted" if self.refuted_at is None else f"refuted at {self.refuted_at:.4g}"
        holds = "no value survived" if self.holds_at is None else f"survives the search at {self.holds_at:.4g}"
        subject = ", ".join(dict.fromkeys((self.algorithm, self.claim)))
        return f"{subject}, with {self.constant} given as {self.given:g}: {refuted}; {holds}."

    __str__ = __repr__


def sharpest(
    target: Target,
    constant: str | None = None,
    claim: str | None = None,
    *,
    delta: float | None = None,
    seed: int = 0,
    effort: float = 1.0,
    workers: int | None = None,
) -> Sharpest:
    """Bracket the least value of a constant at which a claim holds on all models.

    Parameters
    ----------
    target : Algorithm, lemma or str
        As for `check`.
    constant : str, optional
        One of the target's named constants, or "scale", which multiplies an algorithm's bonus or a lemma's right side.
        By default "scale", or the first named constant of an algorithm that has no scale.
    claim : str, optional
        A claim's id. By default, the first that the algorithm makes, such as "optimism".
    delta : float, optional
        Fixes δ. By default every δ up to 0.1 is searched.
    seed, effort, workers
        As for `check`. More effort affords larger counterexamples, which can raise both ends.

    Returns
    -------
    Sharpest
        With `refuted_at`, `holds_at` and `witness`.

    Examples
    --------
    >>> import rfcheck
    >>> found = rfcheck.sharpest("ucbvi", claim="optimism", effort=0.02)
    >>> 0.1 < found.refuted_at < found.holds_at < 0.71
    True
    """
    with using(workers):
        found, own_claims = subject(target)
        if isinstance(found, list):
            refuse_options(claim=claim)
            return _of_lemma(found, constant or "scale", delta, seed, effort)
        request = Request(
            found, DEFAULT_DELTA if delta is None else delta, seed=seed, effort=effort, searches_delta=delta is None
        )
        assertion = _assertion(found, own_claims if claim is None else [claim])
        bracket = _Bracket(request, assertion, constant, of_lemma=claim is None and own_claims is not None)
        holds_at = bracket.close()
    return Sharpest(
        algorithm=found.name,
        claim=assertion.claim.id,
        constant=bracket.constant,
        given=bracket.given,
        refuted_at=None if bracket.found is None else bracket.sign * bracket.refuted_at,
        holds_at=None if holds_at is None else bracket.sign * holds_at,
        witness=None if bracket.found is None else bracket.found.counterexample,
        seed=request.seed,
        effort=request.effort,
    )


def _of_lemma(lemmas: list[Claim], constant: str, delta: float | None, seed: int, effort: float) -> Sharpest:
    if len(lemmas) != 1:
        raise InputError("The sharpest constant is of one lemma at a time.")
    name, chosen = lemmas[0].id, DEFAULT_DELTA if delta is None else delta
    given, refuted_at, holds_at, witness = sharpest_constant(
        lemmas[0], constant, delta=chosen, seed=seed, effort=effort, searches_delta=delta is None
    )
    return Sharpest(
        algorithm=name,
        claim=name,
        constant=constant,
        given=given,
        refuted_at=refuted_at,
        holds_at=holds_at,
        witness=witness,
        seed=seed,
        effort=effort,
    )


def _assertion(algorithm: Algorithm, claims: list | None) -> Assertion:
    chosen = [a for a in assertions(algorithm, claims) if a.claim.models is None and a.claim.monitor]
    if not chosen:
        raise InputError(f"{algorithm.name} has no such claim about all models, so there is nothing to search over.")
    return chosen[0]._replace(guarantee=replace(chosen[0].guarantee, open_constant=False))


def _steps(start: float) -> Iterator[float]:
    """Values ever further from `start`, below and above in turn."""
    return (start * _STEP ** (side * power) for power in range(1, _MOST_STEPS + 1) for side in (-1, 1))


def _edge(fails: Callable[[float], bool], start: float, precision: float) -> tuple[float, float] | None:
    """A value that fails and one beside it that does not, or None if all tried are alike."""
    failed = fails(start)
    other = next((value for value in _steps(start) if fails(value) != failed), None)
    if other is None:
        return None
    near = other * _STEP if other < start else other / _STEP
    bad, good = (near, other) if failed else (other, near)
    while abs(math.log(good / bad)) > precision:
        middle = math.sqrt(bad * good)
        bad, good = (middle, good) if fails(middle) else (bad, middle)
    return bad, good


def _round_towards(value: float, side: int) -> float:
    """To two digits, or three where that would lose over 5%: down for side −1, and up for +1."""
    unit = 10.0 ** (math.floor(math.log10(value / 2)) - 1)
    return float(f"{side * math.ceil(side * value / unit - 1e-9) * unit:.3g}")


class _Bracket:
    """It works with the constant's size, and keeps its sign."""

    def __init__(self, request: Request, assertion: Assertion, constant: str | None, of_lemma: bool) -> None:
        owner = assertion.claim if of_lemma else request.algorithm
        known = {**({} if owner.scale is None else {"scale": owner.scale}), **owner.constants}
        if not known:
            name = request.algorithm.name
            raise InputError(f"{name} reads no constant. Give it constants={{'kappa': 1.0}}, and read c.kappa.")
        self.constant = constant or next(iter(known))
        if self.constant not in known:
            raise unknown("constant", self.constant, known)
        self.request, self.assertion, self.of_lemma, self.given = request, assertion, of_lemma, known[self.constant]
        self.sign, self.start = math.copysign(1, self.given), abs(self.given) or 1.0
        self.safer = 1  # −1 if a smaller constant is the safer one
        self.refuted_at = 0.0
        self.found: Result | None = None

    def at(self, value: float) -> tuple[Request, Assertion]:
        """The claim at this value. Its request has fresh seeds, and shares the one budget of false alarms."""
        request = replace(self.request, seed=derived_seed(self.request.fresh_seed(), "sharpest"))
        change, (claim, guarantee, _) = {self.constant: self.sign * value}, self.assertion
        if not self.of_lemma:
            return replace(request, algorithm=request.algorithm.with_constants(**change)), self.assertion
        claim = claim.with_constants(**change)
        return request, Assertion(claim, replace(guarantee, claim=claim))

    def close(self) -> float | None:
        """Refute as far as possible, and give the value beyond that which survived the search."""
        if not self._by_computing() and not self._by_stepping():
            least = self.start / _STEP**_MOST_STEPS
            if (found := self._search(least)) is None:
                return least
            self.refuted_at, self.found = least, found
            self._push()
        for _ in range(_MOST_SEARCHES):
            value = _round_towards(self.refuted_at * _BRACKET**self.safer, -self.safer)
            if (found := self._search(value)) is None:
                return value
            self.refuted_at, self.found = value, found
            if not self._push():
                break
        return None

    def _search(self, value: float, share: float = 1.0) -> Result | None:
        return search_claim(*self.at(value), None, share, shrink=False)[0]

    def _by_computing(self) -> bool:
        allowance = _CONFIRMING_WORK * self.request.effort
        optimisers = computed.optimisers(*self.at(self.start), allowance)
        edges = [(edge, optimiser) for optimiser in optimisers if (edge := self._computed_edge(optimiser))]
        for edge, optimiser in sorted(edges, key=lambda pair: -self.safer * pair[0]):
            for retreat in _RETREATS:
                value = _round_towards(edge / retreat**self.safer, -self.safer)
                optimiser.request, optimiser.trust = self.at(value)[0], 1.0
                prediction = optimiser.best(afresh=False)
                if prediction is None or (sample := optimiser.try_out(prediction)) is None:
                    continue
                if sample.strength * sample.runs >= computed.SUSPECT and self._confirm(value, sample):
                    if sample.failures > _SURPRISE * sample.runs * computed.failure_rate(prediction.log_failures):
                        self._push()
                    return True
        return False

    def _computed_edge(self, optimiser: computed.Optimiser) -> float | None:
        """In turn: the best model at a value, and the furthest value that this model is predicted to refute."""

        def fails(value: float) -> bool:
            optimiser.request = self.at(value)[0]
            return optimiser.score(optimiser.climbers[0].x) > 0

        value, furthest = self.start, None
        for _ in range(_MOST_ALTERNATIONS):
            optimiser.request = self.at(value)[0]
            if optimiser.best() is None or (edge := _edge(fails, value, 0.01)) is None:
                break
            self.safer = 1 if edge[1] > edge[0] else -1
            has_settled = furthest is not None and (edge[0] / furthest) ** self.safer < _SETTLED
            # Where it fails already, the best model is the cheapest. Just beyond, it is the one that comes closest.
            furthest, value = edge[0], edge[0] * _OVERSHOOT**self.safer
            if has_settled:
                break
        return furthest

    def _by_stepping(self) -> bool:
        """For a claim with no computed margin: quick searches, ever further from the given value."""
        for value in (self.start, *list(_steps(self.start))[:14:3]):
            if (found := self._search(value, _QUICK_SHARE)) is not None:
                self.refuted_at, self.found = value, found
                self._push()
                return True
        return False

    def _push(self) -> bool:
        """Follow the last counterexample for as long as it plainly fails. False if no value mends it."""
        assert self.found is not None
        case, samples = self.found.sample.case, dict[float, Sample]()

        def fails(value: float) -> bool:
            request, (claim, guarantee, _) = self.at(value)
            moved = changed(Case(request.algorithm, claim, guarantee, case.mdp, case.settings), seed=request.seed)
            samples[value] = sample_of(moved, _PILOT_RUNS, Detail.PROBE)
            return samples[value].strength * _PILOT_RUNS >= computed.SUSPECT

        if not fails(self.refuted_at):  # it fails too seldom for a pilot to follow it
            return True
        if (edge := _edge(fails, self.refuted_at, 0.05)) is None:
            return False
        self.safer = 1 if edge[1] > edge[0] else -1
        value = _round_towards(edge[0], -self.safer)
        if self.safer * (value - self.refuted_at) > 0:
            fails(value)
            self._confirm(value, samples[value])
        return True

    def _confirm(self, value: float, suspect: Sample) -> bool:
        if suspect.strength == 0 or (found := confirmed(self.at(value)[0], suspect, found_by="search")) is None:
            return False
        self.refuted_at, self.found = value, found
        return True
