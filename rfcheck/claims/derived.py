"""The tables of a `RunState` that take work to keep up: errors of the estimate, occupancies and sums over episodes."""

import math
from collections.abc import Collection

import numpy as np

from rfcheck.algorithms.rules.runner import Runner
from rfcheck.algorithms.state import RANDOMISED
from rfcheck.engine.regret_sum import Losses, blank_losses, policy_loss
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, count_of, row_of
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.mdp.limits import check_dense_tables
from rfcheck.native.indexing import flat
from rfcheck.native.structs import Floats1, Floats2, Floats3, Floats4, Ints1, Struct

SUMS = 8
_ERRORS = ("new_counts", "l1_error", "kl_error", "optimal_error", "P_hat")
_OCCUPANCIES = ("occupancy", "pseudo_counts")
_VALUES = ("policy_value", "loss", "regret")
OF_THE_POLICY = frozenset({*_OCCUPANCIES, *_VALUES})
OF_THE_PATH = ("states", "actions", "observed_rewards")
DERIVED = frozenset({*_ERRORS, *OF_THE_POLICY, *OF_THE_PATH, "stale_counts", "recommendation_value", "sums"})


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
    recommendation_value: Floats2
    recommendation_losses: Losses
    stale_counts: Floats3
    counts_of_the_estimate: Floats3  # the algorithm's own, with one stage if it pools them
    states: Ints1
    actions: Ints1
    observed_rewards: Floats1
    sums: Floats1


def blank_derived(simulation: Simulation, wanted: Collection[str]) -> Derived:
    """Room for the wanted names, before any data."""
    mdp, learner = simulation.mdp, simulation.learner
    H, S, A = mdp.H, mdp.S, mdp.A
    recommends = "recommendation_value" in wanted and "recommendation" in simulation.algorithm.outputs
    own_counts = learner.state.sweep.visits if isinstance(learner, Runner) else simulation.data.visits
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
        recommendation_value=np.zeros(((H + 1) * recommends, S)),
        recommendation_losses=blank_losses(mdp),
        stale_counts=np.zeros((H * ("stale_counts" in wanted), S, A)),
        counts_of_the_estimate=own_counts.reshape(-1, S, A),
        states=np.full(H + 1, -1, np.int64),
        actions=np.full(H, -1, np.int64),
        observed_rewards=np.zeros(H),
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
        _subtract_losses(derived.policy_value, derived.losses, run)
    if len(derived.recommendation_value):
        policy_loss(derived.recommendation_losses, run, out.recommendation, 0.0)
        _subtract_losses(derived.recommendation_value, derived.recommendation_losses, run)
    own_counts = flat(derived.counts_of_the_estimate)
    for i in range(derived.stale_counts.size):
        flat(derived.stale_counts)[i] = own_counts[i % len(own_counts)]
    for h in range(data.H if played == 1 else 0):
        derived.states[h], derived.actions[h] = data.steps[h, 1], data.steps[h, 2]
        derived.states[h + 1], derived.observed_rewards[h] = data.steps[h, 3], data.step_rewards[h]
    data.work += derived.old_counts.size + derived.policy_value.size + derived.stale_counts.size


@inlined_kernel
def _subtract_losses(values: Floats2, losses: Losses, run: Run) -> None:
    for i in range(values.size):
        flat(values)[i] = flat(run.true_model.optimal)[i] - flat(losses.table)[i]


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
