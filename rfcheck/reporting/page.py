"""A document as one HTML page that needs no other file, no script and no network."""

import re
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from rfcheck.judge.verdicts import PRECEDENCE
from rfcheck.reporting.document import Document
from rfcheck.reporting.svg import MARK, printable

_LONGEST_UNBROKEN_CELL = 34


def html_of(document: Document, drawings: Mapping[str, str]) -> str:
    return render("page.html", drawings, document=document)


def render(template: str, drawings: Mapping[str, str], **values: Any) -> str:
    """`drawings` holds each figure's markup by name. It is the only text that is not escaped."""
    environment = Environment(
        loader=PackageLoader("rfcheck.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["raised"] = _with_raised_policies
    page = environment.get_template(template).render(
        drawings={name: Markup(svg) for name, svg in drawings.items()},
        kind=lambda block: type(block).__name__,
        verdicts=PRECEDENCE,
        longest=_LONGEST_UNBROKEN_CELL,
        mark=MARK,
        **values,
    )
    return printable(page)


def _with_raised_policies(text: str) -> Markup:
    """The text, escaped, with the π of V^π set as a superscript."""
    return Markup(re.sub("\\^(π\u0302?)", r"<sup>\1</sup>", str(escape(text))))
