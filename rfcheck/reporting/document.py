"""The blocks that a page is made of. All their text is plain and gets escaped, so formulas are written in Unicode."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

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
class Terms:
    """Short labels, each with its text."""

    terms: Mapping[str, str]


@dataclass(frozen=True)
class Listing:
    """Lines that keep their spacing, such as a witness or a command."""

    text: str


@dataclass(frozen=True)
class Table:
    """A cell that is exactly a verdict is coloured."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Figure:
    """`draw` gets an empty matplotlib figure. It must not use pyplot."""

    name: str  # of its file, such as "rooms-visited"
    sentence: str  # what it shows
    draw: Callable[[Canvas], None]
    height: float = 3.2  # in inches
    width: float = 8.0


@dataclass(frozen=True)
class Details:
    """Blocks that stay folded until the reader opens them."""

    summary: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Beside:
    """Some text, with code next to it where the page is wide enough."""

    blocks: Sequence["Block"]
    code: str


Block: TypeAlias = Heading | Paragraph | Items | Terms | Listing | Table | Figure | Details | Beside


@dataclass(frozen=True)
class Chapter:
    id: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    chapters: Sequence[Chapter]

    @property
    def figures(self) -> list[Figure]:
        return [figure for chapter in self.chapters for figure in _figures(chapter.blocks)]


def document_of(title: str, subtitle: str, chapters: Iterable[Chapter]) -> Document:
    """Without the chapters that have nothing to show, and with a safe and distinct file name for each figure."""
    taken: set[str] = set()
    shown = [replace(chapter, blocks=_named(chapter.blocks, taken)) for chapter in chapters if chapter.blocks]
    return Document(title, subtitle, shown)


def _named(blocks: Sequence[Block], taken: set[str]) -> list[Block]:
    named = []
    for block in blocks:
        if isinstance(block, Details):
            block = replace(block, blocks=_named(block.blocks, taken))
        elif isinstance(block, Figure):
            stem = re.sub(r"[^a-z0-9]+", "-", block.name.lower()).strip("-")[:60] or "figure"
            names = [stem, *(f"{stem}-{i}" for i in range(2, len(taken) + 2))]
            name = next(name for name in names if name not in taken)
            taken.add(name)
            block = replace(block, name=name)
        named.append(block)
    return named


def _figures(blocks: Sequence[Block]) -> Iterator[Figure]:
    for block in blocks:
        if isinstance(block, Details):
            yield from _figures(block.blocks)
        elif isinstance(block, Figure):
            yield block


def figure_file(figure: Figure) -> str:
    return f"figures/{figure.name}.svg"
