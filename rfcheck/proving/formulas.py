"""A rule's formulas as expressions in what they read: the count, the means and variances, and perhaps the sizes."""

import math
from functools import cached_property
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.context import Formula
from rfcheck.algorithms.rules.layout import Rules
from rfcheck.algorithms.rules.runner import rules_of
from rfcheck.algorithms.rules.tables import Max
from rfcheck.claims.run_claim import RunClaim
from rfcheck.errors import UserCodeError
from rfcheck.proving.boxes import Box
from rfcheck.proving.faithful import Fields, expression_of
from rfcheck.proving.linear_forms import Expression, NotCovered, variable
from rfcheck.proving.tracing import least

TINY = 1e-300  # the low end of what is only known to be positive
COUNT, REWARD = variable("n", 1), variable("r", 0, 1)


class Formulas:
    """Of one algorithm, under the terms of one claim. Each size, and each stage `h`, is a number or an expression."""

    def __init__(
        self, algorithm: Algorithm, claim: RunClaim, S: Any, A: Any, H: Any, K: Any, delta: Any, epsilon: Any = None
    ) -> None:
        self.algorithm, self.claim, self.rules = algorithm, claim, covered_rules(algorithm)
        self.S, self.A, self.H, self.K = S, A, H, K
        aim = {"epsilon": epsilon or variable("epsilon", TINY)} if algorithm.stops else {"K": 1.0 * K}
        self.problem: Fields = {"S": S, "A": A, "H": H, "delta": delta, **aim}
        if claim.delta is not None:
            self.problem["delta"] = self.of_problem(claim.delta)
        self.allowed = self.problem["delta"] if claim.failure is None else self.of_problem(claim.failure)
        self.most_visits = K * H if self.rules.pooled else K

    def of_problem(self, formula: Formula | float) -> Any:
        """One of the guarantee's formulas, as a number if the sizes are numbers."""
        try:
            value = expression_of(formula, self.problem, {})
        except UserCodeError:
            raise NotCovered("its guarantee reads more than the sizes") from None
        return value if value.constant is None else float(value.constant)

    def takes_maxima(self, table: str) -> bool:
        return table == self.rules.greedy or isinstance(self.rules.tables[table], Max)

    def reward_to_come(self, h: Any, total: float | None) -> Expression:
        """The most that stage h and the later ones can pay."""
        return least(self.H - h, total or math.inf)

    def backup(self, table: str, h: Any, *, is_visited: bool = True, means: Fields | None = None) -> Expression:
        """A pair's value. `means` has what is known of p̂·V′, by table."""
        rules, is_last = self.rules, Expression.of(self.H - h).constant == 1
        mean: Fields = {name: variable(f"mean.{name}") for name in rules.tables} | (means or {})
        spread: Fields = {name: variable(f"var.{name}", 0) for name in (*rules.tables, *rules.per_next_state)}
        if is_last:
            mean, spread = dict.fromkeys(mean, 0.0), spread | dict.fromkeys(rules.tables, 0.0)
        for name in rules.per_next_state:
            values = Box().enclose(self.of_next_state(name, h))
            if math.isnan(values.low):
                raise NotCovered(f"{name} may be undefined")
            mean[name] = variable(f"mean.{name}", float(values.low), float(values.high))
        fields: Fields = {"n": COUNT, "visits": COUNT} if is_visited else {"n": 1.0, "visits": 0.0}
        fields |= {"mean": mean, "var": spread, "variance": spread[rules.greedy]}
        fields["previous"] = {name: previous(name) for name in rules.tables}
        if rules.rewards != "hidden":
            is_learnt = rules.rewards == "observed"
            fields |= {"r": REWARD, "reward_variance": variable("reward_variance", 0) if is_learnt else 0.0}
        return self._at_stage(rules.backup, h, fields, list(rules.tables).index(table))

    def before_any_visit(self, table: str, h: Any, means: Fields | None = None) -> list[Expression]:
        """Each value that an unvisited pair can have, or that its first backup can read."""
        kind = self.rules.tables[table]
        if kind.unvisited is not None:
            return [self._at_stage(kind.unvisited, h, {"n": 1.0, "visits": 0.0})]
        values = [self.backup(table, h, is_visited=False, means=means)]
        if self.algorithm.reads_previous:
            values.append(self._at_stage(kind.initial, h, {"n": 1.0, "visits": 0.0}))
        return values

    def of_next_state(self, name: str, h: Any) -> Expression:
        fields = {"n": variable("arrivals", 1), "visits": variable("arrivals or 0", 0)}
        values = {table: variable(f"next.{table}") for table in self.rules.tables}
        return self._at_stage(self.rules.per_next_state[name], h, {**fields, "next": values})

    def bound(self, role: str, **known: Any) -> Expression:
        """The error bound, or the stopping rule as 0 or 1. `known` replaces fields of `c`."""
        start = {table: variable(f"start.{table}") for table in self.rules.tables}
        fields = {"n": variable("episodes or 1", 1), "visits": self._episodes, "start": start}
        return self._at_stage(self.rules.bounds[role], 0, fields | known)

    @cached_property
    def error_bound(self) -> Expression:
        return self.bound("error_bound")

    @cached_property
    def _episodes(self) -> Expression:
        return variable("episodes", 0, math.inf if isinstance(self.K, Expression) else self.K)

    def _at_stage(self, formula: Formula | float, h: Any, fields: Fields, index: int = 0) -> Expression:
        algorithm = self.algorithm
        fixed = {**self.problem, **algorithm.constants, "scale": 1.0 if algorithm.scale is None else algorithm.scale}
        named = {**self.rules.per_visit, **self.rules.bounds}
        return expression_of(formula, {**fixed, "h": h, "episodes": self._episodes, **fields}, named, index)


def previous(table: str) -> Expression:
    return variable(f"previous.{table}")


def covered_rules(algorithm: Algorithm) -> Rules:
    rules = rules_of(algorithm)
    if rules is None:
        raise NotCovered("it is a planner or a class, and only rules can be proved")
    if rules.randomised:
        raise NotCovered("it is randomised")
    if rules.pooled and not algorithm.stationary_only:
        raise NotCovered("it pools the stages of models that may change with the stage")
    return rules
