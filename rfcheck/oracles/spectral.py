"""An upper bound in the Euclidean norm, for large dense models, where errors from many states cancel."""

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.oracles.pair import MOST_DENSE_ENTRIES, Pair, dense_rows

# With fewer states the couplings are tighter.
_LEAST_STATES = 8


def spectral_bound(pair: Pair, work: int) -> float:
    """Σ_h ‖d_h‖·‖p̂_h − p_h‖·‖V̂_{h+1} − its mean‖, each factor at its largest. Infinite where not worth the work.

    It bounds the value error over the unit box, and √2 times it bounds the planning gap.
    """
    H, S, A = pair.choices.shape
    entries = H * S * A * S
    if S < _LEAST_STATES or entries > MOST_DENSE_ENTRIES or entries * S + 100_000 * H > work:
        return np.inf
    live, rows = pair.counts > 0, dense_rows(pair)
    stages = [rows[:, h, live[h]].reshape(2, -1, S)[..., live[h + 1]] for h in range(H - 1)]
    masses = [float(np.linalg.norm(pair.start))]
    for p, _ in stages:
        masses.append(_next_mass(p, masses[-1]))
    bound, spread = 0.0, np.sqrt(live[H - 1].sum()) / 2
    for h, (p, p_hat) in reversed(list(enumerate(stages))):
        bound += masses[h] * _norm(p_hat - p) * spread
        spread = np.sqrt(live[h].sum()) / 2 + _norm(p_hat - p_hat.mean(0)) * spread
    return float(bound)


def _next_mass(p: Floats, mass: float) -> float:
    """An upper bound on ‖d·p‖ for any law d over the rows with ‖d‖ ≤ mass."""
    centre, even = p.mean(0), 1 / p.shape[1]
    uneven = np.linalg.norm(centre - even) + _norm(p - centre) * mass
    return float(min(np.sqrt(even + uneven**2), np.linalg.norm(p, axis=1).max()))


def _norm(matrix: Floats) -> float:
    return float(np.linalg.norm(matrix, 2))
