"""What a report is about. Each of its studies is handed this."""

from dataclasses import dataclass

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.mdp.model import MDP


@dataclass(frozen=True, kw_only=True)
class Scope:
    """`models` and `epsilon` are None where the user gave none. `effort` multiplies every budget of work."""

    algorithms: tuple[Algorithm, ...]  # those that are reported in depth
    others: tuple[Algorithm, ...] = ()  # the remaining built-ins, when the user named no algorithm
    models: tuple[MDP, ...] | None = None
    is_default: bool = False  # the user named neither an algorithm nor a model
    delta: float = 0.1
    epsilon: float | None = None
    seed: int = 0
    effort: float = 1.0
