"""Where the reward-free error bounds lose their slack: at the stop, for the worst policy and reward."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rfcheck.algorithms.catalogue import built_ins
from rfcheck.algorithms.state import estimate
from rfcheck.arrays import Floats, Ints
from rfcheck.engine.settings import checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import unknown, whole_number
from rfcheck.lemmas import published
from rfcheck.lemmas.arithmetic import kl, l1, mean, variance
from rfcheck.lemmas.tables import along, following, occupancy, policy_values
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve
from rfcheck.mdp.successors import to_dense
from rfcheck.oracles.value_error import worst_value_error
from rfcheck.studies.audit.waterfall import Waterfall, averaged

_ETA = 0.1
_ORACLE_EFFORT = 0.01


class Stop(NamedTuple):
    """A run at its stop, with the policy and reward on which its estimate errs most."""

    P: Floats
    P_hat: Floats
    counts: Floats
    policy: Ints
    r: Floats
    start: int
    delta: float

    @property
    def error(self) -> float:
        return published.errors(self.P, self.P_hat, self.r, self.policy)[1][0, self.start]

    def by_stage(self, terms: Any) -> Floats:
        """Ê^π[terms] at each stage. A pair that the policy does not reach adds nothing, whatever its term."""
        d_hat = occupancy(self.P_hat, self.policy, self.start)
        return mean(d_hat, np.where(d_hat > 0, along(terms, self.policy), 0.0))


def express_chain(stop: Stop) -> dict[str, float]:
    P, P_hat, counts, policy, r, start, delta = stop
    tables, H = published.Express(P_hat, counts, delta), len(P)
    V, V_hat = (following(policy_values(kernel, r, policy)) for kernel in (P, P_hat))

    def transported(alpha: Floats) -> float:
        with np.errstate(invalid="ignore"):  # 0·∞ at an unvisited pair
            terms = np.sqrt(2 * variance(P, V) * alpha) + 2 / 3 * H * alpha
        return stop.by_stage(np.where(np.isfinite(alpha), terms, H)).sum()

    own_W, root_of_B = tables.W(policy)[1][0, start], math.sqrt(stop.by_stage(tables.B).sum())
    return {
        "worst error": stop.error,
        "triangle inequality": stop.by_stage(abs(mean(P_hat - P, V))).sum(),
        "Bernstein transport": transported(kl(P_hat, P)),
        "KL ≤ β(n)/n": transported(tables.radius),
        "one-step bound": tables.Z(r, policy)[1][0, start],
        "split into Y and W": tables.Y(r, policy)[1][0, start] + own_W,
        "growth ≤ e, Cauchy–Schwarz": (
            3 * math.e * math.sqrt(stop.by_stage(variance(P_hat, V_hat)).sum()) / H * root_of_B + own_W
        ),
        "total variance ≤ H²": 3 * math.e * root_of_B + own_W,
        "Σ B ≤ W^π": published.express_bound(own_W),
        "W^π ≤ W": published.express_bound(tables.W()[1][0, start]),
    }


def pinsker_chain(stop: Stop) -> dict[str, float]:
    P, P_hat, counts, policy, _, start, delta = stop
    d, d_hat = (occupancy(kernel, policy, start) for kernel in (P, P_hat))

    def bound(divergences: Floats) -> float:
        return published.pinsker_bound(stop.by_stage(divergences)[:-1].sum(), len(P))

    return {
        "worst error": stop.error,
        "sum of total variations": l1(d_hat, d).sum() / 2,
        "Pinsker": np.sqrt(kl(d_hat, d) / 2).sum(),
        "stage KL ≤ path KL": bound(kl(P_hat, P)),
        "KL ≤ β(n)/n": bound(published.pinsker_radius(counts, delta)),
        "maximum over policies": published.pinsker_bound(published.pinsker_U(P_hat, counts, delta, start), len(P)),
    }


CHAINS: dict[str, Callable[[Stop], dict[str, float]]] = {"rf-express": express_chain, "rf-pinsker": pinsker_chain}


def stop_of(simulation: Simulation, mdp: MDP) -> Stop:
    """Plays the run to its end."""
    simulation.advance()
    data = simulation.data
    worst = worst_value_error(mdp, estimate(data), effort=_ORACLE_EFFORT)
    P_hat = to_dense(estimate(data))
    return Stop(mdp.transitions, P_hat, data.visits, worst.policy, worst.reward, data.start, data.delta)


def error_waterfall(
    algorithm: str, mdp: MDP | str, *, epsilon: float = 0.1, delta: float = 0.1, runs: int = 8, seed: int = 0
) -> Waterfall:
    """The waterfall of "rf-express" or "rf-pinsker" on a model."""
    if algorithm not in CHAINS:
        raise unknown("algorithm with an error waterfall", algorithm, CHAINS)
    model, built_in = resolve(mdp).with_fixed_start(), built_ins()[algorithm]
    settings = checked_settings(built_in, model, epsilon=epsilon, delta=delta, seed=seed, engine="batched", eta=_ETA)
    simulations = [Simulation(built_in, model, settings, index) for index in range(whole_number("runs", runs))]
    chains = [CHAINS[algorithm](stop_of(simulation, model)) for simulation in simulations]
    return averaged(algorithm, model, settings, chains, [simulation.data.episodes for simulation in simulations])
