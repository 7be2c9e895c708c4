"""The lower bounds, and how far above them the algorithms stay."""

from collections.abc import Iterator

from rfcheck.checking.results import Result
from rfcheck.reporting import wording
from rfcheck.reporting.document import Block, Items, Paragraph, Section, Table
from rfcheck.studies.floors import Floors, judge_lower_bounds

_COLUMNS = ("algorithm", "claim", "verdict", "floor", "median ÷ floor", "runs", "run on")


def blocks(record: Floors) -> Iterator[Block]:
    yield Paragraph(
        "No algorithm can do better than these on the hard family of Domingues et al. Stopping times are taken on its "
        f"member with no special triple, {record.mdp}. For regret and mistakes each run draws one of the M other "
        "members at random, since any single member is easy for some algorithm. H′ is the number of stages that pay. "
        "δ is lowered to 1/16 where a theorem needs that."
    )
    yield Items([f"{claim}: {statement}" for claim, statement in record.statements.items()])
    yield Table(_COLUMNS, [_row(result) for result in record.results])


def _row(result: Result) -> tuple[str, ...]:
    floor = wording.number(result.figures.get("floor", result.bound))
    run_on = f"{wording.engine(result)}, {wording.aim(result)}"
    return result.algorithm, result.claim, result.verdict, floor, wording.slack(result), str(result.runs), run_on


SECTIONS = (
    Section(
        id="lower-bounds", title="The lower bounds", study=judge_lower_bounds, blocks=blocks, position=40, seconds=10
    ),
)
