"""How small a lemma's constant can be: search for a violation, solve that case for the constant, and search again."""

import math
from collections.abc import Callable
from typing import NamedTuple

from rfcheck.checking.lemmas import deterministic, sampled, samples, symbolic
from rfcheck.checking.lemmas.cases import Point, ratio_of, restore, sides_of
from rfcheck.checking.lemmas.growth import POWER
from rfcheck.checking.lemmas.results import TIGHTEST
from rfcheck.checking.lemmas.witness import LemmaWitness
from rfcheck.checking.results import Result
from rfcheck.checking.statistics import AlarmBudget
from rfcheck.checking.verdicts import combined
from rfcheck.checking.witness import Witness
from rfcheck.claims.claim import Claim
from rfcheck.errors import InputError, number_between, unknown, whole_number
from rfcheck.native.streams import derived_seed

_ROUNDS = 16
_RETREATS = (1.0, 1.003, 1.02, 1.06, 1.2)  # from an estimate that the case does not bear out
_GAP, _GAP_OF_DRAWS = 0.004, 0.03  # the next search is this share above the largest value refuted
_WIDENINGS = 8  # each squares the factor, so they reach 1e10 times the value


class Bracket(NamedTuple):
    given: float
    refuted_at: float | None
    holds_at: float | None  # None if the search kept raising the value refuted
    witness: Witness | LemmaWitness | None


def sharpest_constant(
    lemma: Claim, constant: str, *, delta: float = 0.1, seed: int = 0, effort: float = 1.0, searches_delta: bool = True
) -> Bracket:
    """The largest value that was refuted, and the least that survived a whole search. Larger must mean weaker."""
    delta, effort = number_between("delta", delta, 0, 1), number_between("effort", effort, 0)
    if lemma.relation == "==":
        raise InputError(f"{lemma.id} is an identity, so no constant of it can be made smaller.")
    if constant not in ("scale", *lemma.constants):
        raise unknown(f"constant of {lemma.id}", constant, ["scale", *lemma.constants])
    lemma = symbolic.on_numbers(lemma) if lemma.symbolic else lemma
    return _Rounds(lemma, constant, delta, whole_number("seed", seed, 0), effort, searches_delta).close()


class _Rounds:
    def __init__(self, lemma: Claim, constant: str, delta: float, seed: int, effort: float, searches_delta: bool):
        self.lemma, self.constant, self.seed, self.effort = lemma, constant, seed, effort
        self.delta, self.searches_delta = delta, searches_delta
        self.alarms, self.memory = AlarmBudget(), list[Point]()

    def at(self, value: float) -> Claim:
        return self.lemma.with_constants(**{self.constant: value})

    def close(self) -> Bracket:
        given = self.lemma.constants.get(self.constant, self.lemma.scale)
        value, survived = given if given > 0 else 1.0, list[float]()
        refuted_at, witness = None, None
        for round in range(_ROUNDS):
            results = self.search(value, derived_seed(self.seed, self.lemma.id, round))
            verdict = combined(result.verdict for result in results)
            survived += [value] * (verdict == "holds")
            if verdict == "vacuous" or (verdict == "holds" and refuted_at is not None):
                break
            tightest = max(results, key=lambda result: (result.verdict == "refuted", result.figures.get(TIGHTEST, 0)))
            is_unbounded = any(POWER in result.figures for result in results)
            if verdict == "inconclusive" and refuted_at is not None and not is_unbounded:
                value *= 1 + 2 * _GAP_OF_DRAWS  # draws cannot settle a value so near the edge
            elif (edge := self.solve(tightest, value)) is not None:
                if edge[0] > (refuted_at or 0):
                    refuted_at, witness = edge[0], edge[1].counterexample
                if is_unbounded:
                    return Bracket(given, refuted_at, None, witness)
                value = edge[0] * (1 + _gap_of(tightest) * 2 ** max(round - 6, 0))
            elif verdict == "refuted":  # at any value
                return Bracket(given, value, None, tightest.counterexample)
            else:  # the tightest case does not turn on the constant, so another may
                value /= 4
        holds_at = min((value for value in survived if value > (refuted_at or 0)), default=None)
        return Bracket(given, refuted_at, holds_at, witness)

    def search(self, value: float, seed: int) -> list[Result]:
        if self.lemma.drawn:
            inquiry = samples.Inquiry(self.at(value), self.delta, seed, self.effort, self.alarms, pushes=True)
            return sampled.judge(inquiry, self.searches_delta)
        return [deterministic.judge(self.at(value), seed, self.effort, self.memory)]

    def solve(self, result: Result, value: float) -> tuple[float, Result] | None:
        """The largest value that this result's case refutes, with that refutation. A quick estimate proposes it."""
        case, delta = restore(self.lemma, result.worst_case or {}), result.delta or self.delta

        def estimate(value: float) -> float:
            """Above 1 where the case can be expected to refute the lemma."""
            lemma = self.at(value)
            if not lemma.drawn:
                return ratio_of(sides_of(lemma, case))
            if result.engine in samples.EXACT:
                summed = samples.sum_exactly(lemma, case, delta, is_probe=True)
                return summed.score if summed else 0.0
            return samples.pilot_score(lemma, case, delta, self.seed)

        def judge(value: float) -> Result:
            lemma = self.at(value)
            if not lemma.drawn:
                return deterministic.judge_case(lemma, case)
            if result.engine == "crossing" and (summed := samples.sum_exactly(lemma, case, delta)):
                return samples.judge_sample(summed, 0.0)
            return samples.judge_case(lemma, case, delta, derived_seed(self.seed, self.alarms.tests), self.alarms)

        edge = self._edge(estimate, value, _gap_of(result) / 4)
        if edge is None and (result.verdict != "refuted" or estimate(value) > 1):
            return None
        for retreat in _RETREATS if edge else ():
            lower = (edge or 0) / retreat
            if result.verdict == "refuted" and lower <= value:
                break
            if (found := judge(lower)).verdict == "refuted":
                return lower, found
        return (value, result) if result.verdict == "refuted" else None

    def _edge(self, estimate: Callable[[float], float], near: float, precision: float) -> float | None:
        """The largest value whose estimate is above 1: widen until it passes 1, then bisect."""
        ratio, factor = estimate(near), 1.1
        for _ in range(_WIDENINGS):
            far = near * factor if ratio > 1 else near / factor
            if ((far_ratio := estimate(far)) > 1) != (ratio > 1):
                break
            if far_ratio > 1.5 * ratio if ratio > 1 else 0 < far_ratio < ratio / 1.5:
                name = self.constant
                raise InputError(f"A larger {name} makes {self.lemma.id} harder to keep. Write it as 1/{name}.")
            near, ratio, factor = far, far_ratio, factor**2
        else:
            return None
        low, high = sorted((near, far))
        while high > low * (1 + precision):
            middle = math.sqrt(low * high)
            low, high = (middle, high) if estimate(middle) > 1 else (low, middle)
        return low


def _gap_of(result: Result) -> float:
    return _GAP_OF_DRAWS if result.engine in ("draws", "paths", "crossing") else _GAP
