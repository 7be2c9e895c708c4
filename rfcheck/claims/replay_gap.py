"""UCBZero's guarantee: replaying the episodes through Q-learning solves each of N tasks."""

import math

import numpy as np

from rfcheck.algorithms import ucbzero
from rfcheck.algorithms.state import Data
from rfcheck.arrays import Floats
from rfcheck.claims.case import Case
from rfcheck.claims.costs import final_loss
from rfcheck.claims.model_error import room_for
from rfcheck.claims.monitor import Measurement, Monitor
from rfcheck.claims.run_claim import RunClaim
from rfcheck.claims.trivial import largest_return
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, true_mean
from rfcheck.errors import InputError
from rfcheck.jit import kernel
from rfcheck.native.streams import uniform
from rfcheck.native.structs import Floats1, Floats2, Floats4, Ints3, Struct, Words1
from rfcheck.oracles.reward_classes import FiniteRewards
from rfcheck.planning.values import evaluate, plan
from rfcheck.seeds import stream


class ReplayState(Struct):
    """The replay keeps pace with the run, which gives the same policies and stores no episode."""

    Q: Floats4  # of each task's learner
    greedy: Ints3
    first_bonus: float
    rewards: Floats4  # the tasks' means
    values: Floats1  # of each task's current policy
    totals: Floats1  # of those values over the episodes so far
    scratch: Floats2
    random: Words1


@kernel
def step(memory: ReplayState, run: Run) -> None:
    data = run.data
    for task in range(len(memory.values) if data.episodes > 0 else 0):
        memory.totals[task] += memory.values[task]
        changed = False
        for h in range(data.H):
            mean = memory.rewards[task, h, data.steps[h, 1], data.steps[h, 2]]
            is_paid = mean == 1 or (mean > 0 and uniform(memory.random) < mean)
            changed |= _learn(memory, task, data, h, 1.0 if is_paid else 0.0)
        if changed:
            memory.values[task] = _value(memory, run, task)


@kernel
def _learn(memory: ReplayState, task: int, data: Data, h: int, reward: float) -> bool:
    """Q ← (1 − α)·Q + α·(r + V′ + b), α = (H + 1)/(H + n), at stage h of the last episode. Did the policy change?"""
    s, a, following = data.steps[h, 1], data.steps[h, 2], data.steps[h, 3]
    Q, greedy, n = memory.Q[task], memory.greedy[task], data.visits[h, s, a]
    later = min(data.H, Q[h + 1, following, greedy[h + 1, following]]) if h + 1 < data.H else 0.0
    Q[h, s, a] += (data.H + 1) / (data.H + n) * (reward + later + memory.first_bonus / math.sqrt(n) - Q[h, s, a])
    before, choice = greedy[h, s], 0
    for other in range(1, data.A):
        choice = other if Q[h, s, other] > Q[h, s, choice] else choice
    greedy[h, s] = choice
    data.work += 12
    return choice != before


@kernel
def _value(memory: ReplayState, run: Run, task: int) -> float:
    true_model, V = run.true_model, memory.scratch
    for h in range(true_model.H - 1, -1, -1):
        for s in range(true_model.S):
            a = memory.greedy[task, h, s]
            V[h, s] = memory.rewards[task, h, s, a] + true_mean(true_model, h, s, a, V[h + 1])
    run.data.work += 4 * true_model.H * true_model.S + len(run.places) / true_model.A
    return V[0, true_model.start]


def tasks_of(case: Case) -> Floats:
    """(N, H, S, A): the guarantee's finite set, or else fixed random rewards of 0 or 1, scaled into the setting."""
    mdp, given = case.mdp, case.claim.rewards
    if given is None:
        drawn = np.random.default_rng(0).integers(2, size=(_task_count(case), mdp.H, mdp.S, mdp.A))
        return np.array([reward * room_for(mdp, reward, largest_return(case)) for reward in drawn])
    if not isinstance(given, FiniteRewards):
        raise InputError(f"replay-gap is about a finite set of rewards, not {given.description}.")
    tables = given.tables(mdp)
    if len(tables) > _task_count(case):
        raise InputError(f"{case.algorithm.name} explores for {_task_count(case)} tasks, not {given.description}.")
    return np.array(tables)


def _task_count(case: Case) -> int:
    return case.algorithm.settings.get("tasks", ucbzero.DEFAULT_TASKS)


class _ReplayMonitor(Monitor):
    kernel = staticmethod(step)

    def bind(self, simulation: Simulation) -> ReplayState:
        case = self.case
        if case.algorithm.stops:
            raise InputError(f"replay-gap needs a fixed budget of episodes, and {case.algorithm.name} stops by itself.")
        mdp, rewards, scale = case.mdp, tasks_of(case), case.algorithm.scale
        width = ucbzero.first_bonus(case.settings.context(mdp), _task_count(case), 1.0 if scale is None else scale)
        greedy = np.zeros(rewards.shape[:3], np.int64)
        self.memory = ReplayState(
            Q=np.full(rewards.shape, float(mdp.H)),
            greedy=greedy,
            first_bonus=width,
            rewards=rewards,
            values=np.array([evaluate(mdp, greedy[0], reward).value for reward in rewards]),
            totals=np.zeros(len(rewards)),
            scratch=np.zeros((mdp.H + 1, mdp.S)),
            random=stream(simulation.run.random.tolist(), "rewards"),  # a stream that differs from run to run
        )
        return self.memory

    def conclude(self, simulation: Simulation) -> Measurement:
        mdp, memory = self.case.mdp, self.memory
        best = np.array([plan(mdp, reward).value for reward in memory.rewards])
        gap = max(float((best - memory.totals / max(simulation.data.episodes, 1)).max()), 0.0)
        return final_loss(self.case, simulation, gap, gap, trivial=largest_return(self.case))


CLAIMS = (
    RunClaim(
        id="replay-gap",
        statement=(
            "With probability at least 1 − δ, for each of N rewards, replaying the K episodes with sampled rewards "
            "through optimistic Q-learning gives greedy policies whose mean loss V* − V^π is at most the bound."
        ),
        source=ucbzero.SOURCE,
        sides=("the largest mean loss over the tasks", "its bound"),
        monitor=_ReplayMonitor,
        needs_bound=True,
        exact_only=True,
    ),
)
