"""Claims about a dataset that an algorithm collects with a pool of policies: its episodes with a randomised policy."""

import weakref

import numpy as np

from rfcheck.algorithms.state import RANDOMISED
from rfcheck.arrays import Floats
from rfcheck.claims.accuracy import final_loss
from rfcheck.claims.claim import Case, Claim, Detail, Measurement, Monitor
from rfcheck.engine.compiled import action_probability, action_range
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, row_of
from rfcheck.jit import kernel
from rfcheck.mdp.limits import check_transitions
from rfcheck.mdp.model import MDP
from rfcheck.native.structs import Floats2, Floats3, Floats4, Struct
from rfcheck.oracles.value_error import worst_value_error
from rfcheck.planning.api import plan

_ORACLE_EFFORT = 0.005


class Law(Struct):
    expected: Floats3  # the dataset's expected visits, given its policies
    mass: Floats2  # the current policy's law of the state
    episodes: float = 0.0


class Counts(Struct):
    counts: Floats4
    is_collecting: bool = False


@kernel
def _is_collecting(run: Run) -> bool:
    for h in range(run.true_model.H):
        for s in range(run.true_model.S):
            if run.out.policy[h, s] == RANDOMISED:
                return run.batch > 0
    return False


@kernel
def law_monitor(notes: Law, run: Run) -> None:
    if not _is_collecting(run):
        return
    true_model, mass = run.true_model, notes.mass
    notes.episodes += 1
    mass[0, true_model.start] = 1.0
    for h in range(true_model.H):
        for s in range(true_model.S):
            first, end = action_range(run, h, s)
            for a in range(first, end):
                d, row = mass[h, s] * action_probability(run, h, s, a), row_of(true_model, h, s, a)
                notes.expected[h, s, a] += d
                for entry in range(true_model.offsets[row], true_model.offsets[row + 1]):
                    mass[h + 1, true_model.states[entry]] += d * true_model.probabilities[entry]
            mass[h, s] = 0.0
    run.data.work += 4 * true_model.H * true_model.S + len(run.places) / true_model.A


@kernel
def count_monitor(notes: Counts, run: Run) -> None:
    steps = run.data.steps
    for h in range(run.true_model.H if notes.is_collecting else 0):
        notes.counts[h, steps[h, 1], steps[h, 2], steps[h, 3]] += 1
    notes.is_collecting = _is_collecting(run)


_REACH: weakref.WeakKeyDictionary[MDP, Floats] = weakref.WeakKeyDictionary()


def best_reach(mdp: MDP) -> Floats:
    """(H, S): the largest probability with which any policy is in the state at the stage."""
    if mdp not in _REACH:
        reach, reward = np.zeros((mdp.H, mdp.S)), np.zeros((mdp.H, mdp.S, mdp.A))
        for target in np.ndindex(reach.shape):
            reward[target] = 1.0
            reach[target], reward[target] = plan(mdp, reward).value, 0.0
        _REACH[mdp] = reach
    return _REACH[mdp]


class _Coverage(Monitor):
    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        H, S, A = case.mdp.H, case.mdp.S, case.mdp.A
        self.notes = Law(expected=np.zeros((H, S, A)), mass=np.zeros((H + 1, S)))
        self.step = law_monitor, self.notes

    def conclude(self, simulation: Simulation) -> Measurement:
        reach, expected = best_reach(self.case.mdp), self.notes.expected
        allowed = 2 * expected.size * expected.min(axis=2) / max(self.notes.episodes, 1.0)
        missed = float(reach[reach > allowed].max(initial=0.0))
        metrics = {"least 2SAH·μ ÷ reach": float((allowed[reach > 0] / reach[reach > 0]).min())}
        return final_loss(self.case, simulation, missed, missed, ceiling=1.0, metrics=metrics)


class _Error(Monitor):
    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        H, S, A = case.mdp.H, case.mdp.S, case.mdp.A
        check_transitions(H * S * A * S, "The dataset")
        self.notes = Counts(counts=np.zeros((H, S, A, S)))
        self.step = count_monitor, self.notes

    def conclude(self, simulation: Simulation) -> Measurement:
        counts, mdp = self.notes.counts, self.case.mdp
        counts = counts + (counts.sum(axis=3, keepdims=True) == 0)
        p_hat = counts / counts.sum(axis=3, keepdims=True)
        worst = worst_value_error(mdp, p_hat, rewards=self.case.guarantee.rewards, effort=_ORACLE_EFFORT)
        return final_loss(self.case, simulation, worst.lower, worst.upper, ceiling=mdp.H)


_HYPOTHESES = "The dataset is made of the episodes whose policy is randomised."
CLAIMS = (
    Claim(
        id="coverage",
        statement=(
            "With probability at least 1 − δ, each stage and state that some policy reaches with a probability z above "
            "the bound has, for every action, a probability of at least z/(2SAH) under the dataset's policies."
        ),
        source="Jin et al. (2020), Theorem 3.3",
        hypotheses=_HYPOTHESES,
        sides=("the largest reach of a state left uncovered", "its bound"),
        monitor=_Coverage,
        needs_bound=True,
        exact_only=True,
    ),
    Claim(
        id="dataset-error",
        statement=(
            "With probability at least 1 − δ, with p̂ from the dataset alone, |V̂^π − V^π| at the start is at most the "
            "bound, for every policy and reward."
        ),
        source="Jin et al. (2020), Lemma 3.6",
        hypotheses=_HYPOTHESES,
        sides=("|V̂^π − V^π|", "its bound"),
        monitor=_Error,
        needs_bound=True,
        exact_only=True,
    ),
)
