"""Claims about an algorithm that explores, and then plans for any reward with a bonus u of its own."""

from functools import partial
from typing import Any

import numpy as np

from rfcheck.algorithms.started import Started
from rfcheck.algorithms.state import dense_counts
from rfcheck.arrays import Floats
from rfcheck.claims.case import Case
from rfcheck.claims.costs import final_loss
from rfcheck.claims.model_error import room_for
from rfcheck.claims.monitor import AtTheEnd, Detail, Measurement
from rfcheck.claims.run_claim import RunClaim
from rfcheck.claims.trivial import largest_return, total_of
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import InputError
from rfcheck.mdp.model import MDP
from rfcheck.native.fingerprint import once_per_job
from rfcheck.oracles.paths import totals_elsewhere
from rfcheck.oracles.reward_classes import FiniteRewards
from rfcheck.planning.values import evaluate, plan
from rfcheck.tolerances import ROW_SUM

_SOURCE = "Wang, Du, Yang and Salakhutdinov (2020), reconstructed"
# A bonus misleads the planner only where actions nearly tie, so the rewards vary on ever smaller scales.
_SPREADS = 2.0 ** -np.arange(20)
_PAYING_STAGES = 3


def _linear_part(tables: Floats, features: Floats) -> Floats:
    """The projection of each (S, A) table, along the first two axes, onto the span of the features."""
    basis = features.reshape(-1, features.shape[2])
    return (basis @ np.linalg.lstsq(basis, tables.reshape(len(basis), -1))[0]).reshape(tables.shape)


def _member(simulation: Simulation, name: str) -> Any:
    """An attribute that the user's planner or class may have."""
    return getattr(simulation.learner.agent, name, None) if isinstance(simulation.learner, Started) else None


def _features(mdp: MDP, simulation: Simulation) -> Floats | None:
    """The algorithm's features, if it has any but one-hot ones. The model has to be linear in them."""
    features = _member(simulation, "features")
    if features is not None:
        rows = np.moveaxis(mdp.transitions, 0, -1)
        if (miss := np.abs(rows - _linear_part(rows, features)).max()) > ROW_SUM:
            raise InputError(
                f"{mdp.name} is not linear in the features: the best fit misses a probability by {miss:.2g}."
            )
    return features


def _rewards(case: Case, features: Floats | None) -> list[Floats]:
    mdp, given, total = case.mdp, case.claim.rewards, total_of(case)
    if isinstance(given, FiniteRewards):
        return given.tables(mdp)
    if total is not None and features is None:
        return _concentrated_rewards(mdp, total)
    signs = np.random.default_rng(0).uniform(-1, 1, (mdp.S, mdp.A, len(_SPREADS), mdp.H))
    signs = signs if features is None else _linear_part(signs, features)
    signs = np.moveaxis(signs / np.abs(signs).max(), (0, 1), (2, 3))
    rewards = [(1 + spread * table) / 2 for spread, table in zip(_SPREADS, signs, strict=True)]
    return rewards if total is None else [reward * room_for(mdp, reward, total) for reward in rewards]


@once_per_job
def _concentrated_rewards(mdp: MDP, total: float) -> list[Floats]:
    """A total spread over all stages leaves little to lose. Here a few cells each take nearly all that is left."""
    random, rewards = np.random.default_rng(0), np.zeros((len(_SPREADS), mdp.H, mdp.S, mdp.A))
    for index, reward in enumerate(rewards):
        for h in random.integers(mdp.H, size=_PAYING_STAGES + int(total)):
            left = np.clip(total - totals_elsewhere(mdp, reward)[h], 0.0, min(total, 1.0))
            shares = 1 - _SPREADS[index % 4] * random.random(left.shape)
            reward[h] = np.where(random.random(left.shape) < 0.5, shares * left, reward[h])
    return list(rewards)


def _planner_gap(case: Case, simulation: Simulation, detail: Detail) -> Measurement:
    mdp, planner = case.mdp, _member(simulation, "plan")
    if planner is None or not isinstance(simulation.learner, Started):
        raise InputError(f"planner-gap needs a method plan(counts, c, reward), which {case.algorithm.name} lacks.")
    rewards = _rewards(case, _features(mdp, simulation))
    gap, counts, c = 0.0, dense_counts(simulation.data), simulation.learner.driver.c
    for reward in rewards if simulation.stopped or not case.algorithm.stops else ():
        gap = max(gap, plan(mdp, reward).value - evaluate(mdp, planner(counts, c, reward), reward).value)
    return final_loss(case, simulation, gap, gap, trivial=largest_return(case))


def width_value(mdp: MDP, widths: Floats) -> float:
    """V* at the start, for the reward min(u, H)."""
    return mdp.H * plan(mdp, np.clip(widths / mdp.H, 0.0, 1.0)).value


def _width_value(case: Case, simulation: Simulation, detail: Detail) -> Measurement:
    _features(case.mdp, simulation)
    value = width_value(case.mdp, simulation.out.width)
    return final_loss(case, simulation, value, value, trivial=largest_return(case))


CLAIMS = (
    RunClaim(
        id="planner-gap",
        statement=(
            "With probability at least 1 − δ, after exploring, the algorithm's own planner loses at most the bound, "
            f"on each of {len(_SPREADS)} rewards of its setting under which actions nearly tie."
        ),
        source=_SOURCE,
        hypotheses="The model is linear in the algorithm's features.",
        sides=("V* − V^π", "its bound"),
        monitor=partial(AtTheEnd, _planner_gap),
        needs_bound=True,
    ),
    RunClaim(
        id="width-value",
        statement=(
            "With probability at least 1 − δ, after K episodes, no policy collects more than the bound of the bonus u. "
            "Where u bounds the regression's error, the planner loses at most twice that, for every reward."
        ),
        source=_SOURCE,
        hypotheses="The model is linear in the algorithm's features.",
        sides=("V* for the reward u", "its bound"),
        needs=frozenset({"width"}),
        monitor=partial(AtTheEnd, _width_value),
        needs_bound=True,
    ),
)
