"""The text of the one function that a translation becomes, and of the loops over arrays that it calls."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from rfcheck.native.compiler.joins import codes_as, join, leaves, with_codes
from rfcheck.native.compiler.kinds import Ended, LearntKind, Maybe, Raises, Value

WORK, FAILED, BRANCHES = range(3)  # the words of `notes`, on the stack. Each branch has a bit, from the last on
BITS = 62

Names = dict[str, Value]


@dataclass
class Suite:
    """Lines under a header. With none it is a gap, which can be filled later."""

    header: str = ""
    lines: list["str | Suite"] = field(default_factory=list)
    work: float = 0.0

    def text(self) -> list[str]:
        body = [f"charge(notes, {WORK}, {round(self.work)})"] if round(self.work) else []
        for line in self.lines:
            body += line.text() if isinstance(line, Suite) else [line]
        return [self.header, *indented(body or ["pass"])] if self.header else body


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def listed(codes: Iterable[str]) -> str:
    return f"({''.join(f'{code}, ' for code in codes)})"


class Writer:
    """With a `lane_mask`, failures and branches are only noted, where that code is true, so that loops vectorise."""

    def __init__(self, cells: defaultdict[Hashable, LearntKind]) -> None:
        self.cells, self.root = cells, Suite()
        self.current, self.lane_mask = self.root, ""
        self.place = ""  # the user's line that is being translated
        self.places = [""]  # where a failure can be
        self.branches: dict[Hashable, str] = {}  # with the place of each
        self.scope: dict[str, Any] = {}
        self.helpers: dict[tuple[int, tuple[str, ...]], str] = {}
        self.effects = 0  # how many stores and draws have been written
        self.unnamed: set[str] = set()  # new arrays, which nothing can alias yet
        self._numbers = count()

    def line(self, text: str) -> None:
        self.current.lines.append(text)

    def effect(self, text: str) -> None:
        self.effects += 1
        self.line(text)

    def name(self) -> str:
        return f"v{next(self._numbers)}"

    def let(self, code: str, work: float = 0.1) -> str:
        self.line(f"{(name := self.name())} = {code}")
        self.current.work += work
        return name

    def gap(self) -> Suite:
        self.current.lines.append(gap := Suite())
        return gap

    @contextmanager
    def into(self, block: Suite) -> Iterator[None]:
        outer, self.current = self.current, block
        try:
            yield
        except Raises:
            self.line("raise Failed")
        except Ended:
            pass
        finally:
            self.current = outer

    def block(self, header: str) -> AbstractContextManager[None]:
        self.current.lines.append(block := Suite(header))
        return self.into(block)

    def refer_to(self, value: Any) -> str:
        """The name by which the generated code reaches an object."""
        name = next((name for name, other in self.scope.items() if other is value), f"g{len(self.scope)}")
        self.scope[name] = value
        return name

    def require(self, condition: str) -> None:
        """Fail unless it holds. Python then takes the step."""
        if self.lane_mask:
            self.line(f"note(notes, {FAILED}, select({condition}, 0, np.int64({self.lane_mask})))")
            return
        if self.place not in self.places:
            self.places.append(self.place)
        self.line(f"require(watch, {condition}, {self.places.index(self.place)})")

    def present(self, value: Value) -> Value:
        if not isinstance(value, Maybe):
            return value
        self.require(value.code)
        return value.inner

    def note_branch(self, key: Hashable) -> None:
        self.branches.setdefault(key, self.place)
        word, bit = divmod(list(self.branches).index(key), BITS)
        self.line(f"note(notes, {BRANCHES + word}, select({self.lane_mask or True}, {1 << bit}, 0))")

    def helper(self, body: Sequence[str], arguments: Sequence[str]) -> str:
        """A call of a function of x0, x1, ... with this body. It is compiled once for all the places that use it."""
        name = self.helpers.setdefault((len(arguments), tuple(body)), f"helper{len(self.helpers)}")
        return f"{name}(watch, notes, {', '.join(arguments)})"

    def variables(self, kind: Value) -> Value:
        """A value of this kind, in new variables."""
        return with_codes(kind, iter(self.name, None))


def assignment(target: Value, value: Value) -> list[str]:
    """To variables of a kind that holds the value, all at once."""
    pairs = [(leaf.code, code) for leaf, code in zip(leaves(target), codes_as(value, target), strict=True)]
    pairs = [(name, code) for name, code in pairs if name != code]
    return [" = ".join(", ".join(side) for side in zip(*pairs, strict=True))] if pairs else []


class Junction:
    """A place that control reaches in several ways."""

    def __init__(self, writer: Writer) -> None:
        self.writer, self.arrivals = writer, list[tuple[Suite, Names]]()

    def arrive(self, names: Names) -> None:
        self.arrivals.append((self.writer.gap(), dict(names)))

    def names(self) -> Names:
        """Those that are set on every way."""
        if not self.arrivals:
            raise Ended
        names = {}
        for name, first in self.arrivals[0][1].items():
            if all(name in others for _, others in self.arrivals):
                ways = [(gap, others[name]) for gap, others in self.arrivals]
                names[name] = first if all(value is first for _, value in ways) else Merged(self.writer, ways)
        return names


@dataclass(eq=False)
class Merged:
    """A name whose value depends on the way taken. Its kinds need to agree only if it is read."""

    writer: Writer
    ways: list[tuple[Suite, Value]]
    value: Value = None


def read(value: Value) -> Value:
    if not isinstance(value, Merged):
        return value
    if value.value is None:
        values = [read(way) for _, way in value.ways]
        value.value = value.writer.variables(join(*values))
        for (gap, _), way in zip(value.ways, values, strict=True):
            gap.lines += assignment(value.value, way)
    return value.value
