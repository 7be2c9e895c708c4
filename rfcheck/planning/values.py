"""Optimal values, policy values and occupancies of a model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rfcheck.arrays import Floats, Ints
from rfcheck.errors import InputError, unknown
from rfcheck.mdp import validation
from rfcheck.mdp.model import MDP
from rfcheck.planning import kernels, reference
from rfcheck.planning.policies import action_probabilities

BACKENDS = ("numba", "reference")


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A policy's values: `value` at the start, `V` of shape (H + 1, S) with V[H] = 0, and `Q` of shape (H, S, A)."""

    value: float
    V: Floats
    Q: Floats


@dataclass(frozen=True, eq=False)
class Plan(Evaluation):
    """The optimal values, and the (H, S) policy that plays the first of the actions with the largest Q."""

    policy: Ints


def plan(mdp: MDP, rewards: ArrayLike | None = None, backend: str = "numba") -> Plan:
    """The optimal values and an optimal policy, by backward induction.

    Parameters
    ----------
    mdp : MDP
    rewards : array (H, S, A) or (S, A), optional
        In [0, 1]. By default, the model's own.
    backend : {"numba", "reference"}
        Compiled loops over the possible transitions, or NumPy on the dense table.

    Returns
    -------
    Plan
        `value` at the start, `V` (H + 1, S), `Q` (H, S, A) and `policy` (H, S).

    Examples
    --------
    >>> import rfcheck
    >>> best = rfcheck.plan(rfcheck.resolve("bandit:A=2,H=2,gap=0.25"))
    >>> best.value, best.policy.tolist()
    (1.5, [[1], [1]])
    """
    _check(mdp, backend)
    H, S, A, r = mdp.H, mdp.S, mdp.A, _rewards(mdp, rewards)
    if backend == "reference":
        V, Q, policy = reference.backward_induction(mdp.transitions, np.broadcast_to(r, (H, S, A)))
    else:
        V, Q, policy = np.zeros((H + 1, S)), np.empty((H, S, A)), np.empty((H, S), np.int64)
        kernels.backward_induction(*mdp.lists[:3], kernels.wide_or_none(mdp.lists, H), r, V, Q, policy)
    return Plan(float(mdp.start_distribution.dot(V[0])), V, Q, policy)


def evaluate(mdp: MDP, policy: ArrayLike, rewards: ArrayLike | None = None, backend: str = "numba") -> Evaluation:
    """The values of a policy.

    Parameters
    ----------
    mdp : MDP
    policy : int array (H, S), or array (H, S, A)
        Actions, or their probabilities.
    rewards, backend : optional
        As for `plan`.

    Returns
    -------
    Evaluation
        `value` at the start, `V` (H + 1, S) and `Q` (H, S, A).

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.evaluate(rfcheck.resolve("bandit:A=2,H=2,gap=0.25"), [[0], [1]]).value
    1.25
    """
    _check(mdp, backend)
    H, S, A, r = mdp.H, mdp.S, mdp.A, _rewards(mdp, rewards)
    pi = action_probabilities(policy, H, S, A)
    if backend == "reference":
        V, Q = reference.policy_values(mdp.transitions, np.broadcast_to(r, (H, S, A)), pi)
    else:
        V, Q = np.zeros((H + 1, S)), np.empty((H, S, A))
        kernels.policy_values(*mdp.lists[:3], kernels.wide_or_none(mdp.lists, H), r, pi, V, Q)
    return Evaluation(float(mdp.start_distribution.dot(V[0])), V, Q)


def occupancies(mdp: MDP, policy: ArrayLike, backend: str = "numba") -> Floats:
    """d[h, s, a]: the probability that the policy is in s and plays a at stage h.

    Parameters
    ----------
    mdp : MDP
    policy : int array (H, S), or array (H, S, A)
        Actions, or their probabilities.
    backend : optional
        As for `plan`.

    Returns
    -------
    array (H, S, A)

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.occupancies(rfcheck.resolve("bandit:A=2,H=2"), [[0], [1]]).tolist()
    [[[1.0, 0.0]], [[0.0, 1.0]]]
    """
    _check(mdp, backend)
    pi = action_probabilities(policy, mdp.H, mdp.S, mdp.A)
    if backend == "reference":
        return reference.occupancies(mdp.transitions, mdp.start_distribution, pi)
    d = np.empty(pi.shape)
    kernels.occupancies(*mdp.lists[:3], pi, mdp.start_distribution.copy(), d)
    return d


def _check(mdp: MDP, backend: str) -> None:
    if not isinstance(mdp, MDP):
        raise InputError(f"mdp must be an rfcheck.MDP, not {type(mdp).__name__}.")
    if backend not in BACKENDS:
        raise unknown("backend", backend, BACKENDS)


def _rewards(mdp: MDP, rewards: ArrayLike | None) -> Floats:
    return mdp.required_rewards() if rewards is None else validation.rewards(rewards, mdp.H, mdp.S, mdp.A)
