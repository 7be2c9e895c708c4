"""A planner written with NumPy, from counts to outputs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rfcheck.algorithms.adapters import BadOutput, context_of, declared_outputs, guarantees_of, store, with_stop
from rfcheck.algorithms.algorithm import Algorithm, Guarantees, bonus_scale
from rfcheck.algorithms.state import Data, Outputs, dense_counts
from rfcheck.errors import UserCodeError
from rfcheck.native.blame import traced
from rfcheck.native.user_code import may_read

_WORK_PER_STAGE = 12_000.0
_WORK_PER_COUNT = 6.0


def Planner(
    function: Callable[..., Any],
    *,
    reward_free: bool = False,
    outputs: Iterable[str] | None = None,
    stationary_only: bool = False,
    name: str | None = None,
    scale: float = 1.0,
    guarantees: Guarantees | None = None,
) -> Algorithm:
    """An algorithm from `function(counts, c) -> (policy, bound)`, where `counts` has shape (H, S, A, S).

    The bound is the (H, S) optimistic values or, if `reward_free`, the bound on the value error at the start. To
    give more, name them in `outputs` and return a dict with those keys and "policy".
    """
    declared = declared_outputs(function, reward_free, outputs)
    return Algorithm(
        name=name or getattr(function, "__name__", "planner"),
        start=partial(_Planning, function, declared),
        replan=_Planning.replan,
        outputs=with_stop(declared),
        guarantees=guarantees_of(declared, guarantees),
        rewards="hidden" if reward_free else "known",
        count_based=True,
        stationary_only=stationary_only,
        scale=bonus_scale(scale) if scale != 1 or may_read(function, "scale") else None,
        description="A planner written with NumPy",
    )


@dataclass
class _Planning:
    function: Callable[..., Any]
    declared: tuple[str, ...]
    data: Data

    def replan(self, data: Data, out: Outputs) -> None:
        counts = dense_counts(data)
        given, rewards = counts.copy(), data.rewards.copy()
        known = {} if np.isnan(rewards.flat[0]) else {"rewards": rewards}
        c = context_of(data, scale=data.scale, **known)
        answer = self.function(given, c)
        if (given != counts).any() or (known and (rewards != data.rewards).any()):
            out.altered_inputs = True
        try:
            store(self._named(answer), self.declared, data, out)
        except BadOutput as error:
            place = traced(self.function, counts, c)[1]
            raise UserCodeError(f"{place}, after {data.episodes} episodes: {error}") from None
        data.work += _WORK_PER_STAGE * (data.H + 3) + _WORK_PER_COUNT * counts.size

    def _named(self, answer: Any) -> Mapping[str, Any]:
        names = ("policy", *self.declared)
        if isinstance(answer, tuple) and len(answer) == len(names):
            return dict(zip(names, answer, strict=True))
        if isinstance(answer, Mapping) and answer.keys() == set(names):
            return answer
        raise BadOutput(f"it must return ({', '.join(names)}), as a tuple or as a dict with just those keys.")
