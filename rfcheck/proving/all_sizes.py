"""Proofs for all sizes: a bonus is compared with boundaries that are proved on paper. Theorem 6 of docs/proofs.md."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.claims.run_claim import RunClaim
from rfcheck.proving.boxes import Box
from rfcheck.proving.dominance import is_defined, is_never_negative, least_ratio, multiplied_out
from rfcheck.proving.error_theorem import BY_DISTANCE, BY_DIVERGENCE, Recursion, W, bound_in_w
from rfcheck.proving.formulas import COUNT, Formulas
from rfcheck.proving.linear_forms import Expression, NotCovered, variable
from rfcheck.proving.obligations import Attempt, Obligation
from rfcheck.proving.optimism_theorem import Side
from rfcheck.proving.tracing import least

LARGEST_DELTA = 0.5
_STAGE, _STAGES_LEFT, _OTHER_STATES = variable("h", 0), variable("B", 1), variable("S − 1", 1)
_PLENTY = 1e100  # the ratio of a branch that needs no bonus


class _Way(NamedTuple):
    """If W has ρ times this bonus, the error is at most the sum of the two terms `bound_given(ρ)`."""

    method: str
    bonus: Expression
    bound_given: Callable[[Fraction], tuple[Expression, Expression]]


def at_all_sizes(algorithm: Algorithm, claim: RunClaim, S: Any = None, H: Any = None) -> Formulas:
    """By default, at a stage before the last."""
    S, H = variable("S", 1) if S is None else S, _STAGE + 1 + _STAGES_LEFT if H is None else H
    return Formulas(algorithm, claim, S, variable("A", 1), H, variable("K", 1), 1 / variable("1/δ", 1 / LARGEST_DELTA))


def _ratio(value: Expression, base: Expression, levels: list[Expression], wanted: Expression) -> Fraction:
    """A ρ such that everywhere the value reaches one of `levels`, or else base + ρ·wanted. It is −1 if none is seen."""

    def of_branch(branch: Expression) -> Any:
        if branch.is_infinite or any(is_never_negative(branch - level) for level in levels):
            return _PLENTY
        if not is_never_negative(bonus := multiplied_out(branch, base.variables) - base):
            return -1.0
        ratio = least_ratio(bonus, wanted)
        return float(ratio) if float(ratio) <= ratio else math.nextafter(float(ratio), 0)

    found = float(Box().over_branches(value, of_branch)) if is_defined(value) else math.nan
    return Fraction(-1 if math.isnan(found) else found)


def _level(formulas: Formulas, pairs: Any) -> Expression:
    """log(pairs·H/δ): the union over a stage's pairs, and the stages."""
    if Expression.of(formulas.allowed).constant == 0:
        raise NotCovered("its claim allows no failure at all")
    return (pairs * formulas.H / formulas.allowed).log()


def _unions_over_counts(formulas: Formulas) -> dict[str, Expression]:
    """Ways to share a chance of failing among the estimates of one pair, each as the log of the divisor."""
    rules, most = formulas.rules, formulas.most_visits
    unions = {"at every count": (COUNT * (COUNT + 1)).log()}
    if rules.refresh == "fresh-doubling":  # two batches can have the same size
        unions = {}
    if formulas.algorithm.stops or (rules.pooled and rules.refresh == "fresh-doubling"):
        return unions
    return {"over the budget": most.log(), **unions}


def _mean_boundaries(side: Side, pairs: Any) -> Iterator[tuple[str, Expression]]:
    """Widths that a mean's error passes too seldom, by name."""
    for union, of_counts in _unions_over_counts(side.formulas).items():
        level = _level(side.formulas, pairs) + of_counts
        hoeffding = (level / (2 * COUNT)).sqrt()
        yield f"Hoeffding's inequality {union}", side.range * hoeffding
        yield f"Hoeffding's inequality {union}", side.range * least(1, hoeffding)
        rate = (level + Expression.of(2).log()) / COUNT
        width = Fraction(9, 2) * side.range * rate
        if side.value_range.constant != 0:
            width += (2 * rate * variable(f"var.{side.table}", 0)).sqrt()
        if side.learns_rewards:
            width += (2 * rate * variable("reward_variance", 0)).sqrt()
        yield f"the empirical Bernstein inequality {union}", width


def prove_value_bound_at_all_sizes(algorithm: Algorithm, claim: RunClaim, output: str) -> Attempt:
    methods = []
    for when, H in ("before the last stage", None), ("at the last stage", _STAGE + 1):
        formulas = at_all_sizes(algorithm, claim, H=H)
        side = Side(formulas, output, _STAGE)
        ratio = partial(_ratio, side.backup, side.estimate, side.levels)
        if not side.is_safe_unvisited:
            return Attempt(Obligation(f"an unvisited pair's value may be on the wrong side of Q*, {when}"))
        if side.range.constant == 0:
            method = None if ratio(Expression.of(1)) < 0 else ""
        else:
            boundaries = _mean_boundaries(side, formulas.S * (1 if output == "upper" else formulas.A))
            method = next((name for name, width in boundaries if ratio(width) >= 1), None)
        if method is None:
            return Attempt(
                Obligation(f"the bonus is not seen to cover Hoeffding's or Bernstein's at every size, {when}")
            )
        methods.append(method)
    return Attempt(method=methods[0])


def prove_error_bound_at_all_sizes(algorithm: Algorithm, claim: RunClaim) -> Attempt:
    sized = partial(at_all_sizes, algorithm, claim, 1 + _OTHER_STATES)
    one_state = partial(at_all_sizes, algorithm, claim, 1)
    for formulas in sized(_STAGE + 1), one_state(), one_state(_STAGE + 1):
        stage = Recursion(formulas, _STAGE)
        if not stage.is_capped_unvisited or _ratio(stage.backup, stage.estimate, stage.levels, Expression.of(1)) < 0:
            return Attempt(Obligation("W may be negative, at the last stage or with one state"))
        if not is_never_negative(bound_in_w(formulas)):
            return Attempt(Obligation("the bound may be negative"))
    formulas, at_start = sized(), sized(1 + _STAGES_LEFT)
    stage, start = Recursion(formulas, _STAGE), Recursion(at_start, 0)
    cap_ratio = least_ratio(stage.cap, stage.range) if stage.levels else Fraction(_PLENTY)
    if not stage.is_capped_unvisited or not cap_ratio:
        return Attempt(Obligation("an unvisited pair's W may be too small"))
    gamma = 1 / cap_ratio if stage.levels else Fraction(0)
    bound = bound_in_w(at_start)
    for method, bonus, bound_given in _routes(formulas, stage, start, gamma):
        if (ratio := _ratio(stage.backup, stage.estimate, stage.levels, bonus)) > 0:
            of_caps, rest = bound_given(ratio)
            if _ratio(bound, of_caps, [start.range], rest) >= 1:
                return Attempt(method=method)
    return Attempt(Obligation("the bonus and the bound are not seen to cover Pinsker's or Weissman's at every size"))


def _routes(formulas: Formulas, stage: Recursion, start: Recursion, gamma: Fraction) -> Iterator[_Way]:
    if formulas.rules.refresh == "fresh-doubling":
        return
    level = _level(formulas, formulas.S * formulas.A)
    of_divergence = level + _OTHER_STATES * (1 + (COUNT / _OTHER_STATES).log1p())
    of_sets = level + math.nextafter(math.log(2), 1) * formulas.S + (COUNT * (COUNT + 1)).log()

    def by_divergence(power: int, ratio: Fraction) -> tuple[Expression, Expression]:
        return gamma * W, start.range * (W / (2 * ratio * _STAGES_LEFT**power)).sqrt()

    def by_distance(ratio: Fraction) -> tuple[Expression, Expression]:
        return Expression.of(0), max(1 / ratio, gamma) * W

    for power in range(3):  # of H − 1, which the bonus may carry in the place of the bound
        yield _Way(BY_DIVERGENCE, (formulas.H - 1) ** power * of_divergence / COUNT, partial(by_divergence, power))
    for threshold in of_divergence, of_sets:
        yield _Way(BY_DISTANCE, stage.range * (threshold / (2 * COUNT)).sqrt(), by_distance)
