"""Shows a run to a lemma as a struct of the fields that it reads, and compiles the lemma for that struct."""

import math
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import pairwise
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np

from rfcheck.algorithms.state import dense_counts
from rfcheck.arrays import Floats
from rfcheck.claims.derived import DERIVED, Derived, Now, blank_derived
from rfcheck.claims.run_state import RunState
from rfcheck.claims.sides import AXES, TightestEntry, compare
from rfcheck.claims.trivial import per_model, reachable
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.limits import check_dense_tables
from rfcheck.mdp.model import MDP
from rfcheck.native import user_code
from rfcheck.native.compiler.kinds import NONE, Known, Maybe, View, misfit
from rfcheck.native.compiler.program import NotCompilable, compile_program
from rfcheck.native.compiler.translator import Translator
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.structs import Struct, StructType
from rfcheck.shadowing.fallback import is_distrusted
from rfcheck.shadowing.shadow import Shadowed

SidesOfARun = Callable[[RunState], Any]
Layout = tuple[tuple[str, Any], ...]

NOW = ("episodes", "batch", "stopped", "loss", "regret")
_DENSE = ("P", "transitions", "P_hat")


@per_model
def dense_transitions(mdp: MDP) -> Floats:
    check_dense_tables(mdp.H, mdp.S, mdp.A, 1, "run.P")
    table = np.ascontiguousarray(mdp.transitions)
    table.flags.writeable = False
    return table


def dense_estimate(simulation: Simulation) -> Floats:
    visits = simulation.data.visits[..., None]
    return np.where(visits > 0, dense_counts(simulation.data) / np.maximum(visits, 1), 1 / simulation.data.S)


def fixed_fields(simulation: Simulation) -> dict[str, Any]:
    """The numbers that never change, and the arrays that are kept up in place."""
    algorithm, data, model = simulation.algorithm, simulation.data, simulation.run.true_model
    outputs = {name: getattr(simulation.out, name) for name in sorted(algorithm.outputs)}
    return {
        **algorithm.constants,
        **simulation.tables,
        **{name: value for name, value in outputs.items() if isinstance(value, np.ndarray)},
        **vars(simulation.settings.context(simulation.mdp)),
        "scale": data.scale,
        "start": data.start,
        "rewards": model.rewards,
        "optimal": model.optimal,
        "optimal_q": model.optimal_q,
        "reachable": reachable(simulation.mdp),
        "counts": data.visits,
        "r_hat": data.rewards,
        "policy": simulation.out.policy,
    }


def _layout(fields: dict[str, Any]) -> Layout:
    def hint(name: str, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return type(value) if isinstance(value, Struct | int) else float
        return Annotated[Any, numba.types.Array(numba.from_dtype(value.dtype), value.ndim, "C", name != "sums")]

    return tuple((name, hint(name, value)) for name, value in fields.items())


_STRUCTS: dict[tuple[Any, ...], type[Struct]] = {}


def _struct(base: type[Struct], fields: dict[str, Any]) -> Any:
    """A struct with these fields after those of `base`."""
    key = base, *((name, type(v), getattr(v, "ndim", 0), getattr(v, "dtype", None)) for name, v in fields.items())
    if key not in _STRUCTS:
        _STRUCTS[key] = type("RunState", (base,), {"__annotations__": dict(_layout(fields)), "__module__": __name__})
    return _STRUCTS[key](**fields)


@once_per_job
def mentioned(function: SidesOfARun, names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(name for name in names if user_code.may_read(function, name))


def reads_dense_tables(function: SidesOfARun | None) -> bool:
    return function is not None and bool(mentioned(function, _DENSE))


@once_per_job
def _compiled(function: SidesOfARun, view: StructType) -> Shadowed | None:
    if is_distrusted(name := user_code.describe(function)):
        return None
    try:
        return Shadowed(compile_program(partial(_write_comparison, function), (view, TightestEntry._numba_type_)), name)
    except NotCompilable as reason:
        _warn(name, str(reason))
        return None


_warn = once_per_job(user_code.warn_slow)


def _write_comparison(function: SidesOfARun, translator: Translator, run: View, sides: View) -> None:
    translator.set_attribute(sides, "entries", Known(0))
    if (answer := translator.call(Known(function), [run])) == NONE:
        return
    with translator.writer.block(f"if {answer.code if isinstance(answer, Maybe) else True}:"):
        given = answer.inner if isinstance(answer, Maybe) else answer
        for pair in pairwise(given.values()) if isinstance(given, dict) and len(given) > 1 else [given]:
            if not isinstance(pair, tuple) or len(pair) not in (2, 3):
                raise misfit(given, "(left, right)")
            translator.call(Known(compare), [sides, *pair, Known(math.inf)][:4])


@cache
def _shown(view: StructType, names: frozenset[str]) -> Any:
    return view.restricted_to(names)


class Code(NamedTuple):
    """The run as compiled code sees it, and the lemma compiled for that view, if it can be."""

    view: Any
    derived: Derived
    code: Shadowed | None


def compile_lemma(
    function: SidesOfARun, simulation: Simulation, fixed: dict[str, Any], changing: Iterable[str], is_called_once: bool
) -> Code:
    if is_called_once:  # which is not worth compiling
        return Code(Now(), blank_derived(simulation, DERIVED - {"P_hat"}), None)
    mdp = simulation.mdp
    blank = partial(blank_derived, simulation)
    names = mentioned(function, (*fixed, *sorted(DERIVED), "P", "transitions"))

    def code(derived: Derived, P: Floats) -> Code:
        fields = {**fixed, **{name: getattr(derived, name) for name in sorted(DERIVED - {*NOW})}, "P": P}
        if "mdp" in names:
            model = {"S": mdp.S, "A": mdp.A, "H": mdp.H, "start": fixed["start"], "transitions": P}
            fields["mdp"] = _struct(Struct, model | ({} if mdp.rewards is None else {"rewards": fixed["rewards"]}))
        fields = {name: value for name, value in fields.items() if name in names and name not in Now.__annotations__}
        view = _struct(Now, fields)
        compiled = _compiled(function, _shown(view._numba_type_, frozenset({*fields, *changing})))
        return Code(view, derived, compiled)

    # Dense tables are built only for code that is known to compile. Python gets all that is sparse.
    dense, no_table = names & set(_DENSE), np.zeros((0,) * AXES)
    found = code(blank(names - dense), no_table)
    if found.code is None:
        return found._replace(derived=blank(DERIVED - {"P_hat"}))
    return code(blank(names), dense_transitions(mdp) if dense - {"P_hat"} else no_table) if dense else found
