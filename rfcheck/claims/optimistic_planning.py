"""Claims about an algorithm that explores for K episodes, and then plans for any reward with a bonus u of its own."""

import numpy as np

from rfcheck.algorithms.state import dense_counts
from rfcheck.arrays import Floats
from rfcheck.claims.accuracy import final_loss
from rfcheck.claims.claim import Case, Claim, Measurement, Monitor
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import InputError
from rfcheck.mdp.model import MDP
from rfcheck.oracles.reward_classes import FiniteRewards
from rfcheck.planning.api import evaluate, plan
from rfcheck.tolerances import ROW_SUM

_SOURCE = "Wang, Du, Yang and Salakhutdinov (2020), reconstructed"
# A bonus misleads the planner only where actions nearly tie, so the rewards vary on ever smaller scales.
_SPREADS = 2.0 ** -np.arange(20)


def _linear_part(tables: Floats, features: Floats) -> Floats:
    """The projection of each (S, A) table, along the first two axes, onto the span of the features."""
    basis = features.reshape(-1, features.shape[2])
    return (basis @ np.linalg.lstsq(basis, tables.reshape(len(basis), -1))[0]).reshape(tables.shape)


def _features(mdp: MDP, simulation: Simulation) -> Floats | None:
    """The algorithm's features, if it has any but one-hot ones. The model has to be linear in them."""
    features = getattr(getattr(simulation.state, "agent", None), "features", None)
    if features is not None:
        rows = np.moveaxis(mdp.transitions, 0, -1)
        if (miss := np.abs(rows - _linear_part(rows, features)).max()) > ROW_SUM:
            raise InputError(
                f"{mdp.name} is not linear in the features: the best fit misses a probability by {miss:.2g}."
            )
    return features


def _rewards(case: Case, features: Floats | None) -> list[Floats]:
    mdp, given = case.mdp, case.guarantee.rewards
    if isinstance(given, FiniteRewards):
        return given.tables(mdp)
    if given is not None:
        raise InputError(f"planner-gap takes a finite set of rewards or its own, not {given.description}.")
    signs = np.random.default_rng(0).uniform(-1, 1, (mdp.S, mdp.A, len(_SPREADS), mdp.H))
    signs = signs if features is None else _linear_part(signs, features)
    signs = np.moveaxis(signs / np.abs(signs).max(), (0, 1), (2, 3))
    return [(1 + spread * table) / 2 for spread, table in zip(_SPREADS, signs, strict=True)]


class _PlannerGap(Monitor):
    def conclude(self, simulation: Simulation) -> Measurement:
        case, mdp, own = self.case, self.case.mdp, getattr(simulation.state, "agent", None)
        if not hasattr(own, "plan"):
            raise InputError(f"planner-gap needs a method plan(counts, c, reward), which {case.algorithm.name} lacks.")
        gap, counts, c = 0.0, dense_counts(simulation.data), simulation.state.driver.c
        for reward in _rewards(case, _features(mdp, simulation)):
            policy = own.plan(counts, c, reward)
            gap = max(gap, plan(mdp, reward).value - evaluate(mdp, policy, reward).value)
        return final_loss(case, simulation, gap, gap, ceiling=mdp.H)


def width_value(mdp: MDP, widths: Floats) -> float:
    """V* at the start, for the reward min(u, H)."""
    return mdp.H * plan(mdp, np.clip(widths / mdp.H, 0.0, 1.0)).value


class _WidthValue(Monitor):
    def conclude(self, simulation: Simulation) -> Measurement:
        mdp = self.case.mdp
        _features(mdp, simulation)
        value = width_value(mdp, simulation.out.width)
        return final_loss(self.case, simulation, value, value, ceiling=mdp.H)


CLAIMS = (
    Claim(
        id="planner-gap",
        statement=(
            "With probability at least 1 − δ, after K episodes, the algorithm's own planner loses at most the bound, "
            f"on each of {len(_SPREADS)} rewards that vary on scales from 1 down to {_SPREADS[-1]:.0e}."
        ),
        source=_SOURCE,
        hypotheses="The model is linear in the algorithm's features.",
        sides=("V* − V^π", "its bound"),
        monitor=_PlannerGap,
        needs_bound=True,
    ),
    Claim(
        id="width-value",
        statement=(
            "With probability at least 1 − δ, after K episodes, no policy collects more than the bound of the bonus u. "
            "Where u bounds the regression's error, the planner loses at most twice that, for every reward."
        ),
        source=_SOURCE,
        hypotheses="The model is linear in the algorithm's features.",
        sides=("V* for the reward u", "its bound"),
        needs=frozenset({"width"}),
        monitor=_WidthValue,
        needs_bound=True,
    ),
)
