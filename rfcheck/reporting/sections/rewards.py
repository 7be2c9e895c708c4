"""How much of a worst case each way of choosing rewards finds: random draws, 0/1 draws, the search, the oracle."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.checking.stored import Record
from rfcheck.errors import InputError, whole_number
from rfcheck.judge import thresholds
from rfcheck.mdp.families import drawn
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import Successors, entry_rows, from_entries
from rfcheck.oracles.arguments import Estimate, effort_to_steps, pair_models
from rfcheck.oracles.bracket import Bracket
from rfcheck.oracles.pair import Pair, sweep_cost, with_choices
from rfcheck.oracles.planning_gap import worst_planning_gap
from rfcheck.oracles.planning_gap.worst_reward import planning_loss
from rfcheck.oracles.searches import searched_planning_gap, searched_value_error
from rfcheck.oracles.value_error import worst_value_error
from rfcheck.oracles.value_error.error_on_box import worst_in_box
from rfcheck.reporting.document import Block, Canvas, Figure, Paragraph, Table
from rfcheck.reporting.section import Scope, Section, SectionTask
from rfcheck.reporting.svg import label, legend_below
from rfcheck.reporting.wording import interval, number
from rfcheck.shadowing.fallback import falls_back

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

Quantity = Literal["value-error", "planning-gap"]

# (S, A, H). The oracles close both brackets on the first two, and the last shows what an open one looks like.
SIZES = ((3, 2, 3), (4, 2, 4), (5, 2, 5), (10, 3, 8))
# The sweeps that the search over policies gets for each drawn reward and sign, and the steps for all the draws.
_SWEEPS_PER_DRAW, _STEPS_FOR_DRAWS = 40, 200_000_000
_DRAWS, _LEAST_DRAWS = 1000, 10
_ORACLE_EFFORT = 0.5
_MOST_MODELS = 3
_METHODS = {"random_rewards": "random rewards", "binary_rewards": "0/1 rewards", "search": "the search"}
_QUANTITIES = {"value-error": "value error", "planning-gap": "planning gap"}


class RewardSearchComparison(Record):
    """One worst case on one model, as each method measures it. All but `upper` are attained by some reward."""

    mdp: str
    S: int
    A: int
    H: int
    quantity: Quantity
    samples: int | None  # the draws from each row that made p̂, or None if p̂ was given
    draws: int  # of each of the two kinds of random reward
    random_rewards: float  # the largest over rewards uniform in [0, 1]
    binary_rewards: float  # the largest over rewards of fair 0/1 coins
    search: float
    lower: float
    upper: float
    exact: bool


@falls_back
def compare_reward_searches(
    mdp: MDP | None = None,
    p_hat: Estimate | None = None,
    *,
    draws: int = 1000,
    samples: int = 100,
    effort: float = 0.5,
    seed: int = 0,
) -> tuple[RewardSearchComparison, ...]:
    """Set the best of many random rewards beside the search and the oracle, for the value error and the planning gap.

    Parameters
    ----------
    mdp : MDP, optional
        By default, four random models.
    p_hat : array of shape (H, S, A, S), optional
        Its estimate. By default, the frequencies of `samples` draws from each row.
    draws : int
        Of uniform rewards, and of 0/1 rewards. A large model gets fewer.
    samples, effort, seed
        `effort` is the oracles'.

    Returns
    -------
    tuple of RewardSearchComparison
        One for each model and quantity, with `random_rewards`, `binary_rewards`, `search`, `lower` and `upper`.

    Examples
    --------
    >>> import rfcheck
    >>> error, gap = rfcheck.compare_reward_searches(rfcheck.resolve("random:S=2,A=2,H=2"))
    """
    if mdp is None and p_hat is not None:
        raise InputError("p_hat needs the model that it estimates: pass mdp too.")
    if mdp is not None and not isinstance(mdp, MDP):
        raise InputError(f"mdp must be an rfcheck.MDP, not {type(mdp).__name__}.")
    draws, samples, seed = whole_number("draws", draws), whole_number("samples", samples), whole_number("seed", seed, 0)
    effort_to_steps(effort)
    rng, records = np.random.default_rng(seed), list[RewardSearchComparison]()
    for model in [drawn.random(S, A, H, seed) for S, A, H in SIZES] if mdp is None else [mdp]:
        estimate = sampled_estimate(model, samples, rng) if p_hat is None else p_hat
        records += _compare(model, estimate, samples if p_hat is None else None, draws, effort, seed)
    return tuple(records)


def sampled_estimate(mdp: MDP, samples: int, rng: np.random.Generator) -> Successors:
    """The frequencies of `samples` draws from each (h, s, a)."""
    lists, rows = mdp.lists, entry_rows(mdp.lists)
    # Each row ends in the last column, which is where a multinomial draw puts the rounding of the others.
    width, copies = int(np.diff(lists.offsets).max()), mdp.H // lists.stages
    places = np.arange(len(rows)) - lists.offsets[rows + 1] + width
    table = np.zeros((len(lists.offsets) - 1, width))
    table[rows, places] = lists.probabilities
    counts = np.concatenate([rng.multinomial(samples, table)[rows, places] for _ in range(copies)])
    all_rows = (np.arange(copies)[:, None] * len(table) + rows).ravel()
    return from_entries(all_rows, np.tile(lists.states, copies), counts / samples, (mdp.H, mdp.S, mdp.A))


def _compare(
    mdp: MDP, p_hat: Estimate, samples: int | None, draws: int, effort: float, seed: int
) -> list[RewardSearchComparison]:
    pair, records = pair_models(mdp, p_hat), []
    draws = min(draws, max(10, _STEPS_FOR_DRAWS // (4 * _SWEEPS_PER_DRAW * sweep_cost(pair))))
    for quantity, (measure, search, oracle) in _ORACLES.items():
        worst = oracle(mdp, p_hat, effort=effort, seed=seed)
        uniform, binary = _best_of_draws(pair, measure, draws, seed)
        searched = search(mdp, p_hat, effort=effort, seed=seed)
        # Where the bracket is open, any method may have set its lower end.
        lower = max(worst.lower, uniform, binary, searched)
        records.append(
            RewardSearchComparison(
                mdp=mdp.name,
                S=mdp.S,
                A=mdp.A,
                H=mdp.H,
                quantity=quantity,
                samples=samples,
                draws=draws,
                random_rewards=uniform,
                binary_rewards=binary,
                search=searched,
                lower=lower,
                upper=max(worst.upper, lower),
                exact=worst.exact,
            )
        )
    return records


def _best_of_draws(pair: Pair, measure: Callable[[Pair, Floats], float], draws: int, seed: int) -> tuple[float, float]:
    rng, uniform, binary = np.random.default_rng([seed, 1]), 0.0, 0.0
    for _ in range(draws):
        reward = rng.random(pair.choices.shape)
        uniform, binary = max(uniform, measure(pair, reward)), max(binary, measure(pair, reward.round()))
    return uniform, binary


def _value_error_of(pair: Pair, reward: Floats) -> float:
    """The largest |V̂ − V| that a short search over policies finds for one reward."""
    listed, work = with_choices(pair, reward), _SWEEPS_PER_DRAW * sweep_cost(pair)
    return max(
        worst_in_box(listed, reward, reward, sign, to_beat=-np.inf, enough=np.inf, work=work, seed=1).lower
        for sign in (1, -1)
    )


def _planning_gap_of(pair: Pair, reward: Floats) -> float:
    return planning_loss(pair, reward).loss


_ORACLES: dict[Quantity, tuple[Callable[[Pair, Floats], float], Callable[..., float], Callable[..., Bracket]]] = {
    "value-error": (_value_error_of, searched_value_error, worst_value_error),
    "planning-gap": (_planning_gap_of, searched_planning_gap, worst_planning_gap),
}


class RewardComparisons(Record):
    comparisons: tuple[RewardSearchComparison, ...]


def reward_comparisons(scope: Scope) -> RewardComparisons:
    """On the user's first few models, or on random ones."""
    draws, effort = max(round(_DRAWS * scope.effort), _LEAST_DRAWS), _ORACLE_EFFORT * scope.effort
    return RewardComparisons(
        comparisons=tuple(
            comparison
            for mdp in (scope.models or (None,))[:_MOST_MODELS]
            for comparison in compare_reward_searches(mdp, draws=draws, effort=effort, seed=scope.seed)
        )
    )


def blocks(report: "Report") -> Iterator[Block]:
    record = report.sections["rewards"]
    yield Paragraph(
        "A reward-free guarantee speaks of every reward, and trying some at random understates the worst. Here p̂ is "
        f"the frequencies of {record.comparisons[0].samples} draws from each pair. The value error is the worst "
        "|V̂^π − V^π|, and the planning gap is the worst loss of the policy planned on p̂, both for rewards in [0, 1]."
    )
    sentence = (
        "What each method finds, as a share of the worst case known. Where the oracle's bracket stayed open, the "
        "worst case may be larger still, by up to the factor written above the bars."
    )
    yield Figure("reward-search", sentence, partial(_draw, record), 2.9)
    rows = [
        (
            row.mdp,
            _QUANTITIES[row.quantity],
            f"{row.draws:,}",
            *(number(_without_rounding_error(getattr(row, method))) for method in _METHODS),
            f"{number(row.lower)}, exact" if row.exact else interval((row.lower, row.upper)),
        )
        for row in record.comparisons
    ]
    yield Table(("model", "quantity", "draws", *_METHODS.values(), "worst case"), rows)


def _draw(record: RewardComparisons, canvas: Canvas) -> None:
    for axes, (quantity, title) in zip(canvas.subplots(1, 2, sharey=True), _QUANTITIES.items(), strict=True):
        rows = [row for row in record.comparisons if row.quantity == quantity]
        for order, (method, name) in enumerate(_METHODS.items()):
            shares = [getattr(row, method) / row.lower if row.lower > 0 else 1.0 for row in rows]
            axes.bar([place + 0.26 * (order - 1) for place in range(len(rows))], shares, 0.24, label=name)
        for place, row in enumerate(rows):
            axes.text(place, 1.03, _openness(row), ha="center", size=8, color="#555555")
        axes.set_xticks(range(len(rows)), [label(f"({row.S}, {row.A}, {row.H})") for row in rows])
        axes.set(title=title, xlabel="(S, A, H)", ylim=(0, 1.15), xlim=(-0.7, len(rows) - 0.3))
    canvas.axes[0].set_ylabel("share of the worst known")
    legend_below(canvas)


def _without_rounding_error(value: float) -> float:
    return value if value > thresholds.VALUE else 0.0


def _openness(row: RewardSearchComparison) -> str:
    return "exact" if row.exact else f"× {number(row.upper / row.lower, 2)}" if row.lower > 0 else "open"


def tasks(scope: Scope) -> Iterator[SectionTask]:
    yield SectionTask(10, partial(reward_comparisons, scope))


SECTIONS = (
    Section(id="rewards", title="Random rewards against the worst one", position=65, tasks=tasks, blocks=blocks),
)
