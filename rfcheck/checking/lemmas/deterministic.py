"""Judges a lemma that should always hold: one confirmed counterexample refutes it."""

from typing import Any

from rfcheck.checking.lemmas.cases import Confirmation, Point, case_at, confirmation, sides_of, stored, summary
from rfcheck.checking.lemmas.search import NOT_MET, Search, simplest
from rfcheck.checking.lemmas.witness import LemmaWitness
from rfcheck.checking.results import Result
from rfcheck.claims.claim import Claim, ratio
from rfcheck.lemmas.inputs import Known
from rfcheck.lemmas.scoring import Sides

ENGINE = "search"
TIGHTEST = "tightest ratio"
_CASES = 4000
_SHARE_FOR_AN_IDENTITY = 0.15  # a false one fails almost everywhere
_SHARE_FOR_WIDENING = 0.1


def judge(lemma: Claim, seed: int, effort: float) -> Result:
    """Search for the largest left ÷ right. What looks like a violation gets its score from high precision."""
    budget = int(effort * _CASES / lemma.cost * (_SHARE_FOR_AN_IDENTITY if lemma.relation == "==" else 1))

    def in_doubles(point: Point) -> float:
        return _score(sides_of(lemma, case_at(lemma, point, {})))

    def score(point: Point) -> float:
        value = in_doubles(point)
        return value if value <= 1 else _score(confirmation(lemma, case_at(lemma, point, {})).sides)

    search = Search(lemma, score, seed)
    leads = search.run(budget)
    if not leads:
        return result_of(lemma, None, None, verdict="vacuous").noting(
            f"None of the {search.tried:,} cases tried met the hypotheses."
        )
    point = search.found or leads[0].point
    if search.found:
        # The first violation is often a hair's breadth. A plain one reads better, and leaves room to simplify.
        widest = Search(lemma, in_doubles, seed, enough=2.0).climb_from(point, int(_SHARE_FOR_WIDENING * budget))
        floor = min(1 + (in_doubles(widest) - 1) / 2, 1.5)
        simple = simplest(lemma, widest, lambda other: in_doubles(other) > floor)
        point = next(one for one in (simple, widest, point) if score(one) > 1)
    case = case_at(lemma, point, {})
    return judged_at(lemma, case, confirmation(lemma, case), search.met)


def _score(sides: Sides | None) -> float:
    return NOT_MET if sides is None else sides.ratio


def judged_at(lemma: Claim, case: Known, found: Confirmation, cases: int) -> Result:
    """The result of a search whose tightest case this is."""
    sides = found.sides or sides_of(lemma, case)  # the case may lie on the very edge of the hypotheses
    if found.sides is not None and found.is_violation:
        witness = witness_at(lemma, case, found.sides, found.how)
        return result_of(lemma, case, sides, verdict="refuted", runs=cases, failures=1, counterexample=witness)
    if sides is None or sides.right == float("inf"):
        return result_of(lemma, case, None, verdict="vacuous", runs=cases).noting("The right side was never finite.")
    return result_of(lemma, case, sides, verdict="holds", runs=cases)


def witness_at(lemma: Claim, case: Known, sides: Sides, how: str, **more: Any) -> LemmaWitness:
    return LemmaWitness(
        claim=lemma.id,
        statement=lemma.statement,
        scale=lemma.scale,
        case=stored(lemma, case),
        left=sides.left,
        right=sides.right,
        confirmed=how,
        **more,
    )


def result_of(lemma: Claim, case: Known | None, sides: Sides | None, **fields: Any) -> Result:
    """A lemma's result. `mdp` describes its tightest case, which `worst_case` holds, and `runs` counts the cases."""
    if sides is not None:
        slack = ratio(1.0, sides.ratio)
        fields |= {"slack": slack, "slack_interval": (slack, slack), "figures": {TIGHTEST: sides.ratio}}
        fields |= {"mean": sides.left, "bound": sides.right, "informative": True}
    return Result(
        algorithm="lemma",
        claim=lemma.id,
        mdp=summary(case or {}),
        found_by="search",
        source=lemma.source,
        worst_case=None if case is None else stored(lemma, case),
        **{"engine": ENGINE, **fields},
    )
