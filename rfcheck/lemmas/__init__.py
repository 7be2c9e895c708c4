"""Lemmas: inequalities over distributions, models or a run's state. This is all that a user's own lemma needs."""

from rfcheck.claims.run_state import RunState
from rfcheck.lemmas.arithmetic import kl, l1, log, mean, sqrt, variance
from rfcheck.lemmas.confidence import KLBall, L1Ball
from rfcheck.lemmas.decorator import lemma
from rfcheck.lemmas.dense_passes import occupancy, optimal_values, policy_values
from rfcheck.lemmas.inputs import Choice, Count, Distribution, Empirical, Real, Symbol
from rfcheck.lemmas.symbols import degrees, on_symbols

__all__ = [
    "Choice",
    "Count",
    "Distribution",
    "Empirical",
    "KLBall",
    "L1Ball",
    "Real",
    "RunState",
    "Symbol",
    "degrees",
    "kl",
    "l1",
    "lemma",
    "log",
    "mean",
    "occupancy",
    "on_symbols",
    "optimal_values",
    "policy_values",
    "sqrt",
    "variance",
]
