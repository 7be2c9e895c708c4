"""RF-UCRL's stopping times on the double chain: Kaufmann et al. (2021), Figure 2c."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np

from rfcheck.algorithms import as_plotted
from rfcheck.algorithms.rf_ucrl import RFUCRL
from rfcheck.checking.stored import Record
from rfcheck.mdp import families
from rfcheck.reporting.document import Block, Canvas, Figure, Paragraph, Table
from rfcheck.reporting.phrases import counted
from rfcheck.reporting.section import Scope, Section, SectionTask
from rfcheck.reporting.sections.side_by_side import compare
from rfcheck.reporting.wording import number

RUNS = 4
# Read off the printed bars, to about 10%. The paper's budget of episodes cuts the first one short.
PUBLISHED = {0.25: 3.8e6, 0.35: 2.3e6, 0.45: 1.3e6, 0.55: 8.4e5, 0.65: 5.6e5, 0.75: 4.1e5, 0.85: 3.1e5, 0.95: 2.4e5}
PUBLISHED_BUDGET = 5_000_000
_HALF_BIN = 0.05
_ETA = 0.1
_FIRST_CHECKPOINT, _CHECKPOINTS, _AMPLE = 10**5, 200, 10**9


class Bar(Record):
    """The mean index of the episodes whose plotted ε, which is 2E/H, lies within 0.05 of `plotted_epsilon`."""

    plotted_epsilon: float
    published: float
    as_coded: float
    in_theorem: float


class DoubleChain(Record):
    format: Literal["rfcheck-double-chain"] = "rfcheck-double-chain"
    format_version: int = 1
    seed: int
    runs: int
    eta: float
    horizon: int
    bars: tuple[Bar, ...]


def reproduce_double_chain(*, runs: int = RUNS, seed: int = 0, workers: int | None = None) -> DoubleChain:
    """Run Figure 2c of Kaufmann et al. (2021), with the authors' settings and with the algorithm of their Theorem 5.

    Parameters
    ----------
    runs, seed, workers : int

    Returns
    -------
    DoubleChain
        `bars` has the episodes at each plotted ε: `published`, `as_coded` and `in_theorem`.

    Examples
    --------
    >>> import rfcheck
    >>> len(rfcheck.reproduce_double_chain(runs=1).bars)  # doctest: +SKIP
    8
    """
    mdp, centres = families.double_chain(), np.array(list(PUBLISHED))
    options: dict[str, Any] = {"runs": runs, "seed": seed, "workers": workers, "engine": "batched", "eta": _ETA}
    smallest, heights = mdp.H * (min(PUBLISHED) - _HALF_BIN), []
    for algorithm, budget in (
        (as_plotted.CHAIN, PUBLISHED_BUDGET),
        (RFUCRL(discount=as_plotted.CHAIN_DISCOUNT), _AMPLE),
    ):
        marks = np.geomspace(_FIRST_CHECKPOINT, budget, _CHECKPOINTS).tolist()
        found = compare([algorithm], mdp, budget, epsilon=smallest, metrics="error_bound", checkpoints=marks, **options)
        (curve,) = found.curves
        falling = np.minimum.accumulate([2 * point.mean / mdp.H for point in curve.metrics["error_bound"]])
        enters, leaves = (np.interp(-(centres + side), -falling, curve.episodes) for side in (_HALF_BIN, -_HALF_BIN))
        heights.append((enters + leaves) / 2)
    bars = [
        Bar(plotted_epsilon=epsilon, published=published, as_coded=coded, in_theorem=stated)
        for (epsilon, published), coded, stated in zip(PUBLISHED.items(), *heights, strict=True)
    ]
    return DoubleChain(seed=found.seed, runs=found.runs, eta=_ETA, horizon=mdp.H, bars=tuple(bars))


def blocks(record: DoubleChain) -> Iterator[Block]:
    yield Paragraph(
        "Kaufmann et al. (2021), Figure 2c, plots RF-UCRL's episodes against ε on a chain of 31 states with a discount "
        f"of 0.99. The plotted ε is 2E/H, so 0.25 stands for an accuracy of {0.25 * record.horizon:g}. Their code "
        "pools counts over stages, drops the cap and the factor √2, and counts one more stage in the bonus. The "
        "algorithm of Theorem 5 does none of that."
    )
    rows = [
        (
            f"{bar.plotted_epsilon:g}",
            number(bar.published, 2),
            number(bar.as_coded),
            f"{bar.as_coded / bar.published - 1:+.0%}",
            number(bar.in_theorem),
        )
        for bar in record.bars
    ]
    caption = (
        "Each entry is the mean index of the episodes whose plotted ε is within 0.05 of the row's, over "
        f"{counted(record.runs, 'batched run')} at η = {record.eta:g}. The published bars were read off "
        "the figure, to about 10%. The paper's budget of 5e6 episodes cuts the first row short, here as there."
    )
    yield Table(("plotted ε", "published", "as coded", "difference", "as in Theorem 5"), rows, caption)
    yield Figure("double-chain", "The published bars, and both versions run again.", partial(_draw, record), 2.8)


def _draw(record: DoubleChain, canvas: Canvas) -> None:
    axes, epsilons = canvas.subplots(), [bar.plotted_epsilon for bar in record.bars]
    axes.bar(epsilons, [bar.published for bar in record.bars], 0.07, color="#cccccc", label="published")
    axes.plot(epsilons, [bar.as_coded for bar in record.bars], "o-", label="as coded")
    axes.plot(epsilons, [bar.in_theorem for bar in record.bars], "s-", label="as in Theorem 5")
    axes.set(xlabel="plotted ε", ylabel="episodes", yscale="log", xticks=epsilons)
    axes.legend()


def tasks(scope: Scope) -> Iterator[SectionTask]:
    runs = max(round(scope.effort), 1)
    yield SectionTask(4, partial(reproduce_double_chain, runs=runs, seed=scope.seed))


SECTIONS = (
    Section(
        id="double-chain",
        title="The double chain",
        position=71,
        tasks=tasks,
        blocks=lambda report: blocks(report.sections["double-chain"]),
    ),
)
