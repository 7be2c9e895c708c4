"""`rfcheck.lemma`: from a function that returns both sides to a claim that can be checked."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from rfcheck.claims.claim import Claim
from rfcheck.errors import InputError, number_between, unknown, whole_number
from rfcheck.lemmas.confidence import Ball
from rfcheck.lemmas.inputs import BY_NAME, SIZES, Choice, Count, Empirical, Input
from rfcheck.lemmas.run_state import run_lemma

Size = int | Iterable[int] | None

_SIZES_OF_VECTORS = {"S": (2, 3, 5, 10, 30, 100), "A": (1, 2, 5), "H": (1, 2, 3, 5, 10, 30, 100)}
_SIZES_OF_TABLES = {"S": (2, 3, 4), "A": (1, 2), "H": (1, 2, 3, 5)}
_MOST_ENTRIES = 10**6


def lemma(
    function: Callable[..., Any] | None = None,
    /,
    *,
    id: str | None = None,
    source: str = "",
    hypotheses: str = "",
    over: Mapping[str, Input] | None = None,
    S: Size = None,
    A: Size = None,
    H: Size = None,
    relation: Literal["<=", "=="] = "<=",
    failure: Callable[..., float] | float | None = None,
    algorithm: Any = None,
    episodes: Literal["all", "each"] = "all",
    in_expectation: bool = False,
    prior: Callable[..., Any] | None = None,
    corrected_by: str | None = None,
    cost: float = 1.0,
) -> Any:
    """Turn a function that returns (left, right) into the claim left ≤ right. Its docstring is the statement.

    Its arguments' names say what it ranges over (docs/lemmas.md lists them); `over` adds others. It returns None where
    its hypotheses are not met. If it takes `p_hat` or `run`, it may fail with probability `failure`, by default δ.
    """

    def decorate(sides: Callable[..., Any]) -> Any:
        names = _argument_names(sides)
        name = id or getattr(sides, "__name__", "lemma").strip("<>_").replace("_", "-")
        statement = " ".join((inspect.getdoc(sides) or name).split())
        text: dict[str, Any] = {"id": name, "statement": statement, "source": source, "hypotheses": hypotheses}
        if relation not in ("<=", "=="):
            raise unknown("relation", relation, ("<=", "=="))
        if failure is not None and not callable(failure) and failure != 0:
            number_between("failure", failure, 0, 1)
        if "run" in names:
            if names != ("run",) or over or (S, A, H) != (None, None, None) or relation != "<=":
                raise InputError(f"{name} is about a run, so it takes `run` alone, and no over, S, A, H or relation.")
            quantifiers = {"episodes": episodes, "in_expectation": in_expectation, "prior": prior}
            return run_lemma(sides, failure, algorithm, **text, **quantifiers)
        if algorithm is not None or prior is not None or episodes != "all" or in_expectation:
            raise InputError(f"{name} has an option that is about runs, so it must take the one argument `run`.")
        wanted = (*names, *(_argument_names(failure) if callable(failure) else ()))
        inputs = _in_order(name, wanted, dict(over or {}))
        _check_randomness(name, inputs, failure)
        return Claim(
            **text,
            function=sides,
            inputs=inputs,
            sizes=_sizes(wanted, inputs, {"S": S, "A": A, "H": H}),
            relation=relation,
            failure=failure,
            corrected_by=corrected_by,
            cost=number_between("cost", cost, 0),
        )

    return decorate if function is None else decorate(function)


def _argument_names(function: Any) -> tuple[str, ...]:
    if not callable(function):
        raise InputError(f"rfcheck.lemma decorates a function, not {function!r}. Give its options by keyword.")
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind is not parameter.POSITIONAL_OR_KEYWORD for parameter in parameters):
        raise InputError("A lemma's arguments are plain names, with no *, / or **.")
    return tuple(parameter.name for parameter in parameters)


def _in_order(lemma: str, names: Iterable[str], over: dict[str, Input]) -> dict[str, Input]:
    """The inputs of these names and all that they need, each after its needs."""
    known, ordered = {**BY_NAME, **over}, dict[str, Input]()

    def add(name: str, waiting: tuple[str, ...]) -> None:
        if name in SIZES or name in ordered:
            return
        if name in waiting:
            raise InputError(f"{lemma}: the input {name} depends on itself.")
        if not isinstance(known.get(name), Input):
            raise InputError(
                f"{lemma} does not say what {name} ranges over. Add over={{{name!r}: rfcheck.lemmas.Real(0, 1)}}, "
                f"or use one of: {', '.join([*SIZES, *BY_NAME, 'run'])}."
            )
        for need in known[name].needs:
            add(need, (*waiting, name))
        ordered[name] = kind = known[name]
        if isinstance(kind, Ball) and ordered.get(kind.around, Input()).value_axes != kind.value_axes:
            raise InputError(f"{lemma}: {name} has the axes {kind.axes!r}, and {kind.around}, its centre, does not.")

    for name in names:
        add(name, ())
    for name in over.keys() - ordered.keys():
        raise InputError(f"{lemma}: `over` has {name}, which is not one of its inputs.")
    return ordered


def _check_randomness(lemma: str, inputs: Mapping[str, Input], failure: object) -> None:
    if not any(isinstance(kind, Empirical) for kind in inputs.values()):
        if failure is not None:
            raise InputError(f"{lemma} has a failure probability, but takes nothing random: p_hat or run.")
        return
    n = inputs["n"]
    if not isinstance(n, Count) or n.least < 1 or n.axes or inputs["p"].value_axes != "S":
        raise InputError(f"{lemma}: p_hat needs one distribution p and one count n of at least 1.")


def _sizes(names: Iterable[str], inputs: Mapping[str, Input], given: Mapping[str, Size]) -> dict[str, tuple[int, ...]]:
    """The values to try of each size that the lemma uses."""
    used = {*names, *(kind.among for kind in inputs.values() if isinstance(kind, Choice))}
    used.update(*((*kind.value_axes, *kind.needs) for kind in inputs.values()))
    defaults = _SIZES_OF_TABLES if any(len(kind.value_axes) > 1 for kind in inputs.values()) else _SIZES_OF_VECTORS
    sizes = {}
    for name in (name for name in SIZES if name in used):
        values = defaults[name] if given[name] is None else given[name]
        listed = values if isinstance(values, Iterable) else [values]
        sizes[name] = tuple(sorted({whole_number(name, value) for value in listed}))
        if not sizes[name]:
            raise InputError(f"The list of values of {name} is empty.")
    largest = {name: values[-1] for name, values in sizes.items()}
    for name, kind in inputs.items():
        if math.prod(kind.cube_shape(largest)) > _MOST_ENTRIES:
            raise InputError(f"At these sizes {name} has over {_MOST_ENTRIES:,} entries, which is too many to search.")
    return sizes
