"""Claims about a dataset that an algorithm collects with a pool of policies: its episodes with a randomised policy."""

import numpy as np

from rfcheck.algorithms.state import RANDOMISED
from rfcheck.arrays import Floats
from rfcheck.claims.case import Case
from rfcheck.claims.costs import final_loss
from rfcheck.claims.derived import Derived, blank_derived, occupy
from rfcheck.claims.model_error import over_rewards
from rfcheck.claims.monitor import Measurement, Monitor
from rfcheck.claims.run_claim import RunClaim
from rfcheck.claims.trivial import largest_return, per_model, total_of
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.jit import kernel
from rfcheck.mdp.limits import check_transitions
from rfcheck.mdp.model import MDP
from rfcheck.native.indexing import flat
from rfcheck.native.structs import Floats4, Struct
from rfcheck.oracles.value_error import worst_value_error
from rfcheck.planning.values import plan

_ORACLE_EFFORT = 0.005


class Dataset(Struct):
    law: Derived  # its pseudo-counts are the dataset's expected visits, given its policies
    counts: Floats4
    episodes: float = 0.0
    is_collecting: bool = False


@kernel
def step(dataset: Dataset, run: Run) -> None:
    steps, was_collecting, dataset.is_collecting = run.data.steps, dataset.is_collecting, False
    for h in range(len(dataset.counts) if was_collecting else 0):
        dataset.counts[h, steps[h, 1], steps[h, 2], steps[h, 3]] += 1
    for action in flat(run.out.policy):
        dataset.is_collecting |= action == RANDOMISED
    dataset.episodes += was_collecting
    if len(dataset.law.occupancy) and (was_collecting or dataset.is_collecting):
        occupy(dataset.law, run, int(was_collecting))


@per_model
def best_reach(mdp: MDP) -> Floats:
    """(H, S): the largest probability with which any policy is in the state at the stage."""
    reach, reward = np.zeros((mdp.H, mdp.S)), np.zeros((mdp.H, mdp.S, mdp.A))
    for target in np.ndindex(reach.shape):
        reward[target] = 1.0
        reach[target], reward[target] = plan(mdp, reward).value, 0.0
    return reach


class _DatasetMonitor(Monitor):
    kernel = staticmethod(step)

    def bind(self, simulation: Simulation) -> Dataset:
        mdp, self.is_coverage = self.case.mdp, self.case.claim.id == "coverage"
        shape = (0 if self.is_coverage else mdp.H, mdp.S, mdp.A, mdp.S)
        check_transitions(int(np.prod(shape)), "The dataset")
        law = blank_derived(simulation, ["occupancy"] if self.is_coverage else [])
        self.dataset = Dataset(law=law, counts=np.zeros(shape))
        return self.dataset

    def conclude(self, simulation: Simulation) -> Measurement:
        return (_coverage if self.is_coverage else _error)(self.case, simulation, self.dataset)


def _coverage(case: Case, simulation: Simulation, dataset: Dataset) -> Measurement:
    reach, expected = best_reach(case.mdp), dataset.law.pseudo_counts
    allowed = 2 * expected.size * expected.min(axis=2) / max(dataset.episodes, 1.0)
    missed = float(reach[reach > allowed].max(initial=0.0))
    metrics = {"least 2SAH·μ ÷ reach": float((allowed[reach > 0] / reach[reach > 0]).min())}
    return final_loss(case, simulation, missed, missed, trivial=1.0, metrics=metrics)


def _error(case: Case, simulation: Simulation, dataset: Dataset) -> Measurement:
    mdp, total, is_unvisited = case.mdp, total_of(case), dataset.counts.sum(axis=3, keepdims=True) == 0
    counts = dataset.counts + is_unvisited * (True if total is None else mdp.transitions > 0)
    p_hat = counts / counts.sum(axis=3, keepdims=True)
    worst = over_rewards(worst_value_error, mdp, p_hat, case.claim.rewards, total, _ORACLE_EFFORT)
    return final_loss(case, simulation, worst.lower, worst.upper, trivial=largest_return(case))


_HYPOTHESES = "The dataset is made of the episodes whose policy is randomised."
CLAIMS = (
    RunClaim(
        id="coverage",
        statement=(
            "With probability at least 1 − δ, each stage and state that some policy reaches with a probability z above "
            "the bound has, for every action, a probability of at least z/(2SAH) under the dataset's policies."
        ),
        source="Jin et al. (2020), Theorem 3.3",
        hypotheses=_HYPOTHESES,
        sides=("the largest reach of a state left uncovered", "its bound"),
        monitor=_DatasetMonitor,
        needs_bound=True,
        exact_only=True,
    ),
    RunClaim(
        id="dataset-error",
        statement=(
            "With probability at least 1 − δ, with p̂ from the dataset alone, |V̂^π − V^π| at the start is at most the "
            "bound, for every policy and reward."
        ),
        source="Jin et al. (2020), Lemma 3.6",
        hypotheses=_HYPOTHESES,
        sides=("|V̂^π − V^π|", "its bound"),
        monitor=_DatasetMonitor,
        needs_bound=True,
        exact_only=True,
    ),
)
