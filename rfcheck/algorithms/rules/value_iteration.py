"""`ValueIteration`: an algorithm from scalar rules over named tables."""

import keyword
from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Real
from typing import Any, Literal

from rfcheck.algorithms.algorithm import (
    Algorithm,
    Guarantees,
    RewardAccess,
    as_guarantees,
    bonus_scale,
    checked_constants,
    claims_of,
)
from rfcheck.algorithms.context import Context, Formula
from rfcheck.algorithms.rules.layout import Rules
from rfcheck.algorithms.rules.runner import Runner
from rfcheck.algorithms.rules.tables import ValueTable
from rfcheck.errors import InputError, unknown
from rfcheck.native.captures import attributes_read

_FIELDS = {*Context.__annotations__, "error_bound", "gap_bound", "stop", "backup"}
_NO_TABLE = {"arrivals", "policy"}


def ValueIteration(
    backup: Formula,
    tables: Mapping[str, ValueTable],
    *,
    greedy: str | None = None,
    per_visit: Mapping[str, Formula] | None = None,
    per_next_state: Mapping[str, Formula] | None = None,
    constants: Mapping[str, float] | None = None,
    reward_free: bool = False,
    error_bound: Formula | None = None,
    gap_bound: Formula | None = None,
    stop: Formula | bool | None = None,
    outputs: Iterable[str] = (),
    pooled: bool = False,
    refresh: Literal["episode", "doubling", "fresh-doubling"] = "episode",
    policy: Literal["greedy", "random-ties", "uniform"] = "greedy",
    randomised: bool = False,
    stationary_only: bool | None = None,
    total_reward: float | None = None,
    known_rewards: bool = True,
    name: str | None = None,
    scale: float = 1.0,
    guarantees: Guarantees = (),
) -> Algorithm:
    """An algorithm that plans on its counts by one backward pass, given as scalar rules.

    Parameters
    ----------
    backup : function of ``c``
        The value of one visited pair at one stage; with several tables, a tuple in their order. `Context` lists
        what it can read, such as ``c.n``, ``c.r``, ``c.mean.W`` (p̂·W′) and ``c.var.W``.
    tables : dict of str to `Max` or `AtPolicy`
        The greedy table, or one named ``upper``, is claimed to be optimistic, unless the algorithm is reward-free or
        randomised. One named ``lower`` is claimed to lie below V*.
    greedy : str
        The table that the policy maximises. By default, the first.
    per_visit : dict of str to function of ``c``
        Named formulas, which later ones and the backup read as ``c.<name>``. One that reads only the count is
        evaluated once per visit. One named ``bonus`` is multiplied by `scale`.
    per_next_state : dict of str to function of ``c``
        Functions of the next state, from its values ``c.next.<table>`` and the times ``c.n`` that this stage has led
        there. The backup reads ``c.mean.<name>`` and ``c.var.<name>``.
    constants : dict of str to float
        Read as ``c.<name>``. `sharpest` varies them, and a new value compiles nothing.
    reward_free : bool
        The algorithm sees no rewards.
    error_bound, gap_bound : function of ``c``
        From ``c.start.<table>``: the bound on the value error of every policy and reward, and that on the loss of the
        greedy policy.
    stop : function of ``c``, or False
        The stopping rule, which may read those bounds. By default, ``c.error_bound <= c.epsilon / 2`` if there is one.
    outputs : list of str
        More to claim: ``q_upper``, ``q_lower``, ``recommendation``; or ``upper``, for a randomised algorithm.
    pooled : bool
        Pool the counts of all stages. It implies `stationary_only`, unless that is False.
    refresh : {"episode", "doubling", "fresh-doubling"}
        When a pair's estimates are refreshed: after each visit; when its count reaches a power of 2; or the same,
        from only the samples since the last refresh.
    policy : {"greedy", "random-ties", "uniform"}
        How it plays. Greedy ties go to the first action.
    randomised : bool
        The backup reads ``c.noise``. Each episode is then played by itself.
    stationary_only, total_reward, known_rewards
        The setting that its claims assume: the same model at every stage; rewards that total at most this on every
        path; and rewards that it is told, as opposed to learning them from noisy draws.
    name : str
    scale : float
        The multiplier on the bonus, which other formulas read as ``c.scale``.
    guarantees : list of str, lemma or `Guarantee`
        Claims beyond those of its outputs.

    Returns
    -------
    Algorithm

    Examples
    --------
    >>> import math, rfcheck
    >>> def backup(c):
    ...     bonus = c.H * math.sqrt(math.log(c.S * c.A * c.H * c.K / c.delta) / c.n)
    ...     return min(c.H, c.r + bonus + c.mean.V)
    >>> ucbvi = rfcheck.ValueIteration(backup, tables={"V": rfcheck.Max(unvisited=lambda c: c.H)})
    >>> rfcheck.run(ucbvi, "riverswim:S=3,H=4", episodes=100).outputs["upper"].shape
    (1, 5, 3)
    """
    _require_tables(tables, greedy)
    greedy, constants = greedy or next(iter(tables)), checked_constants(constants)
    stop = _within_half_epsilon if stop in (None, True) and error_bound is not None else stop or None
    bounds = {"error_bound": error_bound, "gap_bound": gap_bound, "stop": stop}
    access: RewardAccess = "hidden" if reward_free else "known" if known_rewards else "observed"
    per_visit, per_next_state = dict(per_visit or {}), dict(per_next_state or {})
    claimed, shown = _outputs(tables, greedy, outputs, reward_free or randomised, reward_free)
    claimed |= {"recommendation": "policy"} if gap_bound is not None or (stop and not reward_free) else {}
    rules = Rules(
        backup=backup,
        tables=dict(tables),
        greedy=greedy,
        per_visit=per_visit,
        per_next_state=per_next_state,
        bounds={role: formula for role, formula in bounds.items() if formula is not None},  # type: ignore[misc]
        constants=tuple(constants),
        rewards=access,
        pooled=bool(pooled),
        refresh=refresh,
        policy=policy,
        randomised=bool(randomised),
        outputs=shown | claimed | ({"width": "bonus"} if "bonus" in per_visit else {}),
    )
    _require_valid(rules)
    reads = frozenset().union(*(attributes_read(formula) or () for formula in rules.formulas()))
    has_scale = "bonus" in per_visit or "scale" in reads
    if scale != 1 and not has_scale:
        raise InputError("scale multiplies nothing: name a formula 'bonus' in per_visit, or read c.scale.")
    reads_previous = any(f"previous.{table}" in reads for table in (*tables, ""))
    return Algorithm(
        name="rule-variant" if name is None else name,
        start=partial(Runner, rules),
        code=backup,
        has_lanes=refresh == "episode" and policy == "greedy" and not randomised,
        outputs=frozenset({*rules.outputs, *rules.bounds}),
        guarantees=as_guarantees([*claims_of({*claimed, *rules.bounds}), *as_guarantees(guarantees)]),
        rewards=access,
        count_based=refresh == "episode" and not reads_previous and not randomised,
        batchable=not randomised,
        reads_episode="episodes" in reads,
        reads_previous=reads_previous,
        plays_uniformly=policy == "uniform",
        stationary_only=bool(pooled if stationary_only is None else stationary_only),
        total_reward=total_reward,
        pooled=bool(pooled),
        randomised=bool(randomised),
        constants=constants,
        tables=(*tables, *(f"q_{table}" for table in tables)),
        takes_nominal_sizes=True,
        scale=bonus_scale(scale) if has_scale else None,
        description="Value iteration on the counts",
    )


def _within_half_epsilon(c: Context) -> bool:
    return c.error_bound <= c.epsilon / 2


def _outputs(
    tables: Mapping[str, ValueTable], greedy: str, wanted: Iterable[str], claims_nothing: bool, reward_free: bool
) -> tuple[dict[str, str], dict[str, str]]:
    """For the outputs that are claimed, and for those that are only shown, the tables behind them."""
    shown = {} if reward_free else {name: name for name in ("upper", "lower") if name in tables}
    if not reward_free and "upper" not in tables and greedy != "lower":
        shown = {"upper": greedy, **shown}
    offered = shown | {f"q_{name}": f"q_{table}" for name, table in shown.items()}
    offered |= {} if reward_free else {"recommendation": "policy"}
    names = [wanted] if isinstance(wanted, str) else list(wanted)
    for name in sorted(set(names) - offered.keys()):
        raise unknown("output of these tables", name, offered)
    return {name: offered[name] for name in (*(() if claims_nothing else shown), *names)}, shown


def _require_tables(tables: Any, greedy: str | None) -> None:
    if (
        not isinstance(tables, Mapping)
        or not tables
        or not all(isinstance(kind, ValueTable) for kind in tables.values())
    ):
        raise InputError(f"tables must be like {{'upper': rfcheck.Max(unvisited=lambda c: c.H)}}, not {tables!r}.")
    if greedy is not None and greedy not in tables:
        raise unknown("greedy table", greedy, tables)
    if len({table.unvisited is None for table in tables.values()}) > 1:
        raise InputError("One backup fills all the tables, so either all or none of them have unvisited=None.")
    for name, table in tables.items():
        first = table.initial if table.unvisited is None else table.unvisited
        if not callable(first) and not isinstance(first, Real):
            raise InputError(f"The first value of the table {name} must be a number or a function of c, not {first!r}.")


def _require_valid(rules: Rules) -> None:
    formulas = {"backup": rules.backup, **rules.per_visit, **rules.per_next_state, **rules.bounds}
    for role, formula in formulas.items():
        if not callable(formula):
            raise InputError(f"{role} must be a function, such as `lambda c: ...`, not {formula!r}.")
    fields, members = (
        [*rules.constants, *rules.per_visit, *rules.per_next_state],
        [*rules.tables, *rules.per_next_state],
    )
    for names, taken in (fields, _FIELDS | {f"q_{table}" for table in rules.tables}), (members, _NO_TABLE):
        for name in names:
            if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name) or name[0] == "_":
                raise InputError(f"{name!r} cannot be read as a field of c. Use a name like 'beta'.")
            if name in taken or names.count(name) > 1:
                raise InputError(f"The name {name!r} is taken already. Choose another.")
    for option, choices in {
        "refresh": ("episode", "doubling", "fresh-doubling"),
        "policy": ("greedy", "random-ties", "uniform"),
    }.items():
        if getattr(rules, option) not in choices:
            raise unknown(option, getattr(rules, option), choices)
    if "recommendation" in rules.outputs and rules.policy != "greedy":
        raise InputError("The policy that it recommends is the greedy one, so it must play policy='greedy'.")
