"""The instances behind the lower bounds."""

import numpy as np

from rfcheck.errors import InputError, whole_number
from rfcheck.mdp.families.family_table import family, generator, probability, sizes
from rfcheck.mdp.families.moves import Moves
from rfcheck.mdp.model import MDP

WAIT, ROOT, STAY = 0, 1, 0


@family("domingues")
def domingues(S: int = 6, A: int = 2, H: int = 9, x: float = 0.1, member: int = 1, *, wait: int | None = None) -> MDP:
    """The hard family of Domingues et al.: one stage, leaf and action raise the odds of the good state by `x`.

    State 0 waits, states 1 to S − 3 form a full A-ary tree with d levels, S − 2 is good and S − 1 is bad. The agent
    leaves state 0 at one of the first H̄ = `wait` stages, H // 3 by default. Member 0 has no special triple; members
    1 to `domingues_members(...)` run through them by stage, then leaf, then action. The good state pays during the
    last H' = H − H̄ − d stages, so V* = H'·(1/2 + x), or H'/2 in member 0.
    """
    S, A, H, levels, wait = _tree_sizes(S, A, H, wait)
    leaves = np.arange(S - 2 - A ** (levels - 1), S - 2)[:, None]
    good, bad, actions, stages = S - 2, S - 1, np.arange(A), np.arange(H)[:, None, None]
    moves, rewards, edge = Moves(H, S, A), np.zeros((H, S, A)), np.zeros((H, len(leaves), A))
    x, member = probability("x", x, 0.5), whole_number("member", member, 0, wait * len(leaves) * A)
    if member:
        edge[levels:].flat[member - 1] = x
    # As printed the agent may stay one stage longer, and would then reach a leaf too late for the first reward.
    stays = (stages < wait - 1) & (actions == STAY)
    moves.add(WAIT, np.where(stays, WAIT, ROOT), action=actions, stage=stages)
    inner = np.arange(ROOT, leaves[0, 0])[:, None]
    moves.add(inner, ROOT + (inner - ROOT) * A + 1 + actions, action=actions)
    moves.add(leaves, good, 0.5 + edge, action=actions, stage=stages)
    moves.add(leaves, bad, 0.5 - edge, action=actions, stage=stages)
    moves.add([good, bad], [good, bad])
    rewards[wait + levels :, good] = 1
    return MDP.from_lists(moves.lists(), H, rewards)


def domingues_members(S: int, A: int, H: int, wait: int | None = None) -> int:
    """M = H̄·A^d, the number of members that have a special triple."""
    _, A, _, levels, wait = _tree_sizes(S, A, H, wait)
    return wait * A**levels


@family("jin-gadget")
def jin_gadget(S: int = 5, A: int = 2, H: int = 3, epsilon: float = 0.2, seed: int = 0) -> MDP:
    """The reward-free gadget of Jin et al.: each action tilts a uniform draw among 2m absorbing states its own way.

    From state 0, action a leads to s with probability (1 + ε·v_a(s))/(2m), where v_a is a random vector of m plus
    and m minus signs. The absorbing states pay (1 + v(s))/2 with the last action's v, so V* = (H − 1)·(1 + ε)/2.
    """
    S, A, H = sizes(S, A, H, least_states=3)
    if S % 2 == 0:
        raise InputError(f"S must be odd, for one start state and 2m absorbing ones, not {S}.")
    moves, ends, rewards = Moves(1, S, A), np.arange(1, S), np.zeros((S, A))
    signs = generator(seed).permuted(np.tile([1.0, -1.0], (A, S // 2)), axis=1)
    moves.add(0, ends, (1 + probability("epsilon", epsilon) * signs) / (S - 1), action=np.arange(A)[:, None])
    moves.add(ends, ends)
    rewards[ends] = (1 + signs[-1, :, None]) / 2
    return MDP.from_lists(moves.lists(), H, rewards)


@family("bandit")
def bandit(A: int = 2, H: int = 1, gap: float = 0.1, *, mean: float = 0.5) -> MDP:
    """One state with Bernoulli rewards: the last action's mean is `mean` + `gap`, and the others' is `mean`."""
    S, A, H = sizes(1, A, H)
    moves, rewards = Moves(1, S, A), np.full((S, A), probability("mean", mean))
    moves.add(0, 0)
    rewards[0, -1] = min(mean + probability("gap", gap, round(1 - mean, 12)), 1.0)
    return MDP.from_lists(moves.lists(), H, rewards, noisy_rewards=True)


def _tree_sizes(S: int, A: int, H: int, wait: int | None) -> tuple[int, int, int, int, int]:
    """S, A, H, the tree's number of levels d, and H̄."""
    S, A, H = sizes(S, A, H, least_actions=2)
    levels, nodes = 2, 1 + A
    while nodes + 3 < S:
        levels, nodes = levels + 1, nodes * A + 1
    if nodes + 3 != S:
        raise InputError(f"S must be 3 more than a full {A}-ary tree's nodes: {nodes + 3} is the next after {S}.")
    whole_number("H", H, levels + 1)
    return S, A, H, levels, whole_number("wait", H // 3 if wait is None else wait, 1, H - levels)
