"""The value-error bound: along the whole run, for all policies and rewards."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.claims.case import Case
from rfcheck.claims.claim import quotient
from rfcheck.claims.estimate import counts_of, normalise
from rfcheck.claims.model_error import ModelError, UpperBound, error_upper_bound, estimated_model
from rfcheck.claims.monitor import Detail, Measurement, Place, TracePoint
from rfcheck.claims.run_claim import RunClaim
from rfcheck.claims.tightest import Tally, TightestMoment, hold, is_due
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.errors import InputError
from rfcheck.jit import allocating_kernel, kernel
from rfcheck.judge import thresholds
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import Successors
from rfcheck.native.calls import Call, Routine, invoke
from rfcheck.native.structs import Struct
from rfcheck.oracles.arguments import effort_to_steps, pair_models
from rfcheck.oracles.bracket import Bracket, bracket
from rfcheck.oracles.reward_classes import UnitBox
from rfcheck.oracles.value_error import worst_value_error
from rfcheck.oracles.value_error.error_kernels import decide_value_error
from rfcheck.oracles.value_error.error_on_box import worst_in_box
from rfcheck.planning.values import evaluate

_WORK_PER_ENTRY, _WORK_PER_ENTRY_OF_A_PILOT = 1000, 40
_WORK_IN_PYTHON, _WORK_PER_STAGE_IN_PYTHON = 2e5, 3e4
_VERDICT_EFFORT, _SLACK_EFFORT = 0.001, 0.01
# Once a run is undecided, the oracle can only still refute it, and is asked each time the run grows by this factor.
_SPACING_ONCE_UNDECIDED = 1.2


class ValueErrorState(Struct):
    tally: Tally
    upper_bound: UpperBound
    trivial: float
    oracle: Call  # it sets `lower` and `upper`
    oracle_work: int
    lower: float = 0.0
    upper: float = 0.0


@kernel
def step(memory: ValueErrorState, run: Run) -> None:
    tally, bound, cell = memory.tally, run.out.error_bound, (0, run.data.start, -1)
    if math.isnan(bound):
        run.batch = 0
        return
    if not is_due(tally, run):
        return
    tally.over_trivial, limit = min(tally.over_trivial, bound / memory.trivial), bound + thresholds.VALUE
    upper_bound = error_upper_bound(memory.upper_bound, run, limit) if bound < memory.upper_bound.spans[0] else 0.0
    if upper_bound <= limit:  # the upper end is about twice the error
        hold(tally, run, False, 0.5 * upper_bound / bound if upper_bound > thresholds.VALUE else 0.0, 0.0, bound, cell)
    elif run.data.episodes >= tally.next_measure or run.batch == 0 or len(tally.grid) > 0:
        invoke(memory.oracle)
        tally.margin = min(tally.margin, bound - memory.lower)
        ratio = max(0.5, memory.lower / bound if bound > 0 else 1.0)
        hold(tally, run, memory.lower > limit, ratio, memory.lower, bound, cell)
        if memory.upper > limit and (memory.lower <= limit or tally.follows_on):
            tally.undecided, tally.next_measure = True, _SPACING_ONCE_UNDECIDED * run.data.episodes


@allocating_kernel
def decide_in_unit_box(memory: ValueErrorState, run: Run) -> None:
    model, limit = run.true_model, run.out.error_bound + thresholds.VALUE
    true = Successors(model.offsets, model.states, model.probabilities, model.stages, model.S, model.A)
    p_hat = counts_of(memory.upper_bound.estimate, run, memory.upper_bound.keeps_to_paths)
    normalise(p_hat)
    policy, work = memory.upper_bound.policy, memory.oracle_work
    memory.lower, memory.upper = decide_value_error(true, p_hat, model.H, model.start, limit, work, policy)
    run.data.work += 2000 + (20 * len(run.places) if memory.upper <= limit else work)


class _ValueErrorMonitor(TightestMoment):
    kernel = staticmethod(step)

    def __init__(self, case: Case, detail: Detail, is_discounted: bool = False) -> None:
        super().__init__(case, detail)
        self.discount = case.algorithm.settings.get("discount", 1.0) if is_discounted else 1.0
        self.pauses = self.pauses and [6**power for power in range(20)]
        self.found: Bracket | None = None  # the oracle's last answer, unless that was the compiled one's

    def bind(self, simulation: Simulation) -> ValueErrorState:
        self.error = error = ModelError(simulation, self.case.claim.rewards, self.discount)
        is_unit_box = error.total is None and error.rewards in (None, UnitBox()) and self.discount == 1
        per_entry = _WORK_PER_ENTRY_OF_A_PILOT if self.detail == Detail.PILOT else _WORK_PER_ENTRY
        self.memory = ValueErrorState(
            tally=self.tally,
            upper_bound=error.upper_bound,
            trivial=error.trivial,
            oracle=self.call_back(self._compile_oracle if is_unit_box else self._ask_oracle, simulation.run),
            oracle_work=per_entry * len(simulation.run.places),
        )
        return self.memory

    def _compile_oracle(self) -> None:
        """It takes long to compile, and the upper end alone settles most runs of a sound algorithm."""
        call, compiled = self.memory.oracle, Routine(decide_in_unit_box, self.memory, self.error.run)
        call.native, call.first, call.second = compiled.call.native, compiled.call.first, compiled.call.second
        compiled()

    def _ask_oracle(self) -> None:
        run, effort = self.error.run, 0.0 if self.detail == Detail.PILOT else _VERDICT_EFFORT
        self.found = self._worst(effort, run.out.error_bound + thresholds.VALUE)
        self.memory.lower, self.memory.upper = self.found.lower, self.found.upper
        run.data.work += _WORK_IN_PYTHON + _WORK_PER_STAGE_IN_PYTHON * run.data.H + effort_to_steps(effort)

    def _worst(self, effort: float = _SLACK_EFFORT, threshold: float | None = None) -> Bracket:
        if self.discount == 1:
            found = self.error.worst(worst_value_error, effort, threshold)
        else:
            found = _worst_discounted(self.error, effort, threshold)
        return bracket(found.lower, min(found.upper, self.error.upper_end()), found.policy, found.reward)

    def traced(self, simulation: Simulation) -> tuple[float, float, float]:
        worst = self._worst()
        return simulation.out.error_bound, worst.lower, worst.upper

    def measure(self, simulation: Simulation, **own: Any) -> Measurement:
        tally, bound = self.tally, simulation.out.error_bound
        if tally.violated:
            own["slack"] = (max(tally.right, 0.0) / tally.left if tally.left > 0 else 0.0,) * 2
            if self.detail == Detail.EVIDENCE:
                worst = self.found or _attained_by(self.error.upper_bound.policy, self.case.mdp, self.error.p_hat())
                own["evidence"] = self.error.evidence(worst)
            return super().measure(simulation, margin=None, **own)
        own |= {"measured": None, "bound": bound, "slack": None}
        if self.detail >= Detail.SLACK and tally.over_trivial < 1:
            worst = self._worst()
            own["measured"] = worst.lower
            if worst.lower > thresholds.VALUE:
                own["slack"] = quotient(bound, worst.upper), quotient(bound, worst.lower)
            if self.detail == Detail.TRACE:
                end = TracePoint(simulation.data.episodes, bound, worst.lower, worst.upper)
                own["trace"] = (*(point for point in self.trace if point.episode < end.episode), end)
                own["evidence"] = {"policy": worst.policy.tolist(), "reward": worst.reward.tolist()}
        return super().measure(simulation, margin=None, **own)


def _worst_discounted(error: ModelError, effort: float, threshold: float | None) -> Bracket:
    """A discounted reward is one in the box [0, γ^h]."""
    if error.total is not None or error.rewards not in (None, UnitBox()):
        raise InputError("discounted-error is about every reward in [0, 1], so it takes no class and no total_reward.")
    pair = pair_models(error.mdp, error.p_hat())
    high = np.ones(pair.choices.shape) * error.weights[:, None, None]
    to_beat, enough = (-math.inf, math.inf) if threshold is None else (threshold, threshold)
    found = worst_in_box(pair, 0 * high, high, 1, to_beat=to_beat, enough=enough, work=effort_to_steps(effort), seed=1)
    return bracket(found.lower, found.upper, found.policy, found.reward)


def _attained_by(policy: Ints, mdp: MDP, p_hat: Successors) -> Bracket:
    """The policy with its worst reward, 1{d̂ > d}."""
    d = d_hat = mdp.start_distribution
    states, reward, error = np.arange(mdp.S), np.zeros((mdp.H, mdp.S, mdp.A)), 0.0
    for h in range(mdp.H):
        reward[h, states, policy[h]] = d_hat > d
        error += np.maximum(d_hat - d, 0).sum()
        d, d_hat = _moved_on(mdp.lists, h, policy[h], d), _moved_on(p_hat, h, policy[h], d_hat)
    return Bracket(error, math.inf, False, policy, reward)


def _moved_on(lists: Successors, h: int, actions: Ints, d: Floats) -> Floats:
    """The law of the next state. An empty row stands for the uniform distribution."""
    played = (h % lists.stages * lists.S + np.arange(lists.S)) * lists.A + actions
    mass = np.zeros(len(lists.offsets) - 1)
    mass[played], lengths = d, np.diff(lists.offsets)
    moved = np.bincount(lists.states, np.repeat(mass, lengths) * lists.probabilities, lists.S)
    return moved + d[lengths[played] == 0].sum() / lists.S


def _error_of(mdp: MDP, place: Place, evidence: Mapping[str, Any]) -> float:
    models = mdp, estimated_model(mdp, evidence)
    true, estimated = (evaluate(m, evidence["policy"], evidence["reward"], backend="reference").value for m in models)
    return abs(estimated - true)


_claim = partial(RunClaim, needs=frozenset({"error_bound"}), reads_estimate=True, time_uniform=True, scalable=True)
_STATEMENT = (
    "With probability at least 1 − δ, at every episode, {}|V̂^π − V^π| at the start is at most the error bound, for "
    "every policy and every reward."
)
CLAIMS = (
    _claim(
        id="value-error",
        statement=_STATEMENT.format(""),
        source="Ménard et al. (2021), Lemma 1",
        sides=("|V̂^π − V^π|", "the error bound"),
        monitor=_ValueErrorMonitor,
        margin="error bound",
        recheck=_error_of,
    ),
    _claim(
        id="discounted-error",
        statement=_STATEMENT.format("the discounted "),
        source="Kaufmann et al. (2021), Lemma 3",
        hypotheses="The algorithm's settings give its discount.",
        sides=("the discounted |V̂^π − V^π|", "the error bound"),
        monitor=partial(_ValueErrorMonitor, is_discounted=True),
    ),
)
