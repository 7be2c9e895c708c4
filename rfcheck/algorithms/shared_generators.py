"""Lends a run the generators that its code shares with other runs, so that it depends on its own seed alone."""

import random
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from rfcheck.native.captures import captured, mentions, reachable_functions
from rfcheck.native.fingerprint import once_per_job

_ONE_AT_A_TIME = threading.RLock()
_STANDARD, _LEGACY = random.random.__self__, np.random.rand.__self__  # type: ignore[attr-defined]


@once_per_job
def shared_generators(code: Any) -> list[Any]:
    """Those of `random` and at the top of a file that the code can reach. That of `np.random` is always lent."""
    values = [getattr(code, "func", code), *_used_by(reachable_functions(code))]
    bases = [base for value in values if isinstance(value, type) for base in value.__mro__]  # a library's agent too
    values += _used_by(member for base in bases for member in vars(base).values() if isinstance(member, FunctionType))
    kinds = random.Random, np.random.Generator, np.random.RandomState
    owners = (_STANDARD if value is random else _owner_of(value) for value in values)
    return list({id(owner): owner for owner in owners if type(owner) in kinds and owner is not _LEGACY}.values())


def _used_by(functions: Iterable[FunctionType]) -> Iterator[Any]:
    for function in functions:
        for value in captured(function).values():
            yield value
            if isinstance(value, ModuleType):
                yield from (vars(value).get(name) for name in sorted(mentions(function.__code__)))


def _owner_of(value: Any) -> Any:
    return value.__self__ if isinstance(value, (MethodType, BuiltinMethodType)) else value


class LentGenerators:
    """One run's own state of each."""

    def __init__(self, generators: Sequence[Any], rng: np.random.Generator, seed: int) -> None:
        self.generators, self.bits = generators, rng.bit_generator
        self.states = [_first_state(generator, seed + place) for place, generator in enumerate(generators)]
        with _ONE_AT_A_TIME:  # changing the bit generator drops a normal draw that `np.random` has kept
            state: Any = np.random.get_state(legacy=False)
        self.with_a_kept_draw = state if state["has_gauss"] else None

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with _ONE_AT_A_TIME:
            bits = get_bit_generator()
            set_bit_generator(self.bits)
            callers = list(map(_exchange, self.generators, self.states))
            try:
                return function(*arguments)
            finally:
                self.states = list(map(_exchange, self.generators, callers))
                set_bit_generator(bits)
                if self.with_a_kept_draw:
                    np.random.set_state(self.with_a_kept_draw)


def _first_state(generator: Any, seed: int) -> Any:
    if isinstance(generator, random.Random):
        return random.Random(seed).getstate()
    if isinstance(generator, np.random.Generator):
        return type(generator.bit_generator)(seed).state
    return np.random.RandomState(type(generator._bit_generator)(seed)).get_state(legacy=False)


def _exchange(generator: Any, state: Any) -> Any:
    """Give it this state, and return the one that it had."""
    old: Any
    if isinstance(generator, random.Random):
        old = generator.getstate()
        generator.setstate(state)
    elif isinstance(generator, np.random.Generator):
        old = generator.bit_generator.state
        generator.bit_generator.state = state
    else:
        old = generator.get_state(legacy=False)
        generator.set_state(state)
    return old
