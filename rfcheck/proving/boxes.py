"""What an expression can be while its variables range over a box."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rfcheck.intervals import Interval, as_interval
from rfcheck.proving.linear_forms import ONE, Atom, Expression, Operation, Variable

_MOST_SPLITS = 8
_OPERATIONS: dict[str, Callable[..., Interval]] = {
    "mul": Interval.__mul__,
    "log": Interval.log,
    "exp": Interval.exp,
    "floor": Interval.floor,
    "min": Interval.minimum,
    "max": Interval.maximum,
}


class Box:
    """A range for each variable that is named; the others keep their own. With arrays as ends, it is many boxes."""

    def __init__(self, ranges: Mapping[str, Interval] | None = None) -> None:
        self.ranges = ranges or {}
        self._known: dict[Atom, Interval] = {}

    def enclose(self, expression: Expression) -> Interval:
        """It holds the expression's value at every point of the box."""
        total = None
        with np.errstate(all="ignore"):
            for atom, weight in expression.terms.items():
                if atom is ONE:
                    term = as_interval(weight)
                elif weight in (1, -1):
                    term = self._of_atom(atom) if weight == 1 else -self._of_atom(atom)
                else:
                    term = self._of_atom(atom) * weight
                total = term if total is None else total + term
        return as_interval(0) if total is None else total

    def _of_atom(self, atom: Atom) -> Interval:
        if isinstance(atom, Variable):
            return self.ranges.get(atom.name, Interval(atom.low, atom.high))
        if atom not in self._known:
            self._known[atom] = self._of_operation(atom)
        return self._known[atom]

    def _of_operation(self, operation: Operation) -> Interval:
        if operation.name == "pow":
            base, power = operation.operands
            return self.enclose(base) ** float(power.terms.get(ONE, 0))
        operands = [self.enclose(operand) for operand in operation.operands]
        if operation.name != "if":
            return _OPERATIONS[operation.name](*operands)
        test, first, second = operands
        either = first.hull(second)
        return Interval(
            test.by_sign(first.low, second.low, either.low), test.by_sign(first.high, second.high, either.high)
        )

    def over_branches(self, expression: Expression, score: Callable[[Expression], Any], splits: int = 0) -> Any:
        """A score that the expression reaches throughout the box, given one for each way through its min, max and if.

        Whatever is larger than an expression must deserve its score too.
        """
        for atom, weight in expression.terms.items():
            if isinstance(atom, Operation) and atom.name in ("min", "max", "if") and splits < _MOST_SPLITS:
                rest = Expression({other: w for other, w in expression.terms.items() if other is not atom})
                first, second = (
                    self.over_branches(rest + way * weight, score, splits + 1) for way in atom.operands[-2:]
                )
                if atom.name == "if":
                    return self.enclose(atom.operands[0]).by_sign(first, second, np.minimum(first, second))
                is_the_lesser = (atom.name == "min") == (weight > 0)
                return np.minimum(first, second) if is_the_lesser else np.maximum(first, second)
        return score(expression)

    def is_at_least(self, expression: Expression, level: Any) -> Any:
        """Whether that is so throughout the box. Splitting first lets ties cancel."""
        return self.over_branches(expression - level, lambda branch: self.enclose(branch).low) >= 0

    def excess(self, expression: Expression, base: Any, levels: list[Any]) -> Any:
        """A b such that, at each point of the box, the expression is at least base + b or at least one of `levels`."""

        def of_branch(branch: Expression) -> Any:
            is_safe = branch.is_infinite
            for level in levels:
                is_safe |= self.enclose(branch - level).low >= 0
            return np.where(is_safe, np.inf, self.enclose(branch - base).low)

        found = self.over_branches(expression, of_branch)
        return np.where(np.isnan(found), -np.inf, found)
