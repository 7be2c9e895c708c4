"""A document as Markdown, in the dialect that GitHub shows."""

import html
import re
from collections.abc import Sequence

from rfcheck.reporting.document import (
    Beside,
    Block,
    Details,
    Document,
    Figure,
    Heading,
    Items,
    Listing,
    Paragraph,
    Table,
    Terms,
    figure_file,
)
from rfcheck.reporting.svg import MARK, printable

# The last three keep a web or mail address from becoming a link.
_SPECIAL = re.compile(r"[\\`*_\[\]|~$#]|:(?=//)|(?<=www)\.|@", re.IGNORECASE)
_STARTS_A_BLOCK = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)](?= |$))")


def markdown_of(document: Document) -> str:
    parts = [f"<!-- {MARK} -->", f"# {escaped(document.title)}", escaped(document.subtitle)]
    for chapter in document.chapters:
        parts += [f"## {escaped(chapter.title)}", *map(_block, chapter.blocks)]
    return printable("\n\n".join(parts)) + "\n"


def escaped(text: str) -> str:
    """One line that reads as `text`, whatever markup is in it."""
    line = _SPECIAL.sub(r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))
    return _STARTS_A_BLOCK.sub(r"\1\\\2", line)


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"### {escaped(text)}"
        case Paragraph(text):
            return escaped(text)
        case Items(items):
            return "\n".join(f"- {escaped(item)}" for item in items)
        case Terms(terms):
            return "\n".join(f"- **{escaped(term)}.** {escaped(text)}" for term, text in terms.items())
        case Listing(text):
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
            return f"{fence}text\n{text}\n{fence}"
        case Table(columns, rows, caption):
            lines = [_row(columns), "|" + "---|" * len(columns), *map(_row, rows)]
            return "\n".join(lines) + (f"\n\n{escaped(caption)}" if caption else "")
        case Figure(name, sentence):
            return f"![{name}]({figure_file(block)})\n\n{escaped(sentence)}"
        case Beside(blocks, code):
            return "\n\n".join(map(_block, [*blocks, Listing(code)]))
        case Details(summary, blocks):
            opening = f"<details><summary>{html.escape(' '.join(summary.split()))}</summary>"
            return "\n\n".join([opening, *map(_block, blocks), "</details>"])


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(escaped(str(cell)) for cell in cells) + " |"
