"""`rfcheck.lemma`: from a function that returns both sides to a claim that can be checked."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Literal

from rfcheck.algorithms.algorithm import checked_constants
from rfcheck.claims.claim import Claim, checked_range
from rfcheck.claims.derived import OF_THE_PATH
from rfcheck.claims.run_claim import RunClaim, over_episodes
from rfcheck.claims.run_lemmas import LemmaMonitor
from rfcheck.errors import InputError, number_between, unknown, whole_number
from rfcheck.judge.quantifiers import Always, InExpectation, Quantifier, WithProbability
from rfcheck.lemmas.confidence import Ball
from rfcheck.lemmas.inputs import BY_NAME, SIZES, Choice, Count, Distribution, Empirical, Input, Symbol
from rfcheck.lemmas.statement import Lemma, SymbolicLemma
from rfcheck.native.captures import attributes_read_by_user
from rfcheck.native.user_code import may_read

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
    constants: Mapping[str, float] | None = None,
    open_constant: bool = False,
    failure: Callable[..., float] | float | None = None,
    for_all: Literal["n"] | None = None,
    in_expectation: bool = False,
    within: Callable[..., Any] | tuple[float, float] | None = None,
    algorithm: Any = None,
    episodes: Literal["all", "each", "last"] = "all",
    prior: Callable[..., Any] | None = None,
    symbolic: bool = False,
    corrected_by: str | None = None,
    cost: float = 1.0,
) -> Any:
    """Turn a function that returns (left, right) into the claim left ≤ right. Its docstring is only shown.

    The names of its arguments say what it ranges over. It returns None where its hypotheses are not met. The sides
    may be arrays. A third value is the trivial bound: only cases whose right side is below it count as evidence.
    A dict of named bounds is a chain, in which each entry is claimed to be at most the next.

    Parameters
    ----------
    function : callable
        Its arguments may be `p`, `q`, `f`, `g` (S,); `P`, `P_hat` (H, S, A, S); `r`, `counts` (H, S, A); `policy`
        (H, S); `n`, `delta`, `S`, `A`, `H` and `mdp`. With `p_hat`, the empirical distribution of `n` draws from `p`,
        the lemma is a sampled one. With `run` alone, a `RunState`, it is about an algorithm's runs.
    id, source, hypotheses : str
        Text for results. The id is by default the function's name, with hyphens.
    over : mapping of str to input
        What other arguments range over, from `rfcheck.lemmas`.
    S, A, H : int or list of int
        The only sizes that the lemma is about. By default the search raises them while left ÷ right grows.
    relation : {"<=", "=="}
        An inequality or an identity.
    constants : mapping of str to float
        Arguments that take a fixed value, which `rfcheck.sharpest` can vary.
    open_constant : bool
        The lemma says left ≲ right. It is `measured`, or `diverges` if left ÷ right grows as a power.
    failure : float or callable
        The probability of failing, if it is not δ. A function takes inputs by name, or `c` for a lemma about a run.
    for_all : {None, "n"}
        A sampled lemma is claimed at each fixed n, or with "n" at all n at once.
    in_expectation : bool
        It compares the means of its sides.
    within : (low, high) or callable
        For a lemma in expectation, a range that both sides always lie in. A sample can settle a mean only within a
        range. A function takes inputs by name, or `c` for a lemma about a run.
    algorithm : Algorithm or str
        For a lemma about a run, the algorithm to play.
    episodes : {"all", "each", "last"}
        A lemma about a run is claimed at all episodes at once, at each fixed one, or at the end of the run alone.
    prior : callable
        For a lemma about a run: `prior(rng)` or `prior(rng, c)` draws each run's model.
    symbolic : bool
        Its arguments are positive symbols, and sympy tries to prove it.
    corrected_by : str
        On a statement known to be false, the id of the form to use.
    cost : float
        For a slow function: the search tries this many times fewer cases.

    Returns
    -------
    Claim

    Examples
    --------
    >>> import rfcheck
    >>> from rfcheck.lemmas import kl, l1
    >>> @rfcheck.lemma
    ... def pinsker(p, q):
    ...     return l1(p, q) ** 2, 2 * kl(p, q)
    >>> rfcheck.check(pinsker).verdict
    'holds'
    """

    def decorate(sides: Callable[..., Any]) -> Claim:
        names, fixed = _argument_names(sides), checked_constants(constants)
        name = id or getattr(sides, "__name__", "lemma").strip("<>_").replace("_", "-")
        _check_options(name, relation, failure, for_all, in_expectation, within)
        if open_constant and (symbolic or relation != "<="):
            raise InputError(f"{name} has an open constant, so it can be neither symbolic nor an identity.")
        common: dict[str, Any] = {
            "id": name,
            "statement": " ".join((inspect.getdoc(sides) or name).split()),
            "source": source,
            "hypotheses": hypotheses,
            "function": sides,
            "constants": fixed,
            "open_constant": open_constant,
            "corrected_by": corrected_by,
        }
        mean = InExpectation(within if within is None or callable(within) else checked_range(name, within))
        if "run" in names:
            if names != ("run",) or over or (S, A, H, for_all) != (None,) * 4 or relation != "<=" or symbolic:
                raise InputError(
                    f"{name} is about a run, so it takes `run` alone, and no over, S, A, H, relation, for_all or "
                    "symbolic. It reads a constant as run.NAME."
                )
            if in_expectation and episodes == "each":
                raise InputError(f"{name} is in expectation, so it is about the end of a run, and takes no episodes.")
            return RunClaim(
                **common,
                quantifier=mean
                if in_expectation
                else over_episodes(failure, "all" if episodes == "last" else episodes),
                monitor=partial(LemmaMonitor, sides),
                sides=("the left side", "the right side"),
                time_uniform=not in_expectation and episodes != "last",
                at_end_only=episodes == "last",
                exact_only=_sees_each_episode(sides),
                prior=prior,
                algorithm=algorithm,
            )
        if algorithm is not None or prior is not None or episodes != "all":
            raise InputError(f"{name} has an option that is about runs, so it must take the one argument `run`.")
        for constant in fixed.keys() - (set(names) - {"scale", *(over or ())}):
            raise InputError(f"{name}: the constant {constant} must be an argument, not in `over`, and not `scale`.")
        common |= {"relation": relation, "cost": number_between("cost", cost, 0)}
        of_terms = [argument for term in (failure, within) if callable(term) for argument in _argument_names(term)]
        wanted = tuple(argument for argument in (*names, *of_terms) if argument not in fixed)
        is_random = failure is not None or bool(for_all or in_expectation)
        if symbolic:
            inputs = _symbols(name, wanted, over or {})
            _check_randomness(name, inputs, is_random, of_terms)
            return SymbolicLemma(**common, quantifier=Always(), inputs=inputs)
        inputs = _in_order(name, wanted, {**_estimate(wanted, over or {}, is_random), **(over or {})})
        _check_randomness(name, inputs, is_random, of_terms)
        if for_all:
            _check_paths(name, inputs, of_terms)
        quantifier: Quantifier = Always()
        if any(kind.is_drawn for kind in inputs.values()):
            quantifier = mean if in_expectation else WithProbability(failure, for_all_n=bool(for_all))
        limits = {"S": S, "A": A, "H": H}
        sizes = _sizes(wanted, inputs, limits)
        open_sizes = tuple(size for size in sizes if limits[size] is None)
        return Lemma(**common, quantifier=quantifier, inputs=inputs, sizes=sizes, open_sizes=open_sizes)

    return decorate if function is None else decorate(function)


def _sees_each_episode(sides: Callable[..., Any]) -> bool:
    """It reads the last path, or would count a batch as one episode in its sums."""
    reads_the_path = not attributes_read_by_user(sides).isdisjoint(OF_THE_PATH)
    return reads_the_path or (may_read(sides, "sums") and not may_read(sides, "batch"))


def _check_options(name: str, relation: str, failure: Any, for_all: Any, in_expectation: bool, within: Any) -> None:
    if relation not in ("<=", "=="):
        raise unknown("relation", relation, ("<=", "=="))
    if for_all not in (None, "n"):
        raise unknown("value of for_all", for_all, ["n"])
    if failure is not None and not callable(failure) and failure != 0:
        number_between("failure", failure, 0, 1)
    if in_expectation and (failure is not None or for_all):
        raise InputError(f"{name} is in expectation, so it takes neither failure nor for_all.")
    if within is not None and not in_expectation:
        raise InputError(f"{name}: within is the range of a mean's sides, so it goes with in_expectation=True.")


def _argument_names(function: Any) -> tuple[str, ...]:
    if not callable(function):
        raise InputError(f"rfcheck.lemma decorates a function, not {function!r}. Give its options by keyword.")
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind is not parameter.POSITIONAL_OR_KEYWORD for parameter in parameters):
        raise InputError("A lemma's arguments are plain names, with no *, / or **.")
    return tuple(parameter.name for parameter in parameters)


def _estimate(names: tuple[str, ...], over: Mapping[str, Input], is_random: bool) -> dict[str, Input]:
    """P_hat is drawn from P, as p_hat is from p: beside `n`, or beside `counts` in a lemma that has a δ or a chance."""
    count = next((name for name in ("counts", "n") if name in names), None)
    if "P_hat" not in names or count is None or not {"P", "mdp"} & set(names):
        return {}
    if count == "n" or "delta" in names or is_random:
        return {"P_hat": Empirical(over.get("P", BY_NAME["P"]).axes, of="P", count=count)}
    return {}


def _symbols(lemma: str, names: tuple[str, ...], over: Mapping[str, Input]) -> dict[str, Input]:
    if not over.keys() <= set(names) or not all(isinstance(kind, Symbol) for kind in over.values()):
        raise InputError(f"{lemma} is symbolic, so `over` may only give a Symbol for each of {', '.join(names)}.")
    return {name: over.get(name, Symbol()) for name in names}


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


def _check_randomness(lemma: str, inputs: Mapping[str, Input], is_random: bool, of_terms: list[str]) -> None:
    drawn = {name: kind for name, kind in inputs.items() if isinstance(kind, Empirical)}
    if is_random and not drawn:
        raise InputError(f"{lemma} speaks of chance, but takes nothing random: p_hat, P_hat with P and n, or run.")
    for name, kind in drawn.items():
        law, count = inputs.get(kind.of), inputs.get(kind.count)
        fits = isinstance(law, Distribution) and law.axes == kind.axes
        if not (fits and isinstance(count, Count) and (count.axes == kind.axes if count.axes else count.least >= 1)):
            raise InputError(
                f"{lemma}: {name} needs a distribution {kind.of} with the axes {kind.axes!r}, and a count "
                f"{kind.count} that is at least 1 or has those axes too."
            )
    for name in drawn.keys() & set(of_terms):
        raise InputError(f"{lemma}: failure and within are fixed before the draws, so they cannot depend on {name}.")
    for name in inputs:
        for need in drawn.keys() & set(inputs[name].needs):
            raise InputError(f"{lemma}: {name} is chosen before the draws, so it cannot depend on {need}.")


def _check_paths(lemma: str, inputs: Mapping[str, Input], of_failure: list[str]) -> None:
    """Along a path n changes, and only the draws may change with it."""
    if any(kind.is_drawn != ("n" in kind.needs) for kind in inputs.values()) or inputs["n"].axes or "n" in of_failure:
        raise InputError(
            f"{lemma} is for all n, so its draws must be counted by the one number n, on which neither its other "
            "inputs nor its failure probability may depend."
        )


def _sizes(names: Iterable[str], inputs: Mapping[str, Input], given: Mapping[str, Size]) -> dict[str, tuple[int, ...]]:
    """The values of each size that the lemma uses."""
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
