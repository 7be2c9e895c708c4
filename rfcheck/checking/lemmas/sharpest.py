"""How small a lemma's constant can be: search for a violation, solve that case for the constant, and search again."""

import math
from collections.abc import Callable

from rfcheck.checking.lemmas import deterministic, sampled, samples, symbolic
from rfcheck.checking.lemmas.cases import Point, restore
from rfcheck.checking.lemmas.results import TIGHTEST
from rfcheck.checking.lemmas.witness import LemmaWitness
from rfcheck.checking.results import Result
from rfcheck.checking.statistics import AlarmBudget
from rfcheck.checking.verdicts import combined
from rfcheck.claims.claim import Claim
from rfcheck.errors import InputError, number_between, unknown, whole_number
from rfcheck.native.streams import derived_seed

_ROUNDS = 12
_GAP = 0.004  # the next search is this share above the largest value refuted
_WIDENINGS = 8  # each squares the factor, so they reach 1e10 times the value

Bracket = tuple[float, float | None, float | None, LemmaWitness | None]


def default_constant(lemma: Claim) -> str:
    """Its one named constant, or else the multiplier on its right side."""
    return next(iter(lemma.constants)) if len(lemma.constants) == 1 else "scale"


def sharpest_constant(
    lemma: Claim, constant: str, *, delta: float = 0.1, seed: int = 0, effort: float = 1.0, searches_delta: bool = True
) -> Bracket:
    """The value given, the largest that was refuted, the least that survived a whole search, and the witness.

    A larger value must weaken the lemma. `holds_at` is None if the search kept raising the value refuted.
    """
    delta, effort = number_between("delta", delta, 0, 1), number_between("effort", effort, 0)
    seed = whole_number("seed", seed, 0)
    if lemma.relation == "==":
        raise InputError(f"{lemma.id} is an identity, so no constant of it can be made smaller.")
    lemma = symbolic.on_numbers(lemma) if lemma.symbolic else lemma
    if constant not in ("scale", *lemma.constants):
        raise unknown(f"constant of {lemma.id}", constant, ["scale", *lemma.constants])
    given = lemma.constants.get(constant, lemma.scale)
    alarms, memory = AlarmBudget(), list[Point]()

    def search(value: float, round: int) -> list[Result]:
        at, own_seed = lemma.with_constants(**{constant: value}), derived_seed(seed, lemma.id, round)
        if lemma.drawn:
            return sampled.judge(at, delta, own_seed, effort, alarms, searches_delta)
        return [deterministic.judge(at, own_seed, effort, memory)]

    def solver(result: Result) -> Callable[[float], Result]:
        case = restore(lemma, result.worst_case or {})

        def judge_at(value: float) -> Result:
            at = lemma.with_constants(**{constant: value})
            if not lemma.drawn:
                return deterministic.judge_case(at, case)
            if result.engine == "crossing" and (summed := samples.sum_exactly(at, case, delta)):
                return samples.judge_sample(summed, 0.0)
            return samples.judge_case(at, case, delta, derived_seed(seed, "solve", alarms.tests), alarms)

        return judge_at

    value, gap, survived = given if given > 0 else 1.0, _GAP, list[float]()
    refuted_at, witness = None, None
    for round in range(_ROUNDS):
        results = search(value, round)
        verdict = combined(result.verdict for result in results)
        survived += [value] * (verdict == "holds")
        if verdict == "vacuous" or (verdict == "holds" and refuted_at is not None):
            break
        tightest = max(results, key=lambda result: (result.verdict == "refuted", result.figures.get(TIGHTEST, 0)))
        if verdict == "inconclusive" and refuted_at is not None:
            gap *= 3  # draws cannot settle a value so near the edge
            value *= 1 + gap
            continue
        edge = _edge(solver(tightest), value, tightest, constant)
        if edge is None:
            if verdict == "refuted":  # at any value
                return given, value, None, tightest.counterexample  # type: ignore[return-value]
            value /= 4  # the tightest case does not turn on the constant, so another may
            continue
        refuted_at, witness = edge[0], edge[1].counterexample
        value = refuted_at * (1 + gap)
        gap *= 1 if round < 4 else 2
    holds_at = min((value for value in survived if value > (refuted_at or 0)), default=None)
    return given, refuted_at, holds_at, witness  # type: ignore[return-value]


def _edge(judge_at: Callable[[float], Result], value: float, result: Result, name: str) -> tuple[float, Result] | None:
    """The largest value that one case refutes, with that result, starting from its result at `value`."""
    starts_refuted = result.verdict == "refuted"
    near, factor = (value, result), 1.1
    for _ in range(_WIDENINGS):
        other = near[0] * factor if starts_refuted else near[0] / factor
        far = other, judge_at(other)
        if (far[1].verdict == "refuted") != starts_refuted:
            break
        if starts_refuted and far[1].figures.get(TIGHTEST, 0) > 1.05 * near[1].figures.get(TIGHTEST, math.inf):
            raise InputError(f"A larger {name} makes {result.claim} harder to keep. Write it as 1/{name}.")
        near, factor = far, factor**2
    else:
        return None
    low, high = (near, far[0]) if starts_refuted else (far, near[0])
    while high > low[0] * (1 + _GAP / 4):
        middle = math.sqrt(low[0] * high)
        found = judge_at(middle)
        low, high = ((middle, found), high) if found.verdict == "refuted" else (low, middle)
    return low
