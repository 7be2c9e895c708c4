"""The two studies behind the report's sections on lower bounds and on the PAC-MDP measure."""

from types import SimpleNamespace

from rfcheck.reporting.sections.mistakes import mistake_counts

from rfcheck.engine.executor import using
from rfcheck.reporting.document import Paragraph, Table
from rfcheck.reporting.section import Scope
from rfcheck.reporting.sections import lower_bounds, mistakes
from rfcheck.reporting.sections.lower_bounds import judge_lower_bounds

FIELD = ("q-ucb-h", "ucbvi-ch-refined", "bpi-ucrl", "mdp-gape")


def studied(study, **options):
    with using(1):
        return study(Scope(names=FIELD, **options))


def test_each_algorithm_meets_only_the_lower_bounds_that_speak_of_it():
    record = studied(judge_lower_bounds, effort=0.1)
    (table,) = (
        block
        for block in lower_bounds.blocks(SimpleNamespace(sections={"lower-bounds": record}))
        if isinstance(block, Table)
    )
    assert [row[:2] for row in table.rows] == [
        *(("q-ucb-h", claim) for claim in ("regret-floor", "regret-floor-sharp", "mistakes-floor")),
        *(("bpi-ucrl", claim) for claim in ("stopping-time-floor", "stopping-time-floor-sharp")),
    ]
    assert all(result.verdict != "refuted" for result in record.results)


def test_a_larger_epsilon_counts_fewer_mistakes_in_the_same_runs():
    strict, lenient = (studied(mistake_counts, effort=0.03, epsilon=epsilon).rows for epsilon in (0.01, 0.5))
    assert {row.algorithm for row in strict} == {"q-ucb-h", "ucbvi-ch-refined"}
    assert [row.regret for row in strict] == [row.regret for row in lenient]
    assert sum(row.mistakes for row in strict) > sum(row.mistakes for row in lenient)
    assert all(0.5 * row.mistakes <= row.regret for row in lenient)


def test_with_too_little_work_the_section_says_so():
    (block,) = mistakes.blocks(SimpleNamespace(sections={"mistakes": studied(mistake_counts, effort=1e-6)}))
    assert isinstance(block, Paragraph) and "No run" in block.text
