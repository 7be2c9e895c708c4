"""The proofs, step by step."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

from rfcheck.algorithms.catalogue import built_ins as algorithms
from rfcheck.checking.check import chosen_assertions, own_models, run_check, with_saved_witnesses
from rfcheck.checking.lemmas.check import check_lemmas
from rfcheck.checking.lemmas.crossings import Crossing, uniform_crossings
from rfcheck.checking.lemmas.results import TIGHTEST
from rfcheck.checking.panel import PANEL, Budget
from rfcheck.checking.request import SECOND, Request
from rfcheck.checking.results import Outcome, Result
from rfcheck.checking.stored import Record
from rfcheck.checking.verdicts import combined
from rfcheck.claims.catalogue import built_ins as claims
from rfcheck.claims.catalogue import lemmas
from rfcheck.reporting import counterexample, lemma_text, wording
from rfcheck.reporting.document import Block, Details, Listing, Paragraph, Table
from rfcheck.reporting.section import Scope, Section, Task
from rfcheck.reporting.wording import number
from rfcheck.studies.audit import algebra
from rfcheck.studies.audit.algebra import Fact

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

# The steps about runs, by the algorithm whose proof they belong to. No algorithm declares them, which keeps a plain
# check short.
RUN_STEPS = {
    "ucbvi": ("l1-event", "optimal-value-event", "episode-regret", "visit-sum", "regret", "regret-as-proved"),
    "rf-express": (
        "kl-event",
        "count-event",
        "before-stop",
        "before-stop-as-printed",
        "pseudo-count-sum",
        "bonus-sum",
        "stopping-time",
        "stopping-time-as-proved",
    ),
    "rf-pinsker": ("pinsker-kl-event",),
}
MODELS = (PANEL[0], PANEL[1], PANEL[4])
SEARCH_SHARE = 0.3  # of the cases that a lemma gets when it is checked alone
_RUN_BUDGET = Budget(comfortable=0.03 * SECOND, most=SECOND)


class Steps(Record):
    """Each step of the proofs, checked alone."""

    lemmas: tuple[Result, ...]
    runs: tuple[Result, ...]
    algebra: tuple[Fact, ...]
    crossings: tuple[Crossing, ...]


def check_run_steps(algorithm: str, *, delta: float = 0.1, seed: int = 0, effort: float = 1.0) -> Outcome:
    """One proof's steps about runs, on a few small models, sharing their runs."""
    request, models = Request(algorithms()[algorithm], delta, seed=seed, effort=effort), own_models(MODELS)
    chosen = chosen_assertions(request.algorithm, RUN_STEPS[algorithm], models)
    return with_saved_witnesses(run_check(request, chosen, models, search=False, budget=_RUN_BUDGET), None, algorithm)


def steps(*, delta: float = 0.1, seed: int = 0, effort: float = 1.0) -> Steps:
    searched = []
    for id, lemma in lemmas().items():
        share = 1.0 if lemma.corrected_by else SEARCH_SHARE  # a search ends at its first counterexample
        outcome = check_lemmas([lemma], delta=delta, seed=seed, effort=share * effort)
        searched.append(with_saved_witnesses(outcome, None, id))
    played = [check_run_steps(algorithm, delta=delta, seed=seed, effort=effort) for algorithm in RUN_STEPS]
    return Steps(
        lemmas=tuple(result for outcome in searched for result in outcome.results),
        runs=tuple(result.but(sample=None) for outcome in played for result in outcome.results),
        algebra=tuple(algebra.facts()),
        crossings=tuple(uniform_crossings(effort)),
    )


def step_blocks(record: Steps) -> Iterator[Block]:
    searched, played = _by_claim(record.lemmas), _by_claim(record.runs)
    groups = [*searched, *played]
    refuted = [results for results in groups if _verdict(results) == "refuted"]
    yield Paragraph(
        f"A wrong lemma rarely breaks a loose theorem, so {len(groups)} statements are checked alone. "
        f"{sum(_verdict(results) == 'holds' for results in groups)} hold and {len(refuted)} are refuted. "
        "A refuted step need not make its theorem false. The last column names the corrected form."
    )
    yield Table(("refuted", "statement", "source", "use instead"), [_refuted_row(results[-1]) for results in refuted])
    witnesses = [_witness(results) for results in refuted]
    yield Details("Their counterexamples", [Listing(text) for text in witnesses if text])
    yield Details("Steps that need no run, with the tightest case found", [_lemma_table(searched)])
    yield Details("Steps about runs", [_run_table(played)])
    yield Details("Exact failure probabilities of one cell", [_crossing_table(record)])
    yield Details("The algebra", [_algebra_table(record)])


def _by_claim(results: Sequence[Result]) -> list[list[Result]]:
    return [list(group) for _, group in groupby(results, key=lambda result: result.claim)]


def _verdict(results: Sequence[Result]) -> str:
    return combined(result.verdict for result in results)


def _statement(id: str) -> Any:
    return lemmas().get(id) or claims()[id]


def _refuted_row(result: Result) -> tuple[str, ...]:
    step = _statement(result.claim)
    return result.claim, step.statement, step.source, getattr(step, "corrected_by", None) or wording.NOTHING


def _witness(results: Sequence[Result]) -> str | None:
    found = (counterexample.describe(r.counterexample, r.witness) for r in results if r.counterexample is not None)
    return next(found, None)


def _lemma_table(groups: Sequence[Sequence[Result]]) -> Table:
    rows = []
    for results in groups:
        tightest = max(results, key=lambda result: result.figures.get(TIGHTEST, 0.0))
        id, _, ratio, cases, where = lemma_text.row(tightest)
        step = _statement(id)
        rows.append((id, step.statement, step.hypotheses or wording.NOTHING, _verdict(results), ratio, cases, where))
    columns = ("step", "statement", "hypotheses", *lemma_text.COLUMNS[1:])
    caption = (
        "A ratio of 1 is a tight step. The search may miss the true largest. `rfcheck check STEP` searches longer."
    )
    return Table(columns, rows, caption)


def _run_table(groups: Sequence[Sequence[Result]]) -> Table:
    rows = []
    for results in groups:
        tightest = min(results, key=lambda result: result.slack or float("inf"))
        step = _statement(tightest.claim)
        measured = wording.coverage(tightest), wording.slack(tightest), f"{tightest.mdp}; {wording.engine(tightest)}"
        rows.append((step.id, step.statement, step.hypotheses or wording.NOTHING, _verdict(results), *measured))
    columns = ("step", "statement", "hypotheses", "verdict", "coverage [99%]", "slack", "tightest model")
    return Table(columns, rows, "`rfcheck check ALGORITHM --claim STEP` adds the whole panel and the search.")


def _crossing_table(record: Steps) -> Table:
    rows = [
        (c.event, str(len(c.p)), number(c.delta), f"{c.draws:,}", number(c.allowed), number(c.probability), c.verdict)
        for c in record.crossings
    ]
    columns = ("event", "outcomes", "δ", "draws", "the cell's share of δ", "exact probability", "verdict")
    return Table(columns, rows, "p is uniform. The fixed threshold shows why β has to grow with n.")


def _algebra_table(record: Steps) -> Table:
    rows = [(f.statement, f.verdict, f.method, f.counterexample or wording.NOTHING) for f in record.algebra]
    caption = "Symbolic: sympy settled it for all values. Numerical: it was tried on a grid."
    return Table(("statement", "verdict", "method", "counterexample"), rows, caption)


def overview(report: "Report") -> str:
    return ""


def tasks(scope: Scope) -> Iterator[Task]:
    yield Task(25, partial(steps, delta=scope.delta, seed=scope.seed, effort=scope.effort))


SECTIONS = (
    Section(
        id="proofs",
        title="The proofs, step by step",
        position=30,
        tasks=tasks,
        blocks=lambda report: step_blocks(report.sections["proofs"]),
        by_default=lambda scope: not scope.is_named and scope.models is None,
    ),
)
