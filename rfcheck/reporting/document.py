"""The blocks that a report is made of, and how to add a section to it.

A section takes new files only: a study under `studies/`, which computes a `Record`, and a module under
`reporting/sections/`, which turns that record into blocks and lists the pair in `SECTIONS`:

    def blocks(record: Rooms) -> Iterator[Block]:
        def draw(canvas: Canvas) -> None:
            axes = canvas.subplots()
            axes.plot(record.episodes, record.visited, label=record.algorithm)
            axes.set(xlabel="episodes", ylabel="states visited")

        yield Paragraph(f"{record.reachable} states can be reached.")
        yield Figure("rooms-visited", "Each line is the mean number of states that four runs have visited.", draw)
        yield Table(("algorithm", "visited"), [(record.algorithm, number(record.visited[-1]))])

    def study(scope: Scope) -> Rooms:
        return rooms(seed=scope.seed, effort=scope.effort)

    SECTIONS = (Section(id="rooms", title="Exploring the rooms", study=study, blocks=blocks, seconds=20),)

- `study` gets a `Scope`: the algorithms, the user's models, δ, ε, the seed and the effort. Its result must depend on
  nothing else, and its cost must shrink with `scope.effort`, which tests set as low as 0.01. It may run in a process
  of its own, so its record must pickle, and hold plain data only. The record is stored in report.json under `id`.
  Any `Witness` in it, also as a `Result.counterexample`, is saved beside the report.
- `applies` says which reports have the section. By default only the one on the built-ins does.
- `blocks` computes nothing. All its text is plain and gets escaped, so write formulas in Unicode. A table cell that
  is exactly a verdict is coloured. Put what a first reading can skip inside `Details`.
- `draw` gets an empty matplotlib figure, 8 inches wide, with the report's style and constrained layout. Do not use
  pyplot. `$` in a label stays a dollar sign. A figure is stored twice as SVG, so keep to a few thousand points.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from rfcheck.checking.stored import Record
from rfcheck.registry import declared
from rfcheck.studies.scope import Scope

if TYPE_CHECKING:
    import matplotlib.figure

Canvas: TypeAlias = "matplotlib.figure.Figure"


@dataclass(frozen=True)
class Heading:
    """A heading within a section."""

    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Items:
    """A list with bullets."""

    items: Sequence[str]


@dataclass(frozen=True)
class Listing:
    """Lines that keep their spacing, such as a witness or a command."""

    text: str


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Figure:
    name: str  # of its file, such as "rooms-visited"
    sentence: str  # what it shows
    draw: Callable[[Canvas], None]
    height: float = 3.2  # in inches


@dataclass(frozen=True)
class Details:
    """Blocks that stay folded until the reader opens them."""

    summary: str
    blocks: Sequence["Block"]


Block: TypeAlias = Heading | Paragraph | Items | Listing | Table | Figure | Details


def in_default_report(scope: Scope) -> bool:
    return scope.is_default


@dataclass(frozen=True, kw_only=True)
class Section:
    """A study, and how its record is shown."""

    id: str
    title: str
    study: Callable[[Scope], Record]
    blocks: Callable[[Any], Iterable[Block]]
    applies: Callable[[Scope], bool] = in_default_report
    position: int = 50  # sections follow the checks in this order
    seconds: float = 5.0  # the study's rough CPU time from a cold cache at effort 1; long ones are started first


def sections() -> list[Section]:
    """Every section that a module under `reporting/sections/` declares, in the report's order."""
    found = declared("rfcheck.reporting.sections", "SECTIONS")
    return sorted(found, key=lambda section: (section.position, section.id))
