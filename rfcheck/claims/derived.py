"""The tables of a `RunState` that take work to keep up: errors of the estimate, occupancies and sums over episodes."""

import math
from collections.abc import Collection

import numpy as np

from rfcheck.algorithms.state import RANDOMISED
from rfcheck.engine.regret_sum import Losses, blank_losses, policy_loss
from rfcheck.engine.true_model import Run, count_of, row_of
from rfcheck.jit import kernel
from rfcheck.mdp.limits import check_dense_tables
from rfcheck.mdp.model import MDP
from rfcheck.native.indexing import flat
from rfcheck.native.structs import Floats1, Floats2, Floats3, Floats4, Struct

SUMS = 8
_ERRORS = ("new_counts", "l1_error", "kl_error", "optimal_error", "P_hat")
_OCCUPANCIES = ("occupancy", "pseudo_counts")
_VALUES = ("policy_value", "loss", "regret")
OF_THE_POLICY = frozenset({*_OCCUPANCIES, *_VALUES})
DERIVED = frozenset({*_ERRORS, *OF_THE_POLICY, "sums"})


class Now(Struct):
    """The numbers of a run that change as it goes."""

    episodes: int = 0
    batch: int = 0
    stopped: bool = False
    stop: bool = False
    error_bound: float = math.nan
    gap_bound: float = math.nan
    loss: float = 0.0
    regret: float = 0.0


class Derived(Struct):
    """A table that is not wanted has no stages."""

    old_counts: Floats3
    new_counts: Floats3
    l1_error: Floats3
    kl_error: Floats3
    optimal_error: Floats3
    P_hat: Floats4
    occupancy: Floats3
    pseudo_counts: Floats3
    arrivals: Floats2
    policy_value: Floats2
    losses: Losses
    sums: Floats1


def blank_derived(mdp: MDP, wanted: Collection[str]) -> Derived:
    """Room for the wanted names, before any data."""
    H, S, A = mdp.H, mdp.S, mdp.A
    check_dense_tables(H, S, A, int("P_hat" in wanted), "run.P_hat")
    errors, occupancies, values = (any(name in wanted for name in group) for group in (_ERRORS, _OCCUPANCIES, _VALUES))
    return Derived(
        **{name: np.zeros((H * errors, S, A)) for name in ("old_counts", "new_counts", "l1_error", "optimal_error")},
        **{name: np.zeros((H * occupancies, S, A)) for name in _OCCUPANCIES},
        kl_error=np.zeros((H * ("kl_error" in wanted), S, A)),
        P_hat=np.full((H * ("P_hat" in wanted), S, A, S), 1 / S),
        arrivals=np.zeros(((H + 1) * occupancies, S)),
        policy_value=np.zeros(((H + 1) * values, S)),
        losses=blank_losses(mdp),
        sums=np.zeros(SUMS),
    )


@kernel
def refresh(derived: Derived, now: Now, run: Run) -> None:
    """Catch up with a replanning. Where the policy is hidden, what depends on it is NaN."""
    data, out, played = run.data, run.out, run.data.episodes - now.episodes
    now.episodes, now.batch, now.stopped = data.episodes, run.batch, run.may_stop and out.stop
    now.stop, now.error_bound, now.gap_bound = out.stop, out.error_bound, out.gap_bound
    for h in range(len(derived.old_counts)):
        for s in range(data.S):
            for a in range(data.A):
                derived.new_counts[h, s, a] = data.visits[h, s, a] - derived.old_counts[h, s, a]
                if derived.new_counts[h, s, a] > 0:
                    _estimate(derived, run, h, s, a)
    if len(derived.occupancy):
        occupy(derived, run, played)
    if len(derived.policy_value):
        now.regret += played * now.loss
        now.loss = policy_loss(derived.losses, run, out.policy, math.nan)
        for i in range(derived.policy_value.size):
            flat(derived.policy_value)[i] = flat(run.true_model.optimal)[i] - flat(derived.losses.table)[i]
    data.work += derived.old_counts.size + derived.policy_value.size


@kernel
def _estimate(derived: Derived, run: Run, h: int, s: int, a: int) -> None:
    model, n, row = run.true_model, run.data.visits[h, s, a], row_of(run.true_model, h, s, a)
    for following in range(model.S if len(derived.P_hat) and derived.old_counts[h, s, a] == 0 else 0):
        derived.P_hat[h, s, a, following] = 0.0
    l1 = kl = optimal = 0.0
    for entry in range(model.offsets[row], model.offsets[row + 1]):
        p, estimate = model.probabilities[entry], count_of(run, h, s, a, entry) / n
        l1 += abs(estimate - p)
        optimal += (estimate - p) * model.optimal[h + 1, model.states[entry]]
        if len(derived.kl_error):  # each term is non-negative, so that none cancels another when n is 1e15
            kl += estimate * math.log1p((estimate - p) / p) - (estimate - p) if estimate > 0 else p
        if len(derived.P_hat):
            derived.P_hat[h, s, a, model.states[entry]] = estimate
    derived.old_counts[h, s, a], derived.l1_error[h, s, a], derived.optimal_error[h, s, a] = n, l1, optimal
    if len(derived.kl_error):
        derived.kl_error[h, s, a] = abs(kl)
    run.data.work += 8 * (model.offsets[row + 1] - model.offsets[row])


@kernel
def occupy(derived: Derived, run: Run, played: int) -> None:
    """Add the old occupancy to the pseudo-counts, for the episodes played, and work out that of the new policy."""
    model, arrivals = run.true_model, derived.arrivals
    arrivals[0, model.start] = 1.0
    for h in range(model.H):
        for s in range(model.S):
            here, choice, arrivals[h, s] = arrivals[h, s], run.out.policy[h, s], 0.0
            for a in range(model.A):
                derived.pseudo_counts[h, s, a] += played * derived.occupancy[h, s, a]
                share = run.out.mixture[h, s, a] if choice == RANDOMISED else 1.0 * (a == choice)
                d = derived.occupancy[h, s, a] = here * share if choice >= RANDOMISED else math.nan
                row = row_of(model, h, s, a)
                for entry in range(model.offsets[row], model.offsets[row + 1] if d > 0 else 0):
                    arrivals[h + 1, model.states[entry]] += d * model.probabilities[entry]
    run.data.work += 3 * derived.occupancy.size + len(run.places) / model.A
