"""The table of families, and the checks that their parameters share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from numbers import Real
from typing import ParamSpec

import numpy as np

from rfcheck.errors import InputError, whole_number
from rfcheck.mdp.limits import check_size
from rfcheck.mdp.model import MDP
from rfcheck.mdp.spec_options import format_options

Parameters = ParamSpec("Parameters")


@dataclass(frozen=True)
class Family:
    """A function from a few numbers to a model with rewards. `defaults` lists every option; `H` is one of them."""

    id: str
    description: str
    build: Callable[..., MDP]
    defaults: dict[str, object]


FAMILIES: dict[str, Family] = {}


def family(id: str) -> Callable[[Callable[Parameters, MDP]], Callable[Parameters, MDP]]:
    """Register a function as a family, described by the first line of its docstring.

    Each model is named by the SPEC that rebuilds it. Keyword-only options appear there unless at their default.
    """

    def register(build: Callable[Parameters, MDP]) -> Callable[Parameters, MDP]:
        signature = inspect.signature(build)
        defaults = {name: parameter.default for name, parameter in signature.parameters.items()}
        optional = {name for name, parameter in signature.parameters.items() if parameter.kind.name == "KEYWORD_ONLY"}

        @wraps(build)
        def named(*args: Parameters.args, **kwargs: Parameters.kwargs) -> MDP:
            model = build(*args, **kwargs)
            given = defaults | signature.bind(*args, **kwargs).arguments
            shown = {name: value for name, value in given.items() if name not in optional or value != defaults[name]}
            return model.renamed(f"{id}:{format_options(shown)}")

        FAMILIES[id] = Family(id, (build.__doc__ or "").partition("\n")[0], named, defaults)
        return named

    return register


def sizes(S: int, A: int, H: int, *, least_states: int = 1, least_actions: int = 1) -> tuple[int, int, int]:
    S, A, H = whole_number("S", S, least_states), whole_number("A", A, least_actions), whole_number("H", H)
    check_size(H, S, A)
    return S, A, H


def probability(name: str, value: object, most: float = 1.0) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= most:
        raise InputError(f"{name} must be a number from 0 to {most:g}, not {value!r}.")
    return float(value)


def flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(whole_number("seed", seed, 0))
