"""Shows a run to a lemma as a struct of the fields that it reads, and compiles the lemma for that struct."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np

from rfcheck.algorithms.state import dense_counts
from rfcheck.arrays import Floats
from rfcheck.claims.derived import DERIVED, Derived, Now, blank_derived
from rfcheck.claims.run_state import RunState
from rfcheck.claims.sides import AXES, TightestEntry, compare_answer
from rfcheck.claims.trivial import per_model, reachable
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.limits import check_dense_tables
from rfcheck.mdp.model import MDP
from rfcheck.native import user_code
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.numba_internals import native_address
from rfcheck.native.structs import Struct, StructType

SidesOfARun = Callable[[RunState], Any]
Layout = tuple[tuple[str, Any], ...]

NOW = ("episodes", "batch", "stopped", "loss", "regret")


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


@once_per_job
def _machine_code(function: SidesOfARun, view: Any) -> int | user_code.NotCompilable:
    def compared(run: Any, sides: TightestEntry) -> None:
        compare_answer(sides, function(run))

    signature = numba.types.void(view, TightestEntry._numba_type_)
    try:
        return native_address(user_code.compiled(compared, signature), signature)
    except user_code.NotCompilable as reason:
        return reason


@cache
def _shown(view: StructType, names: frozenset[str]) -> Any:
    return view.restricted_to(names)


class Code(NamedTuple):
    """The run as compiled code sees it, and the lemma compiled for that view or the reason why it is not."""

    view: Any
    derived: Derived
    address: int | user_code.NotCompilable
    entries: int


def compile_lemma(
    function: SidesOfARun, simulation: Simulation, fixed: dict[str, Any], changing: Iterable[str]
) -> Code:
    mdp = simulation.mdp
    names = mentioned(function, (*fixed, *sorted(DERIVED), "P", "transitions"))

    def code(derived: Derived, P: Floats) -> Code:
        fields = {**fixed, **{name: getattr(derived, name) for name in sorted(DERIVED - {*NOW})}, "P": P}
        if "mdp" in names:
            model = {"S": mdp.S, "A": mdp.A, "H": mdp.H, "start": fixed["start"], "transitions": P}
            fields["mdp"] = _struct(Struct, model | ({} if mdp.rewards is None else {"rewards": fixed["rewards"]}))
        fields = {name: value for name, value in fields.items() if name in names and name not in Now.__annotations__}
        view = _struct(Now, fields)
        address = _machine_code(function, _shown(view._numba_type_, frozenset({*fields, *changing})))
        return Code(view, derived, address, sum(getattr(value, "size", 0) for value in fields.values()))

    # Dense tables are built only for code that is known to compile. Python gets all that is sparse.
    dense, no_table = names & {"P", "transitions", "P_hat"}, np.zeros((0,) * AXES)
    found = code(blank_derived(mdp, names - dense), no_table)
    if not isinstance(found.address, int):
        return found._replace(derived=blank_derived(mdp, DERIVED - {"P_hat"}))
    return (
        code(blank_derived(mdp, names), dense_transitions(mdp) if dense - {"P_hat"} else no_table) if dense else found
    )
