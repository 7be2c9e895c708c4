"""Models with five classes of states and two of actions. The search for counterexamples ranges over these."""

from typing import NamedTuple

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.errors import InputError, unknown, whole_number
from rfcheck.mdp.families.family_table import family, flag, generator, probability, sizes
from rfcheck.mdp.families.moves import Moves
from rfcheck.mdp.model import MDP

START, PAYING, DEAD, FORK, SAFE = CLASSES = range(5)
BEST, OTHER = KINDS = range(2)
WAYS = ("chance", "reward", "risky", "safe")
PLACES = ("first", "last", "varied")


class _Classes(NamedTuple):
    """The model with one state for each class, and one action of each kind."""

    rows: Floats  # (class, kind, class)
    rewards: Floats  # (class, kind)

    def values(self, stages: int, late: bool) -> Floats:
        """Of each class with so many stages left, under the best kind of action."""
        V = np.zeros(len(CLASSES))
        for left in range(stages):
            V = self.rows[:, BEST] @ V + (0 if late and left else self.rewards[:, BEST])
        return V


@family("lumped")
def lumped(
    H: int = 4,
    A: int = 2,
    *,
    forks: int = 0,
    reach: float = 1.0,
    wait: int = 1,
    stay: float = 0.0,
    split: float = 0.5,
    paying: int = 1,
    dead: int = 1,
    mix: bool = False,
    back: float = 0.0,
    once: bool = False,
    pay: float = 0.0,
    low: float = 0.0,
    late: bool = False,
    gap: float = 0.0,
    by: str = "chance",
    best: str = "last",
) -> MDP:
    """Forks between paying and dead states, each in many copies, where one action is better than the rest by `gap`.

    The start is left after `wait` stages on average: for one of the `forks` with probability `reach`, and else for a
    paying or a dead state at even odds. With no forks, the start is one itself. A fork pays `pay`, and is kept with
    probability `stay`. Otherwise it leads to a paying state with probability `split`, and else to a dead one.
    Those pay 1 and `low` at each stage, and lead to the start with probability `back`. With `once` a paying state
    turns dead, and with `late` only the last stage pays. A move into a class is spread evenly over its copies,
    and with `mix` so is one within a class.

    At a fork's first stage, the other actions are worth `gap` less than the best, or as much less as they can be.
    That is `by` a "chance" of a dead state, or a lower "reward". Or the best is "safe", and leads for certain to a
    state with a steady reward; or it is "risky", and the others do. The `best` is "first", "last", or "varied" over
    stages and forks. Classes that cannot be reached are left out.
    """
    _, A, H = sizes(1, A, H)
    copies = np.array(
        [1, whole_number("paying", paying), whole_number("dead", dead), whole_number("forks", forks, 0), 1]
    )
    if by not in WAYS:
        raise unknown("value of by", by, WAYS)
    if best not in PLACES:
        raise unknown("value of best", best, PLACES)
    if isinstance(gap, (bool, str)) or not gap >= 0:
        raise InputError(f"gap must be a number of at least 0, not {gap!r}.")
    fork, classes = FORK if forks else START, _Classes(np.zeros((5, 2, 5)), np.zeros((5, 2)))
    if forks:
        _fill_start(classes, probability("reach", reach), 1 / whole_number("wait", wait))
    _fill_fork(classes, fork, probability("stay", stay), probability("split", split), probability("pay", pay))
    _fill_ends(classes, probability("back", back), flag("once", once), probability("low", low))
    if A > 1:
        _open_gap(classes, fork, gap, by, max(H - 1 - (forks > 0), 0), flag("late", late))
    return _expand(classes, copies * _reachable(classes), H, A, fork, best, late, flag("mix", mix))


def _fill_start(classes: _Classes, reach: float, leaving: float) -> None:
    common = leaving * (1 - reach) / 2
    classes.rows[START] = 1 - leaving, common, common, leaving * reach, 0


def _fill_fork(classes: _Classes, fork: int, stay: float, split: float, pay: float) -> None:
    classes.rows[fork][:, [fork, PAYING, DEAD]] = stay, (1 - stay) * split, (1 - stay) * (1 - split)
    classes.rewards[fork] = pay


def _fill_ends(classes: _Classes, back: float, once: bool, low: float) -> None:
    for end, reward in ((PAYING, 1), (DEAD, low), (SAFE, 0)):
        classes.rows[end][:, [START, DEAD if once else end]] = back, 1 - back
        classes.rewards[end] = reward


def _open_gap(classes: _Classes, fork: int, gap: float, by: str, stages_left: int, late: bool) -> None:
    rows, rewards = classes
    if by == "reward":
        rewards[fork, OTHER] -= min(gap, rewards[fork, OTHER])
        return
    V = classes.values(stages_left, late)
    worth = rows[fork, BEST] @ V
    if by == "chance":
        slip = _share(gap, worth - V[DEAD])
        rows[fork, OTHER] *= 1 - slip
        rows[fork, OTHER, DEAD] += slip
        return
    rewards[SAFE] = 1
    most, wanted = classes.values(stages_left, late)[SAFE], worth + gap if by == "safe" else worth - gap
    rewards[SAFE] = _share(wanted - V[SAFE], most - V[SAFE])
    rows[fork, BEST if by == "safe" else OTHER] = np.eye(len(CLASSES))[SAFE]


def _share(part: float, whole: float) -> float:
    return float(np.clip(part / whole, 0, 1)) if whole > 0 else 0.0


def _reachable(classes: _Classes) -> np.ndarray:
    """A lone start gets a dead state beside it, since many formulas leave out S = 1."""
    reached = np.linalg.matrix_power(classes.rows.sum(axis=1) + np.eye(len(CLASSES)) > 0, len(CLASSES))[START]
    reached[DEAD] |= reached.sum() == 1
    return reached


def _expand(classes: _Classes, copies: Ints, H: int, A: int, fork: int, best: str, late: bool, mix: bool) -> MDP:
    S, _, _ = sizes(int(copies.sum()), A, H)
    members = np.split(np.arange(S), copies.cumsum()[:-1])
    kinds = _kinds_of_actions(H if best == "varied" else 1, S, A, members[fork], best)
    moves, class_of = Moves(len(kinds), S, A), np.repeat(CLASSES, copies)
    for source in np.flatnonzero(copies):
        for kind in KINDS:
            stage, state, action = np.argwhere((kinds == kind) & (class_of == source)[:, None]).T[..., None]
            for target in np.flatnonzero(classes.rows[source, kind]):
                to = state if target == source and not mix else members[target][None]
                moves.add(state, to, classes.rows[source, kind, target] / to.shape[1], action=action, stage=stage)
    rewards = classes.rewards[class_of[:, None], kinds]
    if late:
        rewards = rewards * (np.arange(H) == H - 1)[:, None, None]
    return MDP.from_lists(moves.lists(), H, rewards if len(rewards) > 1 else rewards[0])


def _kinds_of_actions(stages: int, S: int, A: int, forks: Ints, best: str) -> Ints:
    """(stages, S, A). Outside the forks all actions are alike."""
    places = generator(0).integers(A, size=(stages, len(forks), 1)) if best == "varied" else (best == "last") * (A - 1)
    kinds = np.full((stages, S, A), BEST)
    kinds[:, forks] = np.where(np.arange(A) == places, BEST, OTHER)
    return kinds
