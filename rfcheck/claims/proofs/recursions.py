"""The algorithms' recursions over dense tables, in either precision, from the very parts that the engines run."""

import math
from typing import Any

import numpy as np

from rfcheck.algorithms import rf_express, rf_pinsker, ucbvi
from rfcheck.algorithms.context import PlainContext
from rfcheck.lemmas.arithmetic import sqrt, variance
from rfcheck.lemmas.dense_passes import backward, following, policy_values
from rfcheck.lemmas.precision import with_math

_ucb_bonus, _express_beta, _pinsker_beta = map(with_math, (ucbvi.bonus, rf_express.beta, rf_pinsker.beta))
_express_bound, _pinsker_bound = with_math(rf_express.bound), with_math(rf_pinsker.bound)
# Stands in for U = ∞, which a matrix product would multiply by 0. A smaller U only makes a bound harder to keep.
_UNVISITED_DIVERGENCE = 1e30


def cells(counts: Any, delta: Any, H: int | None = None, **more: Any) -> PlainContext:
    """The `c` of every cell at once. A table of one stage may stand for all H."""
    stages, S, A = counts.shape
    return PlainContext(n=np.maximum(counts, 1), S=S, A=A, H=H or stages, delta=delta, **more)


def hoeffding_bonus(counts: Any, K: Any, delta: Any) -> Any:
    """H·√(L/n), with n at least 1. It is also the radius of Lemma 3."""
    return _ucb_bonus(cells(counts, delta, K=K))


def upper_values(P_hat: Any, r: Any, counts: Any, bonus: Any) -> tuple[Any, Any]:
    """UCB-VI's Q̂ and V̂. An unvisited pair takes the cap."""
    cap = ucbvi.cap(cells(counts, None))
    return backward(P_hat, np.where(counts > 0, r + bonus, math.inf), then=lambda h, Q: np.minimum(Q, cap))


def express_beta(n: Any, S: int, A: int, H: int, delta: Any) -> Any:
    return _express_beta(PlainContext(n=n, S=S, A=A, H=H, delta=delta))


def express_radius(counts: Any, delta: Any, H: int) -> Any:
    """β(n)/n, which is ∞ at an unvisited pair."""
    c = cells(counts, delta, H)
    return np.where(counts > 0, _express_beta(c) / c.n, math.inf)


def express_bound(w: Any) -> Any:
    """3e√w + w."""
    return _express_bound(w, None)


class Express:
    """The tables of RF-Express's error bound, for one estimate and its counts."""

    def __init__(self, P_hat: Any, counts: Any, delta: Any) -> None:
        c = cells(counts, delta, beta=_express_beta(cells(counts, delta)))
        self.P_hat, self.H, self.growth, self.cap = P_hat, c.H, rf_express.growth(c), rf_express.cap(c)
        self.radius = np.where(counts > 0, c.beta / c.n, math.inf)
        self.bonus = np.where(counts > 0, rf_express.bonus(c), math.inf)

    @property
    def B(self) -> Any:
        """min(1, H²β(n)/n)."""
        return np.minimum(self.H**2 * self.radius, 1)

    def spread(self, r: Any, policy: Any) -> Any:
        """3√(v·B), with v = Var_p̂(V̂^π′)/H²."""
        return 3 * sqrt(variance(self.P_hat, following(policy_values(self.P_hat, r, policy))) / self.H**2 * self.B)

    def W(self, policy: Any = None) -> tuple[Any, Any]:
        """W^π, or W itself, by pair and by state."""
        return self._capped(self.bonus, policy)

    def Y(self, r: Any, policy: Any) -> tuple[Any, Any]:
        return backward(self.P_hat, self.spread(r, policy), policy, growth=self.growth)

    def Z(self, r: Any, policy: Any) -> tuple[Any, Any]:
        """The one-step bound, unrolled and capped."""
        return self._capped(self.spread(r, policy) + self.bonus, policy)

    def _capped(self, terms: Any, policy: Any) -> tuple[Any, Any]:
        return backward(self.P_hat, terms, policy, growth=self.growth, then=lambda h, Q: np.minimum(Q, self.cap))


def errors(P: Any, P_hat: Any, r: Any, policy: Any) -> tuple[Any, Any]:
    """|Q̂^π − Q^π| and |V̂^π − V^π|."""
    (Q_hat, V_hat), (Q, V) = backward(P_hat, r, policy), backward(P, r, policy)
    return abs(Q_hat - Q), abs(V_hat - V)


def pinsker_radius(counts: Any, delta: Any) -> Any:
    """RF-Pinsker's β(n)/n, which is ∞ at an unvisited pair."""
    c = cells(counts, delta, beta=_pinsker_beta(cells(counts, delta)))
    return np.where(counts > 0, rf_pinsker.bonus(c), math.inf)


def pinsker_U(P_hat: Any, counts: Any, delta: Any, start: int = 0) -> Any:
    """RF-Pinsker's U at the start."""
    H, S, _ = counts.shape
    caps = [rf_pinsker.cap(PlainContext(h=h, H=H, S=S)) for h in range(H)]
    terms = np.minimum(pinsker_radius(counts, delta), _UNVISITED_DIVERGENCE)
    return backward(P_hat, terms, then=lambda h, U: np.minimum(U, caps[h]))[1][0, start]


def pinsker_bound(U: Any, H: int) -> Any:
    """(H − 1)·√(U/2)."""
    return _pinsker_bound(U, PlainContext(H=H))
