"""Candidates: a model with a budget, an ε and a δ. The extremes to start from, random ones, and neighbours."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.setting import fit_to_setting
from rfcheck.checking.request import Request
from rfcheck.checking.search.edits import Draft
from rfcheck.checking.search.families import FAMILIES, PAYS
from rfcheck.claims.case import Case
from rfcheck.claims.run_claim import RunClaim
from rfcheck.mdp.model import MDP
from rfcheck.mdp.spec_options import format_options
from rfcheck.mdp.specs import resolve

LONGEST = 10**15
SMALLEST_DELTA = 1e-9
FINEST_EPSILON = 1e-6
_SETTINGS = ((LONGEST, FINEST_EPSILON), (10**4, 1.0), (10**7, 1e-3), (10**10, 0.1))  # budgets and accuracies
_MOST_PATIENCE = 64
_LEAST = {"S": 2, "A": 1, "H": 2, "width": 1, "stage": 0, "depth": 1, "tail": 1}
_LARGEST_DRAWN = 128  # of each size; the climb and the computed margin go further
_MOST_DRAWN_ENTRIES = 20_000
PATIENCE_WHEN_DRAWN = 0.1  # so that a few large models cannot take all the work

Numbers = dict[str, Any]


@dataclass(frozen=True)
class Candidate:
    """A family with its numbers, a SPEC, or the user's own model. Each of `nudges` seeds a small change."""

    family: str | MDP
    numbers: Mapping[str, Any] = field(default_factory=dict)
    episodes: int = LONGEST
    epsilon: float = FINEST_EPSILON
    delta: float = 1.0  # it counts only where it is below the check's own, and the user has not fixed that
    shuffle: int = 0
    nudges: tuple[int, ...] = ()
    eta: float | None = None  # of the batched engine, where its coarsest would hide the failure
    patience: float = 1  # how many times the usual work a run may take; a batched run never needs more than once

    @property
    def label(self) -> str:
        return f"{self.family}({format_options(self.numbers)})" + (" moved" if self.nudges else "")

    @property
    def sizes(self) -> tuple[int, int, int]:
        """About (S, A, H), known without building the model."""
        if self.family not in FAMILIES:
            return 1, 1, 1
        numbers = {**_defaults(self.family), **self.numbers}
        return numbers.get("S", 3 + numbers.get("width", 0)), numbers["A"], numbers["H"]

    def entries(self, dense: bool) -> int:
        """How many numbers one backup reads."""
        S, A, H = self.sizes
        return S * A * H * (S if dense or self.family == "drawn" else 1)

    def model(self, algorithm: Algorithm) -> MDP | None:
        """The model in the hardest form that the algorithm's setting allows. A user's own stays as it is."""
        if isinstance(self.family, MDP):
            return self.family
        if self.family not in FAMILIES:
            return fit_to_setting(algorithm, resolve(self.family).with_fixed_start())
        mdp, name = FAMILIES[self.family](**self.numbers), f"search: {self.label}"
        must_unroll = algorithm.stationary_only and not mdp.stationary
        if must_unroll or self.nudges or self.shuffle:
            draft = Draft.of(mdp).unroll() if must_unroll else Draft.of(mdp)
            for seed in self.nudges:
                draft = draft.nudge(np.random.default_rng(seed))
            mdp = (draft.shuffle(np.random.default_rng(self.shuffle)) if self.shuffle else draft).model(name)
        return fit_to_setting(algorithm, mdp.renamed(name))

    def case(self, request: Request, claim: RunClaim, mdp: MDP | None = None) -> Case | None:
        """Its case, or None if it lies outside the setting or the hypotheses. `mdp` stands in for its own model."""
        if (mdp := mdp or self.model(request.algorithm)) is None:
            return None
        case = request.case(claim, mdp, episodes=self.episodes, epsilon=self.epsilon)
        if request.searches_delta and self.delta < request.delta:
            case = case.but(delta=self.delta).with_own_delta()
        if self.eta and case.settings.eta:
            case = case.but(eta=self.eta)
        is_cut = request.episodes is None and self.episodes < LONGEST
        if request.algorithm.stops and claim.time_uniform and is_cut:
            case = case.but(limit=self.episodes)
        return case if case.hypotheses_met else None


def _extremes(algorithm: Algorithm) -> Iterator[tuple[str, Numbers]]:
    """What no computed margin covers: choices, late stages, odd rewards. The cheapest of each kind come first."""
    yield "forks", {"H": 3}
    yield "forks", {"H": 20, "rare": 1e-6}
    if algorithm.learns_rewards:
        yield "forks", {"H": 2, "width": 6, "rare": 0.1, "noise": True}
        yield "forks", {"H": 2, "stage": 0, "A": 2, "gap": 0.2, "noise": True}
        yield "forks", {"H": 6, "depth": 3, "rare": 1e-4, "split": 0.05, "noise": True}
    if algorithm.total_reward is not None:
        yield "forks", {"H": 12, "depth": 6, "rare": 1e-5, "once": True}
        yield "forks", {"H": 6, "stage": 0, "A": 2, "gap": 0.2, "once": True}
        yield "lock", {"H": 12, "once": True}
    yield "forks", {"H": 10, "depth": 5, "rare": 1e-5}
    yield "fan", {"width": 49, "H": 2}
    yield "lock", {"A": 4, "H": 26, "tail": 3}
    yield "forks", {"H": 8, "rare": 1e-4, "A": 12, "gap": 0.5}
    for seed, pay in enumerate(PAYS):
        yield "drawn", {"S": 2 + seed % 2, "A": 1 + seed % 3, "H": 3 + seed % 2, "pay": pay, "seed": seed}
    for H in (2, 20):
        yield "forks", {"H": H, "stage": 0, "A": 2, "gap": 0.2}
        yield "drawn", {"S": 3, "H": H, "alpha": 0.0, "pay": "binary", "seed": H}
        yield "leak", {"H": H, "rare": 0.5 / H}
    yield "forks", {"H": 4, "stage": 0, "A": 2, "gap": 1e-3}
    yield "forks", {"H": 6, "A": 2, "gap": 0.5, "low": 0.9}
    yield "forks", {"H": 4, "stage": 2, "rare": 1e-4, "width": 3}
    yield "forks", {"H": 3, "stage": 0, "A": 32, "gap": 0.1}
    yield "forks", {"H": 8, "depth": 4, "rare": 1e-4, "A": 3, "gap": 0.5}
    yield "forks", {"H": 40, "depth": 20, "rare": 1e-7}
    yield "lock", {"A": 4, "H": 6}
    yield "lock", {"H": 12, "tail": 6, "rare": 0.1}
    yield "leak", {"H": 8, "rare": 1e-3, "low": 1.0, "A": 2, "gap": 0.5}
    yield "fan", {"width": 7, "A": 2, "safe": True}
    yield "drawn", {"S": 4, "H": 4, "alpha": 0.05, "pay": "states"}
    for spec in ("riverswim:S=4,H=8", "domingues", "jin-gadget"):
        yield spec, {}


def extremes(algorithm: Algorithm, is_batched: bool) -> list[Candidate]:
    """The candidates to start from: large models before any data, and small ones with the longest budget.

    Every third has other labels and a shorter budget too. Where episodes are played one by one, the smallest models
    get long runs.
    """
    sizes = [(12, 1, 1000), (300, 1, 8), (2, 300, 4), (40, 2, 100), (2, 1, 4000)]
    if algorithm.takes_nominal_sizes:
        sizes += [(10_000, 1, 3)]
    unseen = [Candidate("still", {"S": S, "A": A, "H": H}, episodes=2, epsilon=1.0) for S, A, H in sizes]
    small = [Candidate(family, numbers) for family, numbers in _extremes(algorithm)]
    if is_batched:
        again = [Candidate(p.family, p.numbers, *_SETTINGS[1 + i % 3], shuffle=1 + i) for i, p in enumerate(small[::3])]
        return small[:8] + unseen + small[8:] + again
    tiny = [Candidate("forks", {"H": 4, "rare": 0.003}), Candidate("forks", {"H": 10, "width": 3})]
    tiny += [Candidate("forks", {"H": 2, "stage": 0, "A": 2, "gap": 0.8})]
    later = [replace(candidate, shuffle=i % 2 * i) for i, candidate in enumerate(small[16:])]
    return small[:16] + [replace(candidate, patience=_MOST_PATIENCE / 4) for candidate in tiny] + unseen + later


def tiny_candidate(algorithm: Algorithm, claim: RunClaim) -> Candidate:
    """Two states and one coin, which gets the most visits for a given work. Learnt rewards are coins too.

    The coin is uneven, in the way that makes a drift towards an even one break the claim.
    """
    chance = 0.3 if claim.needs & {"lower", "q_lower"} else 0.7
    return Candidate("leak", {"H": 2, "rare": chance, **({"low": 0.1} if algorithm.learns_rewards else {})})


def over_settings(models: list[MDP]) -> list[Candidate]:
    """The user's own models, each with every budget and ε."""
    return [Candidate(mdp, {}, episodes, epsilon) for episodes, epsilon in sorted(_SETTINGS) for mdp in models]


def draw_candidate(random: np.random.Generator, dense: bool) -> Candidate:
    """A candidate with all its numbers drawn at once. It finds what lies between the extremes, or needs several."""
    while True:
        family = str(random.choice(["forks", "forks", "forks", "fan", "lock", "leak", "drawn"]))
        numbers = {name: _draw_number(name, default, random) for name, default in _defaults(family).items()}
        episodes = LONGEST if random.random() < 0.5 else 10 ** int(random.integers(2, 15))
        epsilon, shuffle = _SETTINGS[random.integers(len(_SETTINGS))][1], int(random.integers(3))
        delta = 1.0 if random.random() < 0.7 else 10.0 ** -int(random.integers(2, 10))
        candidate = Candidate(family, numbers, episodes, epsilon, delta, shuffle, patience=PATIENCE_WHEN_DRAWN)
        if candidate.entries(dense) <= _MOST_DRAWN_ENTRIES / (1 if dense else 8):
            return candidate


def _draw_number(name: str, default: Any, random: np.random.Generator) -> Any:
    if name in ("A", "stage", "depth") and random.random() < 0.6:  # these keep most candidates sharp
        return int(random.integers(1, 3)) if name == "A" else 1
    if name in _LEAST:
        return int(np.exp(random.uniform(np.log(_LEAST[name] + 1), np.log(_LARGEST_DRAWN + 2)))) - 1
    if name == "rare" and default < 1:
        return 10.0 ** -int(random.integers(1, 10))
    if name == "gap" and random.random() < 0.5:  # a better action draws the runs to itself, which makes them cheap
        return 0.5
    return _move_number(name, default, random) if name in ("pay", "seed") or random.random() < 0.25 else default


def neighbour(candidate: Candidate, random: np.random.Generator) -> Candidate:
    """The candidate with one to three of its numbers moved, or its model nudged."""
    candidate = replace(candidate, patience=max(candidate.patience, 1))
    for _ in range(random.integers(1, 4)):
        candidate = _move(candidate, random)
    return candidate


def _move(candidate: Candidate, random: np.random.Generator) -> Candidate:
    kind = random.random()
    if kind < 0.05:
        return replace(candidate, delta=float(np.clip(candidate.delta * random.choice([1e-3, 1e3]), SMALLEST_DELTA, 1)))
    if kind < 0.2 or candidate.family not in FAMILIES:
        factor = 10.0 ** random.choice([-4, -2, -1, 1, 2, 4])
        epsilon = float(f"{np.clip(candidate.epsilon / np.sqrt(factor), 1e-7, 1.0):.1g}")
        episodes = int(np.clip(candidate.episodes * factor, 10, LONGEST))
        patience = int(np.clip(candidate.patience * (4 if factor > 1 else 0.25), 1, _MOST_PATIENCE))
        return replace(candidate, episodes=episodes, epsilon=epsilon, patience=patience)
    if kind < 0.35:
        return replace(candidate, nudges=(*candidate.nudges, int(random.integers(2**32))))
    defaults = _defaults(candidate.family)
    name = str(random.choice(list(defaults)))
    value = _move_number(name, candidate.numbers.get(name, defaults[name]), random)
    return replace(candidate, numbers={**candidate.numbers, name: value})


def _move_number(name: str, value: Any, random: np.random.Generator) -> Any:
    if isinstance(value, bool):
        return not value
    if name == "pay":
        return str(random.choice(PAYS))
    if name == "seed":
        return int(random.integers(10**6))
    if name in _LEAST:
        return max(int(random.choice([value // 2, value - 1, value + 1, 2 * value])), _LEAST[name])
    if name == "low":
        return float(random.choice([0.0, 0.5, 0.9, 1.0]))
    if name == "split":  # moved in its odds
        odds = value / (1 - value) * random.choice([0.1, 0.4, 2.5, 10])
        return float(np.clip(float(f"{odds / (1 + odds):.2g}"), 1e-9, 0.99))
    moved = (value or 0.03) * random.choice([0.01, 0.1, 0.3, 3, 10])
    return float(f"{np.clip(moved, 1e-12, 10 if name == 'alpha' else 1):.1g}")


@cache
def _defaults(family: str) -> Numbers:
    return {name: item.default for name, item in inspect.signature(FAMILIES[family]).parameters.items()}
