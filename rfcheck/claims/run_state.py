"""`run`, the argument of a lemma about a run."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rfcheck.arrays import Floats, Ints
from rfcheck.mdp.model import MDP


class RunState:
    """A run at one replanning, beside the truth. It is what a function given to `rfcheck.lemma` receives as `run`.

    It also has the algorithm's own tables and constants by name, such as `run.W` (H + 1, S) and `run.q_W` (H, S, A).
    Of `K`, `epsilon` and the outputs, it has those that the algorithm has.

    Examples
    --------
    >>> import rfcheck
    >>> @rfcheck.lemma(algorithm="euler")
    ... def below(run: rfcheck.lemmas.RunState):
    ...     return run.lower, run.optimal
    """

    S: int
    A: int
    H: int
    K: float
    epsilon: float
    delta: float
    scale: float
    """The multiplier on the algorithm's bonus."""
    start: int
    mdp: MDP
    P: Floats
    """(H, S, A, S): the true transitions."""
    rewards: Floats
    """(H, S, A): the true mean rewards."""
    optimal: Floats
    """(H + 1, S): V*."""
    optimal_q: Floats
    """(H, S, A): Q*."""
    reachable: NDArray[np.bool_]
    """(H + 1, S): whether some policy can be in the state at the stage."""

    episodes: int
    """How many have been played."""
    batch: int
    """How many the policy is about to play: 1 on the exact engine, and 0 at the end of the run."""
    stopped: bool
    counts: Floats
    """(H, S, A): the visits n."""
    new_counts: Floats
    """(H, S, A): the visits since the last replanning."""
    stale_counts: Floats
    """(H, S, A): the samples that a rule's estimate of each pair rests on, if it pools or is refreshed by doubling."""
    states: Ints
    """(H + 1,): the states of the last episode, and −1 before the first. Reading the path keeps runs exact."""
    actions: Ints
    """(H,): its actions."""
    observed_rewards: Floats
    """(H,): the rewards that it showed the algorithm."""
    P_hat: Floats
    """(H, S, A, S): the empirical transitions of each stage, uniform at an unvisited pair."""
    r_hat: Floats
    """(H, S, A): the mean rewards as the algorithm knows them."""
    l1_error: Floats
    """(H, S, A): ‖p̂ − p‖₁, and 0 at an unvisited pair."""
    kl_error: Floats
    """(H, S, A): KL(p̂, p), and 0 at an unvisited pair."""
    optimal_error: Floats
    """(H, S, A): (p̂ − p)·V*′, and 0 at an unvisited pair."""

    policy: Ints
    """(H, S): the actions about to be played, with −1 where they are drawn at random."""
    occupancy: Floats
    """(H, S, A): the probability that the policy plays the pair."""
    pseudo_counts: Floats
    """(H, S, A): the sum of the occupancies over the episodes played."""
    policy_value: Floats
    """(H + 1, S): V^π."""
    loss: float
    """V* − V^π at the start."""
    regret: float
    """The sum of the losses over the episodes played."""
    sums: Floats
    """(8,): the lemma's own running sums, which start at 0, as in `run.sums[0] += run.batch * x`."""

    upper: Floats
    """(H + 1, S)."""
    lower: Floats
    """(H + 1, S)."""
    q_upper: Floats
    """(H, S, A)."""
    q_lower: Floats
    """(H, S, A)."""
    width: Floats
    """(H, S, A): each pair's bonus."""
    recommendation: Ints
    """(H, S)."""
    recommendation_value: Floats
    """(H + 1, S): the true value of the recommended policy."""
    error_bound: float
    gap_bound: float
    stop: bool

    def __init__(self, _algorithm: str, _readers: Mapping[str, Callable[[], Any]]) -> None:
        self._algorithm, self._readers = _algorithm, _readers

    def __getattr__(self, name: str) -> Any:
        if name not in self._readers:
            raise AttributeError(f"A run of {self._algorithm} has no {name}. It has {', '.join(self._readers)}.")
        value = self._readers[name]()
        vars(self)[name] = value.copy() if isinstance(value, np.ndarray) and name not in ("sums", "P") else value
        return vars(self)[name]

    def __dir__(self) -> list[str]:
        return list(self._readers)
