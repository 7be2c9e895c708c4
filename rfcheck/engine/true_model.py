"""The true model and the state of a run, as the compiled engines and the claims' monitors hold them."""

import weakref

import numpy as np

from rfcheck.algorithms.state import Data, Outputs
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.mdp.model import MDP
from rfcheck.native.calls import Call
from rfcheck.native.structs import FixedFloats1, FixedInts1, Floats1, Floats2, Floats3, Ints1, Struct, Words1
from rfcheck.planning.values import plan


class TrueModel(Struct):
    """The truth, which no algorithm sees. The successor lists are those of `Successors`."""

    S: int
    A: int
    H: int
    start: int
    stages: int
    offsets: FixedInts1
    states: FixedInts1
    probabilities: FixedFloats1
    cumulative: Floats1  # each entry's probability plus those before it in its row
    shares: Floats1  # each entry's probability, given that no entry before it in its row is drawn
    rewards: Floats3  # zeros if the model has none
    noisy_rewards: bool
    optimal: Floats2  # V*, of shape (H + 1, S)
    optimal_q: Floats3
    capacity: int  # room that the counts can need


class Run(Struct):
    """One run in progress. After each replanning, monitors read its `true_model`, `data`, `out` and `batch`."""

    true_model: TrueModel
    data: Data
    out: Outputs
    random: Words1
    observe: Call
    replan: Call
    act: Call
    monitors: Ints1  # addresses of calls
    places: Ints1  # for each true transition of each stage: 1 + its place in its cell's counts, or 0 if unseen
    mass: Floats2  # scratch: two rows over states
    marks: Ints1  # rising episodes that no batch runs past
    eta: float  # 0 on the exact engine
    last_episode: int
    observes_rewards: bool
    hides_rewards: bool
    may_stop: bool
    batch: int = 0  # how many episodes the current policy is about to play; 0 at the end
    used: int = 0  # of the counts' room
    distinct: int = 0  # transitions seen
    earned: float = 0.0  # the sum of the mean rewards of the cells played
    unsettled: int = -1  # if it is set to the number of monitors, the run ends once each has called `settle`
    calling: int = 0  # which of observe, replan and act is running, from 1


@inlined_kernel
def row_of(true_model: TrueModel, h: int, s: int, a: int) -> int:
    """The row of a cell in the true model's successor lists."""
    return ((h if true_model.stages > 1 else 0) * true_model.S + s) * true_model.A + a


@inlined_kernel
def place_of(run: Run, h: int, entry: int) -> int:
    """The index in `run.places` of an entry of the true model's lists."""
    return entry if run.true_model.stages > 1 else h * len(run.true_model.states) + entry


@inlined_kernel
def count_of(run: Run, h: int, s: int, a: int, entry: int) -> float:
    """How often this entry of the cell's true row has been drawn."""
    place = run.places[place_of(run, h, entry)]
    return run.data.counts[run.data.first[h, s, a] + place - 1] if place else 0.0


@inlined_kernel
def true_mean(true_model: TrueModel, h: int, s: int, a: int, values: np.ndarray) -> float:
    """p·values."""
    row, total = row_of(true_model, h, s, a), 0.0
    for entry in range(np.uint64(true_model.offsets[row]), np.uint64(true_model.offsets[row + 1])):
        total += true_model.probabilities[entry] * values[np.uint64(true_model.states[entry])]
    return total


@inlined_kernel
def settle(run: Run) -> None:
    """For a monitor to call, once, when the rest of the run can no longer change its finding."""
    run.unsettled -= 1


_TRUE_MODELS: weakref.WeakKeyDictionary[MDP, TrueModel] = weakref.WeakKeyDictionary()


def true_model_of(mdp: MDP) -> TrueModel:
    """The compiled form of a model with one start state. Its runs share it."""
    if mdp not in _TRUE_MODELS:
        _TRUE_MODELS[mdp] = _build(mdp)
    return _TRUE_MODELS[mdp]


def _build(mdp: MDP) -> TrueModel:
    lists, shape = mdp.lists, (mdp.H, mdp.S, mdp.A)
    rewards = np.zeros(shape) if mdp.rewards is None else np.array(mdp.rewards, order="C")
    best = plan(mdp, rewards)
    # Rows double as they fill, from 2, and leave their old room behind.
    room = 2 ** (np.ceil(np.log2(np.maximum(np.diff(lists.offsets), 2))) + 1) - 2
    true_model = TrueModel(
        S=mdp.S,
        A=mdp.A,
        H=mdp.H,
        start=int(mdp.start),
        stages=lists.stages,
        offsets=lists.offsets,
        states=lists.states,
        probabilities=lists.probabilities,
        cumulative=np.empty(len(lists.states)),
        shares=np.empty(len(lists.states)),
        rewards=rewards,
        noisy_rewards=mdp.noisy_rewards,
        optimal=np.array(best.V),
        optimal_q=np.array(best.Q),
        capacity=int(room.sum()) * (mdp.H // lists.stages),
    )
    _accumulate(true_model)
    return true_model


@kernel
def _accumulate(true_model: TrueModel) -> None:
    for row in range(len(true_model.offsets) - 1):
        first, end = true_model.offsets[row], true_model.offsets[row + 1]
        before = after = 0.0
        for step in range(end - first):
            before += true_model.probabilities[first + step]
            true_model.cumulative[first + step] = before
            after += true_model.probabilities[end - 1 - step]  # summed from the far end, which keeps a tiny tail exact
            true_model.shares[end - 1 - step] = true_model.probabilities[end - 1 - step] / after
