"""Writes a report's files: the page, the Markdown, the JSON, the figures and the witnesses."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from rfcheck.files import write_atomically
from rfcheck.progress import track
from rfcheck.reporting.document import Chapter, Document, document_of, figure_file
from rfcheck.reporting.folder import JSON, MARKDOWN, PAGE, install
from rfcheck.reporting.markdown import markdown_of
from rfcheck.reporting.page import html_of
from rfcheck.reporting.phrases import listed
from rfcheck.reporting.report import Report, rewrite
from rfcheck.reporting.section import Section
from rfcheck.reporting.svg import svg_of

_MOST_NAMES_IN_THE_TITLE = 3


def publish(report: Report, sections: Sequence[Section], folder: Path) -> Report:
    """Write the report, and return it with the paths of its witnesses and figures."""

    def write(draft: Path) -> None:
        nonlocal report
        report = rewrite(report, lambda part: _save_witness(part, draft, folder))
        document = _document(report, sections)
        drawings = {figure.name: svg_of(figure) for figure in track(document.figures, "Drawing the figures")}
        files = {figure_file(figure): drawings[figure.name] for figure in document.figures}
        report = report.model_copy(update={"figures": tuple(files)})
        files |= {PAGE: html_of(document, drawings), MARKDOWN: markdown_of(document), JSON: report.to_json()}
        for name, text in files.items():
            write_atomically(draft / name, text.encode())

    replaced = install(folder, write)
    return report.model_copy(update={"replaced": replaced})


def _document(report: Report, sections: Sequence[Section]) -> Document:
    names, models = [algorithm.name for algorithm in report.in_depth], [model.name for model in report.models]
    subject = f"the guarantees of {listed(names)}" if len(names) <= _MOST_NAMES_IN_THE_TITLE else "the guarantees"
    place = listed(models) if len(models) <= _MOST_NAMES_IN_THE_TITLE else f"{len(models)} models"
    return document_of(
        f"How tightly do {subject} hold" + (f" on {place}?" if models else "?"),
        f"rfcheck {report.versions['rfcheck']} · δ = {report.delta:g} · seed {report.seed} · effort {report.effort:g}",
        (Chapter(section.id, section.title, list(section.blocks(report))) for section in sections),
    )


def _save_witness(part: BaseModel, draft: Path, folder: Path) -> BaseModel:
    if (found := getattr(part, "counterexample", None)) is None:
        return part
    return part.model_copy(update={"witness": str(folder / found.save_under(draft).relative_to(draft))})
