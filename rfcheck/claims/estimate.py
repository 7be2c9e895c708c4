"""The estimate (r̂, p̂) that an algorithm plans on: by stage or pooled, and as of its last refresh."""

from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.rules.runner import Runner
from rfcheck.claims.case import LONG_RUN
from rfcheck.engine.feeding import feed_rows, rows_of_batches
from rfcheck.engine.settings import Settings
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, count_of, row_of
from rfcheck.errors import InputError
from rfcheck.jit import allocating_kernel, inlined_kernel, kernel
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import Successors
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.structs import Floats1, Ints1, Struct

_ROWS = ("visits", "first", "seen", "successors", "counts")


class EstimatedModel(Struct):
    """Rows as in `Data`, flat. A pair's row is (h·stride + s)·A + a, so a stride of 0 pools the stages."""

    visits: Floats1
    first: Ints1
    seen: Ints1
    successors: Ints1
    counts: Floats1
    rewards: Floats1
    stride: int
    reward_stride: int
    is_copy: bool = False  # the algorithm keeps its pooled counts to itself, so `refresh` has to pool them again


def is_pooled(algorithm: Algorithm) -> bool | None:
    """Whether it pools the stages. None where it may, does not say, and cannot be seen to."""
    return _is_seen_to_pool(algorithm) if algorithm.pooled is None and algorithm.batchable else algorithm.pooled


@once_per_job
def _is_seen_to_pool(algorithm: Algorithm) -> bool | None:
    """Whether its output at the start responds to data of the later stages alone. None if it responds to none."""
    mdp, found = MDP(np.full((3, 2, 2, 2), 0.5), np.full((2, 2), 0.01)), []
    aim: dict[str, Any] = {"epsilon": 1e-9} if algorithm.stops else {"episodes": LONG_RUN}
    try:
        run = Simulation(algorithm, mdp, Settings("exact", 0.1, **aim))
        for stages in [0, 0, 0], [0, 1, 1], [1, 0, 0]:
            run.guarded(feed_rows, rows_of_batches(np.multiply.outer([stages], np.full((2, 2, 2), 10**13))))
            found.append(run.out.error_bound if "error_bound" in algorithm.outputs else run.out.upper[0, 0])
    except InputError:  # it may be made for one model
        return None
    if found[1] < found[0]:
        return True
    return False if found[2] < found[1] == found[0] else None


def estimate_of(simulation: Simulation) -> EstimatedModel:
    """A live view. An algorithm that is not known to pool gets the estimate by stage."""
    algorithm, mdp, learner = simulation.algorithm, simulation.mdp, simulation.learner
    source: Any = learner.state.sweep if isinstance(learner, Runner) else simulation.data
    rows = {name: getattr(source, name).ravel() for name in (*_ROWS, "rewards")}
    strides: dict[str, Any] = {name: getattr(source, name, mdp.S) for name in ("stride", "reward_stride")}
    is_copy = source is simulation.data and bool(is_pooled(algorithm)) and mdp.stationary
    if is_copy:
        offsets, states = mdp.lists.offsets, mdp.lists.states
        rows = {name: np.zeros(mdp.S * mdp.A) for name in ("visits", "rewards")} | {"counts": np.zeros(len(states))}
        rows |= {"first": offsets[:-1].copy(), "seen": np.diff(offsets), "successors": states.copy()}
        strides = dict.fromkeys(strides, 0)
    elif not algorithm.learns_rewards:
        rows["rewards"] = simulation.run.true_model.rewards.ravel()
    return EstimatedModel(**rows, **strides, is_copy=is_copy)


@inlined_kernel
def pair_of(estimate: EstimatedModel, run: Run, h: int, s: int, a: int) -> int:
    """The row of a cell."""
    return (h * estimate.stride + s) * run.data.A + a


@kernel
def refresh(estimate: EstimatedModel, run: Run) -> None:
    """Call this before reading the estimate."""
    if not estimate.is_copy:
        return
    model, data = run.true_model, run.data
    for pair in range(len(estimate.visits)):
        (s, a), n, paid = divmod(pair, data.A), 0.0, 0.0
        for h in range(data.H):
            n += data.visits[h, s, a]
            paid += data.visits[h, s, a] * (data.rewards[h, s, a] if run.observes_rewards else model.rewards[h, s, a])
        estimate.visits[pair], estimate.rewards[pair] = n, paid / n
        for entry in range(model.offsets[pair], model.offsets[pair + 1] if n > 0 else 0):
            estimate.counts[entry] = 0.0
            for h in range(data.H):
                estimate.counts[entry] += count_of(run, h, s, a, entry)
    data.work += 2 * data.visits.size + 3 * run.distinct


@allocating_kernel
def counts_of(estimate: EstimatedModel, run: Run, keeps_to_paths: bool) -> Successors:
    """The counts at each stage. An unvisited pair's row is empty, which stands for the uniform distribution.

    With `keeps_to_paths` that row counts each of the pair's true successors once instead.
    """
    model = run.true_model
    offsets = np.zeros(run.data.visits.size + 1, np.int64)
    room = estimate.seen.sum() * (1 if estimate.stride else model.H) + keeps_to_paths * len(run.places)
    states, weights, size = np.empty(room, np.int64), np.empty(room), 0
    for cell in range(len(offsets) - 1):
        h, s, a = cell // (model.S * model.A), cell // model.A % model.S, cell % model.A
        pair, row = pair_of(estimate, run, h, s, a), row_of(model, h, s, a)
        for slot in range(estimate.first[pair], estimate.first[pair] + estimate.seen[pair]):
            if estimate.counts[slot] > 0:
                states[size], weights[size] = estimate.successors[slot], estimate.counts[slot]
                size += 1
        is_filled_in = keeps_to_paths and estimate.visits[pair] == 0
        for entry in range(model.offsets[row], model.offsets[row + 1] if is_filled_in else 0):
            states[size], weights[size] = model.states[entry], 1.0
            size += 1
        offsets[cell + 1] = size
    return Successors(offsets, states[:size], weights[:size], model.H, model.S, model.A)


@kernel
def normalise(counts: Successors) -> None:
    """Turn counts into p̂."""
    for row in range(len(counts.offsets) - 1):
        total = 0.0
        for entry in range(counts.offsets[row], counts.offsets[row + 1]):
            total += counts.probabilities[entry]
        for entry in range(counts.offsets[row], counts.offsets[row + 1]):
            counts.probabilities[entry] /= total
