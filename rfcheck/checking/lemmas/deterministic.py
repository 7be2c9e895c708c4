"""Judges a lemma that should always hold: one confirmed counterexample refutes it."""

import math

import numpy as np

from rfcheck.checking.lemmas.cases import Point, answer_at, case_at, confirmation, entries, ratio_of, sides_of
from rfcheck.checking.lemmas.growth import Growth
from rfcheck.checking.lemmas.results import ranges, result_of, witness_at
from rfcheck.checking.lemmas.search import Search, simplest
from rfcheck.checking.results import Result
from rfcheck.claims.claim import Claim
from rfcheck.lemmas.inputs import Known
from rfcheck.lemmas.scoring import SAYS_NOTHING

ENGINE = "search"
_CASES = 4000
_SHARE_FOR_AN_IDENTITY = 0.15  # a false one fails almost everywhere
_SHARE_FOR_WIDENING = 0.1
_WORTH_POLISHING, _TIGHT = 0.7, 1 - 1e-6  # ratios between which a ridge may lead to a violation
_NEARLY_FLAT = 1e-12


def judge(lemma: Claim, seed: int, effort: float, memory: list[Point] | None = None) -> Result:
    """Search for the largest left ÷ right. What looks like a violation gets its score from high precision.

    With `memory`, the search starts from those points too and adds its own, and a violation is pushed to the largest.
    """
    budget = int(effort * _CASES / lemma.cost * (_SHARE_FOR_AN_IDENTITY if lemma.relation == "==" else 1))
    moved_left = False

    def in_doubles(point: Point) -> float:
        nonlocal moved_left
        sides = sides_of(lemma, case_at(lemma, point, {}))
        if sides is None or sides.ratio != 0:
            moved_left |= ratio_of(sides) > SAYS_NOTHING
            return ratio_of(sides)
        return -_NEARLY_FLAT * math.atan(sides.right)  # 0 ≤ right is closer to failing as the right side falls

    def score(point: Point) -> float:
        value = in_doubles(point)
        return value if value <= 1 else ratio_of(confirmation(lemma, case_at(lemma, point, {})).sides)

    def affordable(point: Point, share: float) -> int:
        return int(share * budget / (1 + entries(lemma, point.sizes) / 2000))

    search = Search(lemma, score, seed)
    for remembered in reversed(memory or ()):
        search.climb_from(remembered, affordable(remembered, 0.05))
    search.run(budget)
    for lead in search.leads[: 1 if memory is None else 4]:
        if _WORTH_POLISHING < lead.score / lemma.scale < _TIGHT:
            search.polish(lead.point, budget // 8)
    growth = Growth(search, budget, effort / lemma.cost)
    growth.run()
    fields = {"runs": search.met, "scope": ranges(lemma, search.reach), "notes": tuple(growth.notes)}
    if not search.leads:
        note = f"None of the {search.tried:,} cases tried met the hypotheses with a bound that says anything."
        return result_of(lemma, None, None, verdict="vacuous", engine=ENGINE, notes=(*growth.notes, note))
    points = [search.found or search.leads[0].point]
    if search.found and memory is not None:
        further = Search(lemma, in_doubles, seed, enough=math.inf)
        points.insert(0, further.polish(further.climb_from(search.found, affordable(search.found, 0.3)), budget // 4))
    elif search.found:
        # The first violation is often a hair's breadth. A plain one reads better, and leaves room to simplify.
        steps = affordable(search.found, _SHARE_FOR_WIDENING)
        widest = Search(lemma, in_doubles, seed, enough=2.0).climb_from(search.found, steps)
        floor = min(1 + (in_doubles(widest) - 1) / 2, 1.5)
        points[:0] = simplest(lemma, widest, lambda other: in_doubles(other) > floor), widest
    for point in points:
        result = judge_case(lemma, case := case_at(lemma, point, {})).but(**fields)
        if result.verdict == "refuted":
            break
    if memory is not None:
        memory[:] = [*memory[-2:], point]
    # A left side that is written as 0 is the claim 0 ≤ right. One that only comes out as 0 was never put to the test.
    if not moved_left and search.met < search.tried and isinstance(answer_at(lemma, case)[0], np.generic | np.ndarray):
        note = "The left side was 0 in every case that met the hypotheses, so the lemma could not have failed."
        return result.but(verdict="vacuous", informative=False).noting(note)
    return growth.qualify(result)


def judge_case(lemma: Claim, case: Known) -> Result:
    """The result of one case. High precision is slow, so it is kept for a case that may be a violation."""
    sides, fields = sides_of(lemma, case), {"engine": ENGINE, "runs": 1, "scope": "at one case"}
    if sides is not None and sides.ratio > 1:
        found = confirmation(lemma, case)
        sides = found.sides
        if sides is not None and found.is_violation:
            witness = witness_at(lemma, case, sides, found.how)
            return result_of(lemma, case, sides, verdict="refuted", failures=1, counterexample=witness, **fields)
    if ratio_of(sides) == SAYS_NOTHING:
        return result_of(lemma, case, None, verdict="vacuous", **fields)
    return result_of(lemma, case, sides, verdict="holds", **fields)
