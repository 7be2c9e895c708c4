"""The built-in waterfalls: each bound as a chain from the true value, one step of its proof at a time."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rfcheck.algorithms import rf_joint, ucbvi
from rfcheck.arrays import Floats, Ints
from rfcheck.claims.proofs import recursions as published
from rfcheck.claims.proofs.ucbvi_regret import lecture_log, regret_as_proved
from rfcheck.claims.run_claim import RunClaim
from rfcheck.lemmas import RunState, kl, l1, mean, occupancy, policy_values, variance
from rfcheck.lemmas.decorator import lemma
from rfcheck.lemmas.dense_passes import along, following
from rfcheck.oracles.value_error import worst_value_error

_ORACLE_EFFORT = 0.01


class WorstCase(NamedTuple):
    """The policy and reward on which a run's estimate errs most."""

    error: float
    policy: Ints
    r: Floats
    d_hat: Floats

    def by_stage(self, terms: Any) -> Floats:
        """Ê^π[terms] at each stage. A pair that the policy does not reach adds nothing, whatever its term."""
        return mean(self.d_hat, np.where(self.d_hat > 0, along(terms, self.policy), 0.0))


def _worst_case(run: RunState) -> WorstCase:
    worst = worst_value_error(run.mdp, run.P_hat, effort=_ORACLE_EFFORT)
    return WorstCase(worst.lower, worst.policy, worst.reward, occupancy(run.P_hat, worst.policy, run.start))


@lemma(algorithm="rf-express", episodes="last")
def express_chain(run: RunState) -> dict[str, float]:
    """RF-Express's error bound at the stop, for the worst policy and reward."""
    worst, P, P_hat, H = _worst_case(run), run.P, run.P_hat, run.H
    tables, policy, r = published.Express(P_hat, run.counts, run.delta), worst.policy, worst.r
    V, V_hat = (following(policy_values(kernel, r, policy)) for kernel in (P, P_hat))

    def transported(alpha: Floats) -> float:
        terms = np.sqrt(2 * variance(P, V) * alpha) + 2 / 3 * H * alpha
        return worst.by_stage(np.where(np.isfinite(alpha), terms, H)).sum()

    own_W, root_of_B = tables.W(policy)[1][0, run.start], math.sqrt(worst.by_stage(tables.B).sum())
    deviation = math.sqrt(worst.by_stage(variance(P_hat, V_hat)).sum())
    return {
        "worst error": worst.error,
        "triangle inequality": worst.by_stage(abs(mean(P_hat - P, V))).sum(),
        "Bernstein transport": transported(kl(P_hat, P)),
        "KL ≤ β(n)/n": transported(tables.radius),
        "one-step bound": tables.Z(r, policy)[1][0, run.start],
        "split into Y and W": tables.Y(r, policy)[1][0, run.start] + own_W,
        "growth ≤ e, Cauchy–Schwarz": 3 * math.e * deviation / H * root_of_B + own_W,
        "total variance ≤ H²": 3 * math.e * root_of_B + own_W,
        "Σ B ≤ W^π": published.express_bound(own_W),
        "W^π ≤ W": published.express_bound(tables.W()[1][0, run.start]),
    }


@lemma(algorithm="rf-pinsker", episodes="last")
def pinsker_chain(run: RunState) -> dict[str, float]:
    """RF-Pinsker's error bound at the stop, for the worst policy and reward."""
    worst = _worst_case(run)
    d, U = occupancy(run.P, worst.policy, run.start), published.pinsker_U(run.P_hat, run.counts, run.delta, run.start)

    def bound(divergences: Floats) -> float:
        return published.pinsker_bound(worst.by_stage(divergences)[:-1].sum(), run.H)

    return {
        "worst error": worst.error,
        "sum of total variations": l1(worst.d_hat, d).sum() / 2,
        "Pinsker": np.sqrt(kl(worst.d_hat, d) / 2).sum(),
        "stage KL ≤ path KL": bound(kl(run.P_hat, run.P)),
        "KL ≤ β(n)/n": bound(published.pinsker_radius(run.counts, run.delta)),
        "maximum over policies": published.pinsker_bound(U, run.H),
    }


@lemma(algorithm="rf-joint", episodes="last")
def joint_chain(run: RunState) -> dict[str, float]:
    """RF-Joint's error bound at the stop, for the worst policy and reward. Each step takes its own best scale τ."""
    worst, n = _worst_case(run), run.counts[:-1]
    V = following(policy_values(run.P, worst.r, worst.policy))
    shifts = mean(run.P_hat - run.P, V)
    true_v = ((variance(run.P_hat, V) + shifts**2 + 2 * variance(run.P, V)) / 3)[:-1]
    v = rf_joint.variances(run.P_hat[:-1], rf_joint.kl_radii(n, run.delta))
    policy, d_hat = worst.policy[:-1], worst.d_hat[:-1]
    visits = np.maximum(along(n, policy), 1)

    def squares(information: Floats) -> float:
        return (d_hat**2 * information / visits**2).sum()

    def mixed(variances: Floats) -> float:
        information = along(n * variances, policy)
        scales = (rf_joint.scale_and_level(k, run) for k in range(-rf_joint.OCTAVES, rf_joint.OCTAVES + 1))
        return min(
            math.sqrt((2 * level + np.log1p(tau**2 * information).sum()) * squares(information + 1 / tau**2))
            for tau, level in scales
        )

    true_information, sums = along(n * true_v, policy), along(n * shifts[:-1], policy)
    normalised = (sums**2 / np.maximum(true_information, 1e-300)).sum()
    return {
        "worst error": worst.error,
        "Cauchy–Schwarz": math.sqrt(normalised * squares(true_information)),
        "union and mixture": mixed(true_v),
        "bound on the variance": mixed(v),
        "maximum over policies": run.error_bound,
    }


@lemma(algorithm="ucbvi", episodes="last")
def regret_chain(run: Any) -> dict[str, float] | None:
    """UCB-VI's regret. An unvisited pair has the zero row. The stated constant is below the one that is proved."""
    H, S, root_of_L = run.H, run.S, math.sqrt(lecture_log(run))
    bonuses = shifts = distances = 0.0
    for h in range(H):
        for s in range(S):
            a = run.policy[h, s]
            d, n = run.occupancy[h, s, a], run.counts[h, s, a]
            bonuses += d * H * root_of_L / math.sqrt(max(n, 1.0))
            for t in range(S if d > 0 else 0):
                gap = run.P_hat[h, s, a, t] * (n > 0) - run.P[h, s, a, t]
                shifts += d * gap * run.upper[h + 1, t]
                distances += d * abs(gap)
    run.sums[0] += run.batch * (run.upper[0, run.start] - run.optimal[0, run.start])
    run.sums[1] += run.batch * bonuses
    run.sums[2] += run.batch * shifts
    run.sums[3] += run.batch * distances
    if run.batch > 0:
        return None
    per_visit = 2 * H * math.sqrt(S) * root_of_L
    return {
        "regret": run.regret,
        "optimism": run.regret + run.sums[0],
        "simulation lemma": run.sums[1] + run.sums[2],
        "Hölder": run.sums[1] + H * run.sums[3],
        "Lemma 2": (1 + math.sqrt(S)) * run.sums[1],
        "1 + √S ≤ 2√S": 2 * math.sqrt(S) * run.sums[1],
        "Σ 1/√n ≤ 2√N": per_visit * 2 * np.sqrt(run.counts).sum(),
        "Cauchy–Schwarz": per_visit * 2 * H * math.sqrt(S * run.A * run.K),
        "bad event, 2δKH": regret_as_proved(run),
        "constant as stated": ucbvi.regret_bound(run),
    }


# By algorithm: the claim whose bound the chain rebuilds, and the chain.
CHAINS: dict[str, tuple[str, RunClaim]] = {
    "ucbvi": ("regret", replace(regret_chain, delta=ucbvi.regret_delta, exact_only=True)),
    "rf-express": ("value-error", express_chain),
    "rf-pinsker": ("value-error", pinsker_chain),
    "rf-joint": ("value-error", joint_chain),
}
