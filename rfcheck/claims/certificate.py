"""A certificate: the algorithm's own bound on the loss of the policy that it would recommend."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rfcheck.algorithms.state import ASK
from rfcheck.arrays import Ints
from rfcheck.claims.monitor import Detail, Measurement
from rfcheck.claims.run_claim import RunClaim
from rfcheck.claims.tightest import Tally, TightestMoment, hold, is_due
from rfcheck.claims.trivial import worst_loss
from rfcheck.engine.regret_sum import Losses, blank_losses, policy_loss
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.jit import kernel
from rfcheck.judge import thresholds
from rfcheck.mdp.model import MDP
from rfcheck.native.structs import Struct
from rfcheck.planning.values import evaluate, plan


def completed(recommendation: ArrayLike, mdp: MDP) -> Ints:
    """The recommended policy, with an optimal action wherever it leaves the choice open by holding ASK."""
    given = np.asarray(recommendation)
    return np.where(given == ASK, plan(mdp).policy, given) if (given == ASK).any() else given


def reference_loss(mdp: MDP, recommendation: ArrayLike) -> float:
    """The loss of a recommendation, by the reference planner."""
    policy = completed(recommendation, mdp)
    return plan(mdp, backend="reference").value - evaluate(mdp, policy, backend="reference").value


class CertificateState(Struct):
    tally: Tally
    losses: Losses
    trivial: float


@kernel
def step(memory: CertificateState, run: Run) -> None:
    tally, bound = memory.tally, run.out.gap_bound
    if math.isnan(bound):
        run.batch = 0
    elif is_due(tally, run):
        loss = policy_loss(memory.losses, run, run.out.recommendation, 0.0) if bound < run.data.H else 0.0
        if memory.trivial > 0:
            tally.over_trivial = min(tally.over_trivial, bound / memory.trivial)
        if bound < run.data.H:
            tally.margin = min(tally.margin, bound - loss)
        ratio = loss / max(bound, 0.0) if loss > thresholds.VALUE else 0.0
        hold(tally, run, not loss <= bound + thresholds.VALUE, ratio, loss, bound, (0, run.data.start, -1))


class _CertificateMonitor(TightestMoment):
    kernel = staticmethod(step)

    def bind(self, simulation: Simulation) -> CertificateState:
        self.losses = blank_losses(self.case.mdp)
        return CertificateState(tally=self.tally, losses=self.losses, trivial=worst_loss(self.case.mdp))

    def traced(self, simulation: Simulation) -> tuple[float, float, float]:
        loss = reference_loss(self.case.mdp, simulation.out.recommendation)
        return simulation.out.gap_bound, loss, loss

    def measure(self, simulation: Simulation, **own: Any) -> Measurement:
        if math.isnan(self.tally.left):  # the planner names the cell that holds no action
            reference_loss(self.case.mdp, self.losses.policy)
        evidence = {"policy": self.losses.policy.tolist()} if self.detail == Detail.EVIDENCE else {}
        return super().measure(simulation, evidence=evidence)


CLAIMS = (
    RunClaim(
        id="certificate",
        statement=(
            "With probability at least 1 − δ, at every episode, V* − V^π at the start is at most the gap bound, "
            "for the policy π that the algorithm would then recommend."
        ),
        source="Ménard et al. (2021), Lemma 2",
        sides=("V* − V^π", "the gap bound"),
        needs=frozenset({"gap_bound", "recommendation"}),
        monitor=_CertificateMonitor,
        time_uniform=True,
        scalable=True,
        recheck=lambda mdp, place, evidence: reference_loss(mdp, evidence["policy"]),
    ),
)
