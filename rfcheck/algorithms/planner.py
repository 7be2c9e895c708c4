"""A planner written with NumPy, from counts to outputs."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from rfcheck.algorithms.adapters import Adapter, Driver, reward_access
from rfcheck.algorithms.algorithm import Algorithm, Guarantees, bonus_scale, checked_constants
from rfcheck.algorithms.dry_run import REPLAN
from rfcheck.algorithms.outputs import BadOutput, are_equal, declared_outputs, store
from rfcheck.algorithms.state import Data, Outputs, dense_counts
from rfcheck.arrays import Floats, Ints
from rfcheck.jit import kernel
from rfcheck.mdp.limits import check_dense_tables
from rfcheck.native.blame import traced
from rfcheck.native.indexing import flat
from rfcheck.native.streams import uniform
from rfcheck.native.user_code import may_read


def Planner(
    function: Callable[..., Any],
    *,
    reward_free: bool = False,
    outputs: Iterable[str] | None = None,
    known_rewards: bool = True,
    stationary_only: bool = False,
    total_reward: float | None = None,
    pooled: bool | None = None,
    randomised: bool | None = None,
    constants: Mapping[str, float] | None = None,
    scale: float | None = None,
    compile: bool = True,
    name: str | None = None,
    guarantees: Guarantees | None = None,
) -> Algorithm:
    """An algorithm that plans afresh from its counts.

    Parameters
    ----------
    function : callable
        `function(counts, c)`, where `counts` has shape (H, S, A, S). It returns `(policy, bound)`: (H, S) actions or
        (H, S, A) probabilities, and (H, S) optimistic values or, if `reward_free`, the bound on the value error.
    reward_free : bool
        Whether the rewards are hidden from it.
    outputs : iterable of str, optional
        What it returns beside the policy, as a tuple in this order or as a dict. Each output brings its claim.
    known_rewards : bool
        If False, `c.rewards` and `c.reward_variance`, of shape (H, S, A), are empirical, and it meets noisy rewards.
    stationary_only : bool
        Whether its claims assume the same model at every stage.
    total_reward : float, optional
        Its claims assume that rewards total at most this on every path.
    pooled : bool, optional
        Whether its estimates pool the counts of all stages. True implies `stationary_only`. With `stationary_only`
        alone, that is found by trying it.
    randomised : bool, optional
        True says that its values are draws, from `c.rng`, and claim nothing. A planner that draws plays every
        episode by itself; by default that is found from its code and by trying it.
    constants : mapping, optional
        Named numbers, read as `c.name`. Changing one compiles nothing.
    scale : float, optional
        `c.scale`, for a planner that multiplies its bonus by it. By default it is 1.
    compile : bool
        If False it runs in Python, with no warning.
    name : str, optional
    guarantees : iterable, optional
        Further claims: ids, lemmas or `Guarantee` records.

    Returns
    -------
    Algorithm

    Examples
    --------
    >>> import numpy as np, rfcheck
    >>> def plan(counts, c):
    ...     return counts.sum(axis=3).argmin(axis=2), np.full((c.H, c.S), c.H)
    >>> rfcheck.Planner(plan)
    Algorithm('plan')
    """
    declared, access = declared_outputs(outputs, reward_free), reward_access(reward_free, known_rewards)
    adapter = Adapter(function, _Planning, declared, access, checked_constants(constants), compile, is_planner=True)
    draws = adapter.draws() if randomised is None else randomised
    if scale is None and may_read(function, "scale") and adapter.is_swayed_by(scale=1e-3):
        scale = 1.0
    return adapter.algorithm(
        guarantees,
        claims_values=not randomised,
        name=name or getattr(function, "__name__", "planner"),
        count_based=True,
        randomised=draws,
        batchable=not draws,  # a batch would hold one draw for many episodes
        stationary_only=bool(stationary_only or pooled),
        pooled=pooled if stationary_only else bool(pooled),
        total_reward=total_reward,
        scale=None if scale is None else bonus_scale(scale),
        description="A planner written with NumPy",
    )


class _Planning(Driver):
    def __init__(self, adapter: Adapter, data: Data) -> None:
        check_dense_tables(data.H, data.S, data.A, 2, "A planner's counts and its estimate")
        self.names = ("policy", *adapter.declared)
        self.rewards, self.variance = data.rewards.copy(), np.zeros(data.rewards.shape)
        given = {"hidden": {}, "known": {"rewards": self.rewards}}
        learnt = {"rewards": self.rewards, "reward_variance": self.variance}
        super().__init__(adapter, data, **given.get(adapter.access, learnt))
        self.fields = vars(self.c)

    def step(self, mode: int, data: Data, out: Outputs) -> None:
        if mode == REPLAN:
            counts = np.zeros((data.H, data.S, data.A, data.S))
            _fill_counts(counts, data.first, data.seen, data.successors, data.counts)
            _fill_rewards(self.rewards, self.variance, data.rewards, data.reward_squares)
            self.fields["seed"] = int(uniform(data.random) * 4294967296)
            answer: Any = self.adapter.function(counts, self.c)
            if not isinstance(answer, (tuple, Mapping)) or len(answer) != len(self.names):
                raise self.bad_answer()
            if not _holds_counts(counts, data.first, data.seen, data.successors, data.counts):
                out.altered_inputs = True
            if self.adapter.access != "hidden" and not are_equal(self.rewards, data.rewards):
                out.altered_inputs = True
            for place, name in enumerate(self.names):
                if isinstance(answer, Mapping) and name not in answer:
                    raise self.bad_answer()
                store(name, answer[name] if isinstance(answer, Mapping) else answer[place], data, out)
            if self.stops_at_its_bound:
                out.stop = out.error_bound <= data.epsilon / 2

    def bad_answer(self) -> BadOutput:
        return BadOutput(f"it must return ({', '.join(self.names)}), as a tuple or as a dict with just those keys.")

    def source_of(self, output: str, data: Data) -> str:
        return traced(self.adapter.function, dense_counts(data), self.c)[1]


@kernel
def _fill_counts(table: Floats, first: Ints, seen: Ints, successors: Ints, counts: Floats) -> None:
    for cell in range(first.size):
        for slot in range(flat(first)[cell], flat(first)[cell] + flat(seen)[cell]):
            flat(table)[cell * table.shape[3] + successors[slot]] = counts[slot]


@kernel
def _holds_counts(table: Floats, first: Ints, seen: Ints, successors: Ints, counts: Floats) -> bool:
    others = 0
    for count in flat(table):
        others += count != 0
    for cell in range(first.size):
        for slot in range(flat(first)[cell], flat(first)[cell] + flat(seen)[cell]):
            if flat(table)[cell * table.shape[3] + successors[slot]] != counts[slot]:
                return False
            others -= counts[slot] != 0
    return others == 0


@kernel
def _fill_rewards(rewards: Floats, variance: Floats, means: Floats, squares: Floats) -> None:
    for cell in range(means.size):
        flat(rewards)[cell] = flat(means)[cell]
        flat(variance)[cell] = max(flat(squares)[cell] - flat(means)[cell] ** 2, 0.0)
