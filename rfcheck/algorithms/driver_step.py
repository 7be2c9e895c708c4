"""A step of a compiled planner or class, as a shadow takes it: in Python, on the very same object."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from rfcheck.algorithms.dry_run import joined, numbers_in
from rfcheck.algorithms.state import Data, Outputs
from rfcheck.native.compiler.record import AttributeRecord, bits_of
from rfcheck.native.structs import MemoryImage

if TYPE_CHECKING:
    from rfcheck.algorithms.adapters import Driver


@dataclass(frozen=True, eq=False)
class DriverStep:
    driver: "Driver"
    record: AttributeRecord
    mode: int
    data: Data
    out: Outputs

    def in_python(self) -> None:
        self.driver.in_python(self.driver.step, self.mode, self.data, self.out)

    def remember(self) -> Callable[[], None]:
        self.record.write_back()
        values, image = self.record.values(), MemoryImage([self.data, self.out])
        contents = [(table, table.copy()) for value in values for table in _tables_in(value)]
        states = [(bits, bits.state) for bits in self._bit_generators()]

        def restore() -> None:
            for field, value in zip(self.record.fields, values, strict=True):
                if field.changes:
                    self.record.set(field, value)
            for table, content in contents:
                table[:] = content
            for bits, state in states:
                bits.state = state
            image.restore()
            self.record.load()

        return restore

    def results(self, is_compiled: bool) -> dict[str, Any]:
        if is_compiled:
            self.record.write_back()
        held = zip(self.record.fields, self.record.values(), strict=True)
        results = {f"{field.name} (see {field.place})": _as_floats(value) for field, value in held}
        results |= {f"the {name}": np.array(getattr(self.out, name), float) for name in Outputs.__annotations__}
        return results | {"the state of a generator": [hash(str(bits.state)) % 1000 for bits in self._bit_generators()]}

    def undo(self) -> bool:
        return False

    def _bit_generators(self) -> list[np.random.BitGenerator]:
        kinds = np.random.Generator, np.random.RandomState
        return [bits_of(value) for value in self.record.values() if isinstance(value, kinds)]


def _tables_in(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        yield from (table for item in value for table in _tables_in(item))
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.flags.writeable):
        yield value


def _as_floats(value: Any) -> np.ndarray:
    is_numeric = isinstance(value, (np.ndarray, np.bool_, Real))
    return np.array(value, float) if is_numeric else joined(list(numbers_in(value)))
