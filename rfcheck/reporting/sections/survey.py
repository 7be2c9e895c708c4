"""The other built-in algorithms, each on a small budget."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rfcheck.algorithms.catalogue import built_ins
from rfcheck.reporting.claim_rows import closest_result
from rfcheck.reporting.document import Block, Items, Paragraph, Table
from rfcheck.reporting.phrases import RESULT_COLUMNS, result_cells
from rfcheck.reporting.section import Fields, Scope, Section, SectionTask
from rfcheck.reporting.sections.verdict_tables import check_built_in, open_questions

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

_SHARE_ON_THE_PANEL, _SHARE_ON_OWN_MODELS = 0.2, 0.02  # of the effort of a check


def tasks(scope: Scope) -> Iterator[SectionTask]:
    for name in sorted(built_ins().keys() - set(scope.names)):
        yield SectionTask(5, partial(_check, scope, name))


def _check(scope: Scope, name: str) -> Fields:
    share = _SHARE_ON_THE_PANEL if scope.models is None else _SHARE_ON_OWN_MODELS
    return check_built_in(scope.request(name, effort=share * scope.effort), scope.models)


def blocks(report: "Report") -> Iterator[Block]:
    others = [algorithm for algorithm in report.algorithms if not algorithm.in_depth]
    yield Paragraph(
        "These had a small budget, so “inconclusive” or “vacuous” may only mean that their runs were too short. "
        "To study one in depth, name it: rfcheck report ID."
    )
    results = [closest_result(report.results_of(a.name, claim)) for a in others for claim in a.headline]
    rows = [(r.algorithm, r.claim, *result_cells(r, report.reward_scale(r.mdp))) for r in results]
    caption = "The verdict covers every model. The metrics are from the model with that verdict and the least slack."
    yield Table(("algorithm", "claim", *RESULT_COLUMNS), rows, caption)
    if lines := list(open_questions(report, others)):
        yield Items(lines)


SECTIONS = (Section(id="survey", title="The other algorithms", position=50, tasks=tasks, blocks=blocks),)
