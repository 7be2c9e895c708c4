"""Lemmas: inequalities over distributions, models or a run's state. This is all that a user's own lemma needs."""

from rfcheck.lemmas.arithmetic import kl, l1, log, mean, sqrt, variance
from rfcheck.lemmas.confidence import KLBall, L1Ball
from rfcheck.lemmas.decorator import lemma
from rfcheck.lemmas.inputs import Choice, Count, Distribution, Real
from rfcheck.lemmas.tables import occupancy, optimal_values, policy_values

__all__ = [
    "Choice",
    "Count",
    "Distribution",
    "KLBall",
    "L1Ball",
    "Real",
    "kl",
    "l1",
    "lemma",
    "log",
    "mean",
    "occupancy",
    "optimal_values",
    "policy_values",
    "sqrt",
    "variance",
]
