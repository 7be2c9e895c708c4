"""Backward and forward passes over dense tables P (H, S, A, S) and r (H, S, A), in either precision."""

from collections.abc import Callable
from typing import Any

import numpy as np


def along(table: Any, policy: Any) -> Any:
    """The entries at the policy's actions: (H, S, A, ...) becomes (H, S, ...)."""
    H, S = policy.shape
    return table[np.arange(H)[:, None], np.arange(S), policy]


def backward(
    P: Any, terms: Any, policy: Any = None, *, growth: Any = 1, then: Callable[[int, Any], Any] | None = None
) -> tuple[Any, Any]:
    """Q = then(h, terms + growth·P·V′), and V = Q at the policy's action, or at the best one. V has H + 1 rows."""
    H, S, _ = terms.shape
    Q = np.zeros(terms.shape, np.result_type(P, terms))
    V, states = np.zeros((H + 1, S), Q.dtype), np.arange(S)
    for h in range(H - 1, -1, -1):
        backup = terms[h] if h == H - 1 else terms[h] + growth * (P[h] @ V[h + 1])
        Q[h] = backup if then is None else then(h, backup)
        V[h] = Q[h].max(axis=1) if policy is None else Q[h][states, policy[h]]
    return Q, V


def policy_values(P: Any, r: Any, policy: Any) -> Any:
    """V^π.

    Parameters
    ----------
    P : ndarray, shape (H, S, A, S)
        The transitions.
    r : ndarray, shape (H, S, A)
        The rewards.
    policy : ndarray of int, shape (H, S)
        The actions.

    Returns
    -------
    ndarray, shape (H + 1, S)

    Examples
    --------
    >>> import numpy as np
    >>> from rfcheck.lemmas import policy_values
    >>> P = np.full((3, 2, 1, 2), 0.5)
    >>> policy_values(P, np.ones((3, 2, 1)), np.zeros((3, 2), int))[0]
    array([3., 3.])
    """
    return backward(P, r, policy)[1]


def optimal_values(P: Any, r: Any) -> Any:
    """V*.

    Parameters
    ----------
    P : ndarray, shape (H, S, A, S)
        The transitions.
    r : ndarray, shape (H, S, A)
        The rewards.

    Returns
    -------
    ndarray, shape (H + 1, S)

    Examples
    --------
    >>> import numpy as np
    >>> from rfcheck.lemmas import optimal_values
    >>> P = np.full((3, 2, 1, 2), 0.5)
    >>> optimal_values(P, np.ones((3, 2, 1)))[0]
    array([3., 3.])
    """
    return backward(P, r)[1]


def occupancy(P: Any, policy: Any, start: int = 0) -> Any:
    """The probability of each state at each stage.

    Parameters
    ----------
    P : ndarray, shape (H, S, A, S)
        The transitions.
    policy : ndarray of int, shape (H, S)
        The actions.
    start : int
        The first state.

    Returns
    -------
    ndarray, shape (H, S)

    Examples
    --------
    >>> import numpy as np
    >>> from rfcheck.lemmas import occupancy
    >>> P = np.full((3, 2, 1, 2), 0.5)
    >>> occupancy(P, np.zeros((3, 2), int))[:, 0]
    array([1. , 0.5, 0.5])
    """
    rows = along(P, policy)
    d = np.zeros(policy.shape, P.dtype)
    d[0, start] = 1
    for h in range(len(d) - 1):
        d[h + 1] = d[h] @ rows[h]
    return d


def expected_sum(P: Any, policy: Any, terms: Any, start: int = 0) -> Any:
    """Σ_h E[terms(h, s_h, a_h)] under the policy."""
    return (occupancy(P, policy, start) * along(terms, policy)).sum()


def following(V: Any) -> Any:
    """V at the next stage, shaped to meet the rows of P."""
    return V[1:, None, None, :]


def paths(P: Any, policy: Any) -> Any:
    """The probability of every sequence of states s_0, ..., s_{H−1} from state 0, with one axis per stage."""
    rows = along(P, policy)
    law = np.zeros(policy.shape[1], P.dtype)
    law[0] = 1
    for h in range(len(policy) - 1):
        law = law[..., None] * rows[h]
    return law
