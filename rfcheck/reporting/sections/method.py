"""What a reader needs in order to weigh the numbers, and to get them again."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rfcheck.judge.thresholds import FALSE_ALARM
from rfcheck.reporting.document import Block, Details, Items, Paragraph, Table
from rfcheck.reporting.phrases import listed
from rfcheck.reporting.section import Scope, Section, always, sections
from rfcheck.reporting.wording import number

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

_VERDICTS = (
    ("holds", "On each model where the bound was non-vacuous, the runs show that it fails no more often than it may."),
    ("refuted", "Fresh runs on one model violate it more often than it allows. The counterexample is saved."),
    ("inconclusive", "The runs settle it neither way: too few, cut off, or with a bracket across the bound."),
    ("vacuous", "The bound never fell below the trivial one, or its hypotheses were not met."),
    ("measured", "The theorem leaves a constant open. The smallest that fits is given."),
    ("diverges", "That constant grows as a power of a size. This is a fit, and not a refutation."),
)
_ENGINES = (
    "The exact engine replans after every episode, as published.",
    "The batched engine holds the policy until some count is expected to grow by a share η, and draws those episodes "
    "at once from their exact law. Its regret and stopping time are estimates, and it misses a violation that begins "
    "and ends inside a batch.",
)


def blocks(report: "Report") -> Iterator[Block]:
    versions = listed(f"{name} {version}" for name, version in report.versions.items())
    yield Paragraph(
        f"Made with {versions}. With these, the same command gives the same report on any number of cores. "
        "report.json holds every number."
    )
    default = Scope(names=(), is_named=False)
    further = (id for id, section in sections().items() if not (section.by_default(default) or id in report.sections))
    yield Paragraph(f"Further sections, with --section NAME or --all: {', '.join(further)}.")
    if rows := [(a.name, a.reconstructed) for a in report.algorithms if a.reconstructed]:
        yield Table(("algorithm", "what is reconstructed"), rows)
    caption = f"Sampling error makes a check refute a true claim with probability at most {number(FALSE_ALARM)}."
    yield Details("Verdicts and engines", [Table(("verdict", "meaning"), _VERDICTS, caption), Items(_ENGINES)])


SECTIONS = (Section(id="method", title="How this was measured", position=99, blocks=blocks, by_default=always),)
