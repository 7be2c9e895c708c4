"""False variants of the proofs' steps, which the search must refute. No paper states any of them.

They are checked by id, and appear in no listing, finding or report. Stored witnesses name these ids.
"""

import math
from typing import Any

import numpy as np

from rfcheck.claims.proofs.proof import Proof
from rfcheck.claims.proofs.recursions import Express, errors, express_bound, hoeffding_bonus, upper_values
from rfcheck.claims.proofs.rf_express_error import LONG_HORIZONS, ON_KL_EVENT, error_and_w
from rfcheck.claims.proofs.rf_express_stopping import NOT_STOPPED
from rfcheck.claims.proofs.ucbvi_regret import EPISODES, ON_LEMMA_3, simulation_step
from rfcheck.lemmas import log, mean, optimal_values, sqrt, variance
from rfcheck.lemmas.dense_passes import backward, following

_LIST = Proof("mutants", "Mutants of the steps", "A mutant, which no paper states", "")
LEMMA_MUTANTS, mutant = _LIST.steps, _LIST.step


@mutant(relation="==", corrected_by="counts-agree", **EPISODES)
def counts_agree_as_printed(visited: Any, reached: Any, S: int) -> Any:
    """Σ N(s, a, s′) = N(s, a), when the triples count from episode 0 and the pairs from episode 1."""
    return sum(np.sum(visited * (reached == s)) for s in range(S)), visited[1:].sum()


@mutant(corrected_by="optimism-on-event", **ON_LEMMA_3)
def optimism_with_bonus_in_q_star(P: Any, P_hat: Any, r: Any, counts: Any, K: Any, delta: Any) -> Any:
    """V* ≤ V̂, where Q* = r + b + p·V*′ includes the bonus."""
    bonus = hoeffding_bonus(counts, K, delta)
    return optimal_values(P, r + bonus), upper_values(P_hat, r, counts, bonus)[1]


@mutant(corrected_by="optimism-on-event", **ON_LEMMA_3)
def optimism_with_zero_bonus_unvisited(P: Any, P_hat: Any, r: Any, counts: Any, K: Any, delta: Any, H: int) -> Any:
    """V* ≤ V̂, where division by a count of 0 gives 0 in the bonus, as it does in p̂."""
    bonus = np.where(counts > 0, hoeffding_bonus(counts, K, delta), 0)
    return optimal_values(P, r), backward(P_hat, r + bonus, then=lambda h, Q: np.minimum(Q, H))[1]


@mutant(relation="==", corrected_by="simulation-step", over=simulation_step.inputs)
def simulation_step_as_equality(P: Any, P_hat: Any, r: Any, counts: Any, K: Any, delta: Any) -> Any:
    """V̂ − V^π = Σ_h E^π[b + (p̂ − p)·V̂′], for the capped V̂."""
    return simulation_step(P, P_hat, r, counts, K, delta)


@mutant(corrected_by="one-step-bound", **ON_KL_EVENT)
def one_step_bound_as_printed(P: Any, P_hat: Any, r: Any, policy: Any, counts: Any, delta: Any) -> Any:
    """ê ≤ 3√(v·B) + 15H²β(n)/n·(1 + 1/H)·p̂·ê′ at every visited pair: no plus sign before the last term."""
    (error, later), tables, seen = errors(P, P_hat, r, policy), Express(P_hat, counts, delta), counts > 0
    carried = tables.growth * mean(P_hat, following(later))
    return error[seen], tables.spread(r, policy)[seen] + tables.bonus[seen] * carried[seen]


@mutant(corrected_by="error-lemma-long-horizons", **LONG_HORIZONS)
def error_lemma_as_printed(P: Any, P_hat: Any, r: Any, counts: Any, delta: Any, H: int) -> Any:
    """|V̂^π − V^π| ≤ 3e·√(w + w) at the start: both terms under the root."""
    error, w = error_and_w(P, P_hat, r, counts, delta, H)
    return error, 3 * math.e * sqrt(w + w)


@mutant(corrected_by="error-lemma-at-every-pair", **ON_KL_EVENT)
def start_bound_at_later_stages(P: Any, P_hat: Any, r: Any, policy: Any, counts: Any, delta: Any) -> Any:
    """ê ≤ 3e√w + w at every later pair too, with the w of the start."""
    return errors(P, P_hat, r, policy)[0][1:], express_bound(Express(P_hat, counts, delta).W()[1][0, 0])


@mutant(corrected_by="mvp-monotonicity", S=(2, 3, 5, 10))
def monotonicity_of_a_sum(p: Any, f: Any, g: Any, n: Any, delta: Any) -> Any:
    """p·v + (20/3)·√(Var_p(v)·L/n) + (400/9)·L/n does not fall as v rises: a sum in place of MVP's maximum."""
    rise = g * (1 - f)
    before, after = (20 / 3 * sqrt(variance(p, v) * log(1 / delta) / n) for v in (f, f + rise))
    return before - after, mean(p, rise)


@mutant(corrected_by="not-stopped", **NOT_STOPPED)
def not_stopped_as_printed(w: Any, epsilon: Any) -> Any:
    """ε ≤ 3e·√(w + w): ε in place of ε/2, and both terms under the root."""
    return (epsilon, 3 * math.e * sqrt(w + w)) if express_bound(w) > epsilon / 2 else None
