"""How far a run's estimate p̂ is from the truth, in the forms that the value-error and PAC claims need."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rfcheck.algorithms.state import Data, count_lists
from rfcheck.arrays import Floats, Ints
from rfcheck.engine.true_model import Run, count_of, row_of
from rfcheck.jit import allocating_kernel, inlined_kernel, kernel
from rfcheck.mdp.model import MDP
from rfcheck.mdp.successors import Successors, entry_rows
from rfcheck.oracles.bracket import Bracket


@kernel
def error_ceiling(run: Run, U: Floats, greedy: Ints) -> float:
    """A proved upper end of the value error, for one backup: U = max_a [(H−1−h)·TV(p̂, p) + Σ min(p̂, p)·U′].

    It fills the (H, S) tables `U`, whose last stage must be 0, and `greedy`, the policy that attains it.
    """
    true_model, data = run.true_model, run.data
    for h in range(true_model.H - 2, -1, -1):
        for s in range(true_model.S):
            U[h, s] = 0.0
            if h == 0 and s != true_model.start:
                continue
            if _is_unvisited(data, h, s):  # its rows are not read, since only an unvisited pair can lead here
                U[h, s] = true_model.H - 1 - h
                continue
            for a in range(true_model.A):
                n, row, missing, shared = data.visits[h, s, a], row_of(true_model, h, s, a), 0.0, 0.0
                share = 1 / n if n > 0 else 0.0
                for entry in range(true_model.offsets[row], true_model.offsets[row + 1]):
                    p = true_model.probabilities[entry]
                    common = min(p, count_of(run, h, s, a, entry) * share if n > 0 else 1 / true_model.S)
                    missing += p - common
                    shared += common * U[h + 1, true_model.states[entry]]
                if (true_model.H - 1 - h) * missing + shared > U[h, s]:
                    U[h, s], greedy[h, s] = (true_model.H - 1 - h) * missing + shared, a
                data.work += 2 * (true_model.offsets[row + 1] - true_model.offsets[row])
    data.work += data.visits.size
    return U[0, true_model.start]


@inlined_kernel
def _is_unvisited(data: Data, h: int, s: int) -> bool:
    visits = 0.0
    for a in range(data.A):
        visits += data.visits[h, s, a]
    return visits == 0


def current_ceiling(run: Run) -> float:
    """`error_ceiling`, for a caller that needs none of its tables."""
    shape = run.true_model.H, run.true_model.S
    return error_ceiling(run, np.zeros(shape), np.zeros(shape, np.int64))


@allocating_kernel
def both_kernels(run: Run) -> tuple[Successors, Successors]:
    """p and p̂ as successor lists."""
    true_model, data = run.true_model, run.data
    offsets, states = np.zeros(data.visits.size + 1, np.int64), np.empty(run.distinct, np.int64)
    probabilities, entry = np.empty(run.distinct), 0
    for h in range(true_model.H):
        for s in range(true_model.S):
            for a in range(true_model.A):
                for slot in range(data.first[h, s, a], data.first[h, s, a] + data.seen[h, s, a]):
                    states[entry], probabilities[entry] = (
                        data.successors[slot],
                        data.counts[slot] / data.visits[h, s, a],
                    )
                    entry += 1
                offsets[(h * true_model.S + s) * true_model.A + a + 1] = entry
    true = Successors(
        true_model.offsets, true_model.states, true_model.probabilities, true_model.stages, true_model.S, true_model.A
    )
    return true, Successors(offsets, states, probabilities, true_model.H, true_model.S, true_model.A)


def worst_case_evidence(data: Data, worst: Bracket) -> dict[str, Any]:
    """The counts, as rows (h, s, a, next state, count), with the policy and reward that attain the lower end."""
    lists = count_lists(data)
    cells = np.unravel_index(entry_rows(lists), data.visits.shape)
    counts = np.column_stack([*cells, lists.states, lists.probabilities.astype(np.int64)])
    return {"counts": counts.tolist(), "policy": worst.policy.tolist(), "reward": worst.reward.tolist()}


def estimated_model(mdp: MDP, evidence: Mapping[str, Any]) -> MDP:
    """The empirical model of the counts in a witness, with its reward."""
    counts = np.zeros((mdp.H, mdp.S, mdp.A, mdp.S))
    for h, s, a, following, count in evidence["counts"]:
        counts[h, s, a, following] = count
    counts[counts.sum(axis=3) == 0] = 1.0
    return MDP(counts / counts.sum(axis=3, keepdims=True), evidence["reward"], mdp.start)
