"""RF-Pinsker: reward-free exploration that bounds the KL divergence between path laws, then applies Pinsker once.

It is a variant of RF-Express, built from the public parts. docs/rf-pinsker.md has the proof.
"""

import math
from dataclasses import replace

from rfcheck import Context, Guarantee
from rfcheck.algorithms.rf_express import RFExpress

SOURCE = "docs/rf-pinsker.md"


def beta(c: Context) -> float:
    """β(n) = log(SAH/δ) + (S − 1)·log(e(1 + n/(S − 1))). The second term is 0 when S = 1."""
    free = c.S - 1
    return math.log(c.S * c.A * c.H / c.delta) + free * (1 + math.log1p(c.n / max(free, 1)))


def bonus(c: Context) -> float:
    """β(n)/n ≥ KL(p̂, p)."""
    return c.beta / c.n


def growth(c: Context) -> float:
    """1: the chain rule adds divergences with no loss."""
    return 1.0


def cap(c: Context) -> float:
    """U = 0 where a transition cannot change a value, visited or not: at the last stage, and with one state."""
    return 0.0 if c.h == c.H - 1 or c.S == 1 else math.inf


def bound(w: float, c: Context) -> float:
    """(H − 1)·√(U/2)."""
    return (c.H - 1) * math.sqrt(w / 2)


RF_PINSKER = replace(
    RFExpress(
        beta,
        bonus,
        growth,
        cap,
        bound,
        name="rf-pinsker",
        guarantees=[Guarantee("value-error", source=SOURCE), Guarantee("pac", source=SOURCE)],
    ),
    description="Reward-free exploration with a KL certificate over whole paths",
)
BUILT_IN = (RF_PINSKER,)
