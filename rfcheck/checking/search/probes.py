"""Probes: a model with a budget and an ε. And the fixed sweep of them over the extremes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.checking.search.shapes import PAYS, SHAPES, Tables, model_of
from rfcheck.mdp.model import MDP
from rfcheck.mdp.options import format_options
from rfcheck.mdp.specs import resolve, with_noise

LONGEST = 10**15
BUDGETS = (LONGEST, 10**4, 10**7)
EPSILONS = (1e-6, 1.0, 1e-3, 0.1)
MOST_PATIENCE = 32
_TINY: tuple[tuple[str, dict[str, Any]], ...] = (
    ("leak", {"H": 2, "rare": 0.5}),
    ("forks", {"H": 4, "rare": 0.003}),
    ("forks", {"H": 10, "rare": 0.01, "width": 3}),
    ("forks", {"H": 2, "stage": 0, "A": 2, "gap": 0.8}),
)


@dataclass(frozen=True)
class Probe:
    """A shape with its numbers, or a given model; then changed by each of the seeded `nudges`."""

    shape: str | MDP
    numbers: Mapping[str, Any] = field(default_factory=dict)
    episodes: int = BUDGETS[0]
    epsilon: float = EPSILONS[0]
    shuffle: int = 0
    nudges: tuple[int, ...] = ()
    patience: float = 1  # how many times the usual work a run may take; a batched run never needs more than once

    def model_for(self, algorithm: Algorithm) -> MDP:
        """The model, in the hardest form that the algorithm's guarantees cover. A user's own stays as it is."""
        mdp = self.model(algorithm.stationary_only)
        return with_noise(mdp) if algorithm.learns_rewards and mdp is not self.shape else mdp

    def model(self, stationary: bool) -> MDP:
        if isinstance(self.shape, MDP):
            return self.shape
        if self.shape not in SHAPES:
            return resolve(self.shape).with_fixed_start()
        tables = SHAPES[self.shape](**self.numbers)
        for seed in self.nudges:
            tables = _nudged(tables, np.random.default_rng(seed))
        name = f"search: {self.shape}({format_options(self.numbers)})" + " moved" * bool(self.nudges)
        return model_of(tables, name, stationary=stationary, shuffle=self.shuffle)


def _extremes() -> Iterator[tuple[str, dict[str, Any]]]:
    """One extreme at a time. Code in Python gets through only part of them, so one of each kind comes early."""
    for H, rare in ((3, 0.01), (8, 0.01), (20, 0.01), (8, 1e-4), (20, 1e-6), (4, 1e-9)):
        yield "forks", {"H": H, "rare": rare}
    yield "ladder", {"H": 10, "rare": 1e-5}
    yield "fan", {"S": 50, "A": 1, "H": 2}
    yield "forks", {"H": 5, "width": 48, "rare": 1e-4}
    yield "lock", {"A": 2, "H": 20, "tail": 3}
    yield "forks", {"H": 8, "rare": 1e-4, "A": 12, "gap": 0.5}
    yield "ladder", {"H": 24, "rare": 1e-7}
    for seed, pay in enumerate(PAYS):
        yield "drawn", {"S": 2 + seed % 2, "A": 1 + seed % 3, "H": 3 + seed % 2, "pay": pay, "seed": seed}
    for H in (2, 6, 20):
        yield "forks", {"H": H, "stage": 0}
        yield "forks", {"H": H, "stage": 0, "A": 2, "gap": 0.2}
        yield "drawn", {"S": 3, "H": H, "alpha": 0.0, "pay": "binary", "seed": H}
        yield "drawn", {"S": 2, "A": 1, "H": H, "alpha": 0.0, "pay": "ones"}
        yield "leak", {"H": H, "rare": 0.5 / H}
    for split in (0.02, 0.2, 0.9):
        yield "forks", {"H": 12, "rare": 1e-5, "split": split, "width": 4}
    yield "ladder", {"H": 12, "rare": 1e-4, "A": 3, "gap": 0.5}
    for H, stage in ((4, 2), (8, 6), (20, 10)):
        yield "forks", {"H": H, "stage": stage, "rare": 1e-4, "width": 3}
    for gap in (1e-2, 1e-4):
        yield "forks", {"H": 4, "stage": 0, "A": 2, "gap": gap}
        yield "forks", {"H": 6, "A": 2, "gap": 0.5, "rare": gap}
    for A, H in ((2, 6), (4, 12), (6, 20)):
        yield "lock", {"A": A, "H": H, "tail": 1 + H // 10}
    yield "lock", {"A": 2, "H": 12, "tail": 6, "rare": 0.1}
    yield "forks", {"H": 6, "low": 0.9, "A": 2, "gap": 0.5}
    for rare in (1e-3, 1e-6):
        yield "leak", {"H": 20, "rare": rare}
        yield "leak", {"H": 8, "rare": rare, "low": 1.0, "A": 2, "gap": 0.5}
    for S, A, H in ((3, 2, 2), (8, 2, 3), (4, 2, 20), (50, 2, 2), (50, 1, 8)):
        yield "fan", {"S": S, "A": A, "H": H}
    yield "fan", {"S": 50, "H": 4, "rare": 1e-4}
    yield "forks", {"H": 3, "stage": 0, "A": 32, "gap": 0.1}
    yield "forks", {"H": 12, "width": 12, "rare": 1e-3}
    yield "ladder", {"H": 40, "width": 2, "rare": 1e-7}
    for S, A, H, alpha in ((4, 2, 4, 0.05), (3, 8, 2, 1.0), (5, 2, 5, 1.0), (3, 2, 20, 0.3), (50, 2, 3, 0.0)):
        yield "drawn", {"S": S, "A": A, "H": H, "alpha": alpha, "pay": "states"}
    for spec in ("riverswim:S=4,H=8", "domingues", "jin-gadget"):
        yield spec, {}
    yield "forks", {"H": 20, "width": 48, "rare": 1e-5}
    yield "drawn", {"S": 50, "A": 1, "H": 3, "pay": "states"}
    yield "fan", {"S": 250, "A": 1, "H": 2}  # a width with log S in the place of S lasts until rows are this wide


def sweep(is_batched: bool) -> list[Probe]:
    """Every extreme with the longest budget and the smallest ε, and again with shorter ones and other labels.

    Played one by one, episodes are too dear for that. Each extreme gets short runs, and a few tiny models long ones.
    """
    extremes = list(_extremes())
    first = [Probe(shape, numbers) for shape, numbers in extremes]
    if not is_batched:
        patient = [Probe(shape, numbers, patience=MOST_PATIENCE // 2) for shape, numbers in _TINY]
        return first[:16] + patient + [replace(probe, shuffle=i % 2 * i) for i, probe in enumerate(first[16:])]
    again = [
        Probe(shape, numbers, BUDGETS[1 + i % 2], EPSILONS[1 + i % 3], shuffle=1 + i)
        for i, (shape, numbers) in enumerate(extremes)
    ]
    return [probe for pair in zip(first, again, strict=True) for probe in pair]


def over_settings(models: list[MDP]) -> list[Probe]:
    """The user's own models, each with every budget and ε."""
    pairs = zip((*BUDGETS[::-1], 10**10), EPSILONS[::-1], strict=True)
    return [Probe(mdp, {}, episodes, epsilon) for episodes, epsilon in pairs for mdp in models]


def _nudged(tables: Tables, random: np.random.Generator) -> Tables:
    """One state's probabilities tilted, or its rewards pushed to an end, at one stage or at all."""
    P, R = (table.copy() for table in tables)
    H, S, A, _ = P.shape
    state = random.integers(S)
    stages = slice(None) if random.random() < 0.5 else slice(h := random.integers(H), h + 1)
    if random.random() < 0.5:
        P[stages, state] *= np.exp(random.normal(0, random.choice([0.5, 3.0]), (A, S)))
    else:
        R[stages, state] = random.integers(2, size=A if random.random() < 0.5 else 1)
    return P / P.sum(axis=3, keepdims=True), R
