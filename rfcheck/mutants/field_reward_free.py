"""RF-UCRL with a part replaced."""

import math

from rfcheck.algorithms import rf_ucrl
from rfcheck.algorithms.rf_ucrl import RFUCRL
from rfcheck.mutants.mutant import Mutant

MUTANTS = (
    Mutant(
        RFUCRL(scale=0.5, name="rf-ucrl-halved"),
        "rules",
        "For V′ in [0, b], (p̂ − p)·V′ ≤ (b/2)·‖p̂ − p‖₁, so Lemma 3 needs only half its bonus.",
        keeps=("value-error", "pac"),
        rescaled=True,
    ),
    Mutant(
        RFUCRL(bonus=lambda c: max(c.H - 2 - c.h, 0) * math.sqrt(2 * c.beta / c.n), name="rf-ucrl-one-stage-short"),
        "rules",
        "It counts stages from 1, so the last transition that matters gets no bonus, and one sample of it is trusted.",
        breaks=("value-error", "pac"),
    ),
    Mutant(
        RFUCRL(beta=lambda c: math.log(1 / c.delta), name="rf-ucrl-one-test-vector"),
        "rules",
        "log(1/δ) covers one fixed V′. Over all rewards the error is TV(p̂, p), about √(S/2πn) for a flat row.",
        breaks=("value-error",),
    ),
    Mutant(
        RFUCRL(threshold="fiechter"),
        "rules",
        "Its threshold grows as log S, and TV(p̂, p) on a flat row as √(S/2πn), which is larger from about S = 100.",
        breaks=("value-error",),
    ),
    Mutant(
        RFUCRL(
            beta=lambda c: rf_ucrl.fiechter_beta(c) + (c.S - 1) * (1 + c.n / max(c.S - 1, 1)) ** 0.9,
            name="rf-ucrl-power-for-log",
            guarantees=["stopping-time"],
        ),
        "rules",
        "With a power of n for its logarithm, the bonus falls as n^−0.05, and τ grows as ε⁻²⁰.",
        breaks=("stopping-time",),
    ),
)
