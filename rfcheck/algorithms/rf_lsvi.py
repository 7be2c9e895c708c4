"""Reward-free LSVI, on a finite linear MDP: Wang, Du, Yang and Salakhutdinov (2020), https://arxiv.org/abs/2006.11274.

The algorithm and its lemmas are reconstructed from the paper's abstract and rate.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from rfcheck import Algorithm, Guarantee, InputError, Options, Planner, published

SOURCE = "Wang, Du, Yang and Salakhutdinov (2020), reconstructed"
_LARGEST_NORM = 1 + 1e-6


def beta(c: Any, d: int) -> float:
    """dH·√ι, with ι = log(dHK/δ)."""
    return d * c.H * math.sqrt(math.log(d * c.H * c.K / c.delta))


@dataclass(frozen=True, eq=False)
class LSVI:
    """The planner that explores. Its claims read `features`, and call `plan`."""

    features: np.ndarray | None  # (S, A, d), or None for one-hot features

    def __call__(self, counts: np.ndarray, c: Any) -> tuple[np.ndarray, np.ndarray]:
        Q, u = self.back_up(counts, c, None)
        return Q.argmax(axis=2), u

    def plan(self, counts: np.ndarray, c: Any, reward: np.ndarray) -> np.ndarray:
        """The policy of the planning phase."""
        return self.back_up(counts, c, reward)[0].argmax(axis=2)

    def back_up(self, counts: np.ndarray, c: Any, reward: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Q = min(w·φ + r + u, H), and u. Without a reward, r = u/H."""
        n, Q, u, V = counts.sum(axis=3), np.empty((c.H, c.S, c.A)), np.empty((c.H, c.S, c.A)), np.zeros(c.S)
        for h in range(c.H - 1, -1, -1):
            predicted, spread = self.regress(n[h], counts[h] @ V)
            u[h] = np.minimum(c.scale * beta(c, self.dimension(c)) * np.sqrt(spread), c.H)
            Q[h] = np.minimum(predicted + (u[h] / c.H if reward is None else reward[h]) + u[h], c.H)
            V = Q[h].max(axis=1)
        return Q, u

    def regress(self, n: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """w·φ and φᵀΛ⁻¹φ. Λ = RᵀR is never formed: it would lose its identity term once counts are large."""
        if self.features is None:
            return sums / (n + 1), 1 / (n + 1)
        if self.features.shape[:2] != n.shape:
            sizes = self.features.shape[:2]
            raise InputError(f"The features are for (S, A) = {sizes}. Give their model (--mdp, or mdps=).")
        phi, roots = self.features.reshape(n.size, -1), np.sqrt(n).reshape(n.size, 1)
        orthogonal, R = np.linalg.qr(np.concatenate((roots * phi, np.eye(phi.shape[1]))))
        x = np.linalg.solve(R.T, phi.T)
        y = (sums.ravel() / np.maximum(roots[:, 0], 1)) @ orthogonal[: n.size]
        return (y @ x).reshape(n.shape), (x * x).sum(axis=0).reshape(n.shape)

    def dimension(self, c: Any) -> int:
        return c.S * c.A if self.features is None else self.features.shape[2]

    def accuracy(self, c: Any) -> float:
        """√(d³H⁶ι/K): the published number of episodes, solved for ε."""
        return beta(c, self.dimension(c)) * c.H**2 * math.sqrt(self.dimension(c) / c.K)


def RFLSVI(features: ArrayLike | None = None, **options: Unpack[Options]) -> Algorithm:
    """Greedy in Q = min(w·φ + u/H + u, H), with u = min(β·√(φᵀΛ⁻¹φ), H) and w the ridge regression of V′ on φ.

    Parameters
    ----------
    features : (S, A, d) array, optional
        Of norm at most 1. By default they are one-hot.
    **options
        As for `Planner`. `scale` is the open constant in β.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.RFLSVI().settings
    {'features': 'one-hot'}
    """
    lsvi = LSVI(None if features is None else _checked(features))
    claims = [Guarantee(id, lsvi.accuracy, open_constant=True, source=SOURCE) for id in ("planner-gap", "width-value")]
    description = "Reward-free least-squares value iteration (reconstructed)"

    @published("rf-lsvi", description, claims, reconstructed="Everything but the setting and the rate")
    def build(features: object = None, **options: Any) -> Algorithm:
        return Planner(lsvi, reward_free=True, outputs=["width"], randomised=False, **{"scale": 1.0, **options})

    settings = {"features": "one-hot" if lsvi.features is None else lsvi.features.shape[2]}
    return replace(build(features, **options), settings=settings)


def _checked(features: ArrayLike) -> np.ndarray:
    table = np.asarray(features)
    if table.ndim != 3 or table.size == 0 or table.dtype.kind not in "biuf":
        raise InputError(f"features must be numbers in shape (S, A, d), not {table.dtype} in {table.shape}.")
    norms = np.linalg.norm(table, axis=2)
    for s, a in np.argwhere(~(norms <= _LARGEST_NORM))[:1].tolist():
        raise InputError(f"The features of state {s}, action {a} have norm {norms[s, a]:g}; it must be at most 1.")
    return np.array(table, float, order="C")


BUILT_IN = (RFLSVI(),)
