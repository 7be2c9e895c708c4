"""Steps that sum over episodes, or weigh cells by the policy's true occupancy d. n̄ is the sum of d so far."""

import math
from functools import partial
from typing import Any

import numpy as np

from rfcheck.algorithms import rf_express, ucbvi
from rfcheck.algorithms.algorithm import Guarantee
from rfcheck.claims.claim import Case, Detail
from rfcheck.claims.concentration import a_third_of_delta, at_no_visits
from rfcheck.claims.costs import batch_allowance
from rfcheck.claims.steps import StepClaim, Tally, TallyMonitor, has_budget, hold, lecture_log
from rfcheck.engine.compiled import action_probability, action_range
from rfcheck.engine.true_model import Run, row_of
from rfcheck.errors import InputError
from rfcheck.jit import kernel
from rfcheck.native.structs import Floats2, Floats3, Struct

_COUNT_EVENT, _PSEUDO_COUNT_SUM, _EPISODE_REGRET, _VISIT_SUM, _BONUS_SUM, _BEFORE_STOP = range(6)


class Notes(Struct):
    tally: Tally
    step: int
    constant: float  # the one number that the step needs beyond β
    first_beta: float
    states: Floats2  # d by stage and state
    pseudo: Floats3
    left: float = 0.0
    right: float = 0.0


@kernel
def monitor(notes: Notes, run: Run) -> None:
    data = run.data
    if notes.step == _VISIT_SUM:
        _sum_visits(notes, run)
    elif notes.step == _COUNT_EVENT:
        _compare_counts(notes, run)
    if run.batch == 0:
        return
    if notes.step <= _EPISODE_REGRET:
        _weigh_cells(notes, run)
    elif notes.step == _BEFORE_STOP:
        hold(notes.tally, run, notes.constant * data.epsilon, run.out.error_bound, math.inf)
    elif notes.step == _BONUS_SUM:
        bound, last = run.out.error_bound, data.episodes + run.batch - 1.0
        notes.left += run.batch * (2 * bound / (3 * math.e + math.sqrt(9 * math.e**2 + 4 * bound))) ** 2
        right = notes.constant * math.log(last + 2) * _beta(notes, run, last)
        hold(notes.tally, run, notes.left, right, (last + 1) * data.H)


@kernel
def _beta(notes: Notes, run: Run, n: float) -> float:
    return notes.first_beta + run.data.S * math.log1p(n)


@kernel
def _sum_visits(notes: Notes, run: Run) -> None:
    data = run.data
    for step in range(data.step_count):
        before = data.visits[data.steps[step, 0], data.steps[step, 1], data.steps[step, 2]] - 1
        notes.left += 1 / math.sqrt(max(before, 1.0))
        notes.right += 2 / (math.sqrt(before + 1) + math.sqrt(before))  # the growth of 2√N
    hold(notes.tally, run, notes.left, notes.right, float(data.episodes * data.H))


@kernel
def _compare_counts(notes: Notes, run: Run) -> None:
    data, tally = run.data, notes.tally
    for h in range(data.H):
        for s in range(data.S):
            for a in range(data.A):
                half = notes.pseudo[h, s, a] / 2
                if hold(tally, run, half - data.visits[h, s, a], notes.constant, half):
                    tally.stage, tally.state, tally.action = h, s, a
    data.work += 4 * data.visits.size


@kernel
def _weigh_cells(notes: Notes, run: Run) -> None:
    true_model, data, t = run.true_model, run.data, float(run.data.episodes)
    regret = widths = 0.0
    notes.states[0, true_model.start] = 1.0
    for h in range(true_model.H):
        for s in range(true_model.S):
            here, notes.states[h, s] = notes.states[h, s], 0.0
            first, end = action_range(run, h, s) if here > 0 else (0, 0)
            for a in range(first, end):
                d, pseudo = here * action_probability(run, h, s, a), notes.pseudo[h, s, a]
                regret += d * (true_model.optimal[h, s] - true_model.optimal_q[h, s, a])
                widths += d / math.sqrt(max(data.visits[h, s, a], 1.0))
                notes.left += d * _beta(notes, run, pseudo) / max(pseudo, 1.0)
                notes.pseudo[h, s, a] += run.batch * d
                row = row_of(true_model, h, s, a)
                for entry in range(true_model.offsets[row], true_model.offsets[row + 1] if h < true_model.H - 1 else 0):
                    notes.states[h + 1, true_model.states[entry]] += d * true_model.probabilities[entry]
    data.work += 20 * true_model.H * true_model.S + len(run.places) / true_model.A
    if notes.step == _EPISODE_REGRET:
        hold(notes.tally, run, regret, notes.constant * widths, float(true_model.H))
    elif notes.step == _PSEUDO_COUNT_SUM:
        beta = _beta(notes, run, t)
        hold(notes.tally, run, notes.left, notes.constant * math.log(t + 2) * beta, (t + 1) * true_model.H * beta)


class _Monitor(TallyMonitor):
    def __init__(self, step: int, constant: Any, case: Case, detail: Detail, scale: float = 1.0) -> None:
        super().__init__(case, detail)
        if step <= _EPISODE_REGRET and case.algorithm.act is not None:
            raise InputError(
                f"{case.claim.id} needs each policy before it is played, and {case.algorithm.name} hides it."
            )
        c = case.settings.context(case.mdp)
        self.tally = Tally(scale=scale * (batch_allowance(case) if step == _BONUS_SUM else 1.0))
        notes = Notes(
            tally=self.tally,
            step=step,
            constant=constant(c) if callable(constant) else constant,
            first_beta=at_no_visits(rf_express.beta, c),
            states=np.zeros((c.H, c.S)),
            pseudo=np.zeros((c.H, c.S, c.A)),
        )
        self.step = monitor, notes


_TALK = "The RF-Express talk (2021)"
CLAIMS = (
    StepClaim(
        id="episode-regret",
        statement="With probability at least 1 − 2δ, V* − V^π ≤ Σ_h E^π[2H·√(SL/n)] in every episode.",
        source=f"{ucbvi.SOURCE}, proof of Theorem 1",
        hypotheses="The algorithm is UCB-VI; n is at least 1.",
        sides=("V* − V^π", "its bound"),
        monitor=partial(_Monitor, _EPISODE_REGRET, lambda c: 2 * c.H * math.sqrt(c.S * lecture_log(c))),
        time_uniform=True,
        terms=Guarantee("episode-regret", failure=lambda c: 2 * c.delta, applies=has_budget),
    ),
    StepClaim(
        id="visit-sum",
        statement="The sum over episodes and stages of 1/√max(n, 1) is at most the sum over pairs of 2√N.",
        source=f"{ucbvi.SOURCE}, proof of Theorem 1",
        hypotheses="n is the count before the visit, and N the count so far.",
        sides=("Σ 1/√n", "Σ 2√N"),
        kind="always",
        monitor=partial(_Monitor, _VISIT_SUM, 0.0),
        time_uniform=True,
        exact_only=True,
    ),
    StepClaim(
        id="count-event",
        statement="With probability at least 1 − δ/3, n ≥ n̄/2 − log(3SAH/δ) at every episode and pair.",
        source=f"{rf_express.SOURCE}, Lemma 3",
        hypotheses="n̄ is the sum of the pair's probabilities under the policies played.",
        sides=("n̄/2 − n", "log(3SAH/δ)"),
        monitor=partial(_Monitor, _COUNT_EVENT, lambda c: math.log(3 * c.S * c.A * c.H / c.delta)),
        time_uniform=True,
        terms=Guarantee("count-event", failure=a_third_of_delta),
    ),
    StepClaim(
        id="pseudo-count-sum",
        statement="Σ_{t ≤ T} Σ_h E^π[β(n̄)/max(n̄, 1)] ≤ 4·HSA·log(T + 2)·β(T), for every T.",
        source=f"{rf_express.SOURCE}, proof of Theorem 1",
        hypotheses="β is that of RF-Express.",
        sides=("the sum", "its bound"),
        kind="always",
        monitor=partial(_Monitor, _PSEUDO_COUNT_SUM, lambda c: 4 * c.H * c.S * c.A),
        time_uniform=True,
        exact_only=True,
    ),
    # The bound says nothing before about 1e8 episodes, so this sum, like regret, is estimated from batches.
    StepClaim(
        id="bonus-sum",
        statement="With probability at least 1 − 2δ/3, Σ_{t ≤ T} w_t ≤ 336e³·H³SA·log(T + 2)·β(T) for every T < τ.",
        source=f"{rf_express.SOURCE}, proof of Theorem 1",
        hypotheses="The algorithm is RF-Express; w solves 3e√w + w = its error bound.",
        sides=("Σ w", "its bound"),
        needs=frozenset({"error_bound", "stop"}),
        monitor=partial(_Monitor, _BONUS_SUM, lambda c: 336 * math.e**3 * c.H**3 * c.S * c.A),
        time_uniform=True,
        terms=Guarantee("bonus-sum", failure=lambda c: 2 * c.delta / 3),
    ),
    StepClaim(
        id="before-stop",
        statement="ε/2 ≤ 3e√w + w, the error bound, at every episode before τ.",
        source=_TALK,
        sides=("ε/2", "the error bound"),
        kind="always",
        needs=frozenset({"error_bound", "stop"}),
        monitor=partial(_Monitor, _BEFORE_STOP, 0.5),
    ),
    StepClaim(
        id="before-stop-as-printed",
        statement="ε ≤ 3e√w + w, the error bound, at every episode before τ.",
        source=_TALK,
        sides=("ε", "the error bound"),
        kind="always",
        needs=frozenset({"error_bound", "stop"}),
        monitor=partial(_Monitor, _BEFORE_STOP, 1.0),
        corrected_by="before-stop",
    ),
)
