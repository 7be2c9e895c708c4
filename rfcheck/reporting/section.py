"""What a section of the report is. Each is one module under `sections/`, which lists it in `SECTIONS`:

    def visits(scope: Scope) -> Visits:          # a `Record` of plain data, kept in report.json under the section's id
        ...

    def tasks(scope: Scope) -> Iterator[SectionTask]:
        yield SectionTask(5, partial(visits, scope))

    def blocks(report: "Report") -> Iterator[Block]:
        yield Paragraph(f"{report.sections['visits'].states} states were visited.")

    SECTIONS = (Section(id="visits", title="Visits", position=75, tasks=tasks, blocks=blocks),)

A task's result depends on the scope alone, and its cost shrinks with `scope.effort`. It may run in another process, so
it pickles. A witness anywhere in it is saved beside the report. `blocks` computes nothing.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.catalogue import built_ins, resolve
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result
from rfcheck.checking.stored import Record
from rfcheck.errors import InputError
from rfcheck.mdp.model import MDP
from rfcheck.registry import declared
from rfcheck.reporting.document import Block

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

Fields = Mapping[str, Sequence[Any]]  # items for the report's own lists, by name
Target = Algorithm | str
Targets = Mapping[str, Target] | Iterable[Target] | Target


def resolve_targets(targets: Targets) -> list[tuple[Algorithm, Target]]:
    """Each algorithm with a name of its own, beside what named it. The keys of a dict are names."""
    if isinstance(targets, Mapping):
        found = [(replace(resolve(target), name=name), target) for name, target in targets.items()]
    else:
        given = [targets] if isinstance(targets, str) or not isinstance(targets, Iterable) else targets
        found = [(resolve(target), target) for target in given]
    if not found:
        raise InputError("The list of algorithms is empty.")
    names = [algorithm.name for algorithm, _ in found]
    return [
        (replace(a, name=f"{a.name} #{i}") if names.count(a.name) > 1 else a, target)
        for i, (a, target) in enumerate(found, start=1)
    ]


@dataclass(frozen=True, kw_only=True)
class Scope:
    """What a report is about. Built-ins are held by id, so that another process finds its own compiled copies."""

    names: tuple[str, ...]  # of the algorithms that are reported in depth
    variants: Mapping[str, Algorithm] = field(default_factory=dict)  # those of them that are the user's own
    is_named: bool = True  # whether the user chose them
    models: tuple[MDP, ...] | None = None  # the user's own
    sections: tuple[str, ...] = ()
    delta: float = 0.1
    searches_delta: bool = False  # the user gave no δ
    epsilon: float | None = None
    seed: int = 0
    effort: float = 1.0

    @property
    def algorithms(self) -> list[Algorithm]:
        return [self.algorithm(name) for name in self.names]

    @property
    def field(self) -> list[Algorithm]:
        """The algorithms that the user named, or else every built-in."""
        return self.algorithms if self.is_named else list(built_ins().values())

    def algorithm(self, name: str) -> Algorithm:
        return self.variants.get(name) or built_ins()[name]

    def request(self, name: str, **changes: Any) -> Request:
        """That of `check` with the same options."""
        options = {"delta": self.delta, "epsilon": self.epsilon, "seed": self.seed, "effort": self.effort}
        return Request(self.algorithm(name), searches_delta=self.searches_delta, **{**options, **changes})


class SectionTask(NamedTuple):
    """The records of a section's tasks are merged by joining their tuples."""

    seconds: float  # its rough CPU time at effort 1; long tasks are started first
    work: Callable[[], Record | Fields]


@dataclass(frozen=True, kw_only=True)
class Section:
    id: str
    title: str
    position: int
    blocks: Callable[["Report"], Iterable[Block]]
    tasks: Callable[[Scope], Iterable[SectionTask]] = lambda scope: ()
    from_check: Callable[[Scope, Sequence[Result]], Fields] | None = None  # reads the runs behind the verdicts
    by_default: Callable[[Scope], bool] = lambda scope: False  # otherwise it is there only when asked for


def always(scope: Scope) -> bool:
    return True


def over_all_models(scope: Scope) -> bool:
    return scope.models is None


def sections() -> dict[str, Section]:
    """Every section, in the report's order."""
    found = sorted(declared("rfcheck.reporting.sections", "SECTIONS"), key=lambda section: section.position)
    return {section.id: section for section in found}
