"""Upper values lie above V* and Q*, and lower values below them, at every episode."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.arrays import Floats
from rfcheck.claims.case import Case
from rfcheck.claims.estimate import EstimatedModel, estimate_of, is_pooled, pair_of, refresh
from rfcheck.claims.monitor import Detail, Measurement, Place
from rfcheck.claims.run_claim import RunClaim
from rfcheck.claims.tightest import Tally, TightestMoment, hold, is_due
from rfcheck.claims.trivial import largest_values, reachable
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, true_model_of
from rfcheck.jit import kernel
from rfcheck.judge import thresholds
from rfcheck.mdp.model import MDP
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.indexing import flat
from rfcheck.native.structs import Floats1, Struct
from rfcheck.planning.values import plan

# Slack costs a backup of its own, so it is measured each time the run has grown by this factor.
_SLACK_SPACING = 1.05


class Truth(Struct):
    """What the claim compares an algorithm's values with, in flat tables. The runs of a case share it."""

    values: Floats1  # V* or Q*; NaN where the claim says nothing
    largest: Floats1  # the trivial bound on each; NaN there too
    by_action: bool
    first_side: int  # side 0 is the upper bound, and side 1 the lower
    last_side: int


class OptimismState(Struct):
    tally: Tally
    truth: Truth
    estimate: EstimatedModel
    estimated: Floats1  # optimal values under the algorithm's estimate, with no bonus
    estimated_q: Floats1


@kernel
def step(memory: OptimismState, run: Run) -> None:
    tally, truth, values, data = memory.tally, memory.truth, memory.truth.values, run.data
    if not is_due(tally, run):
        return
    upper = flat(run.out.q_upper) if truth.by_action else flat(run.out.upper)
    lower = flat(run.out.q_lower) if truth.by_action else flat(run.out.lower)
    least, worst, bound, share = math.inf, 0, math.inf, 0.0
    for side in range(truth.first_side, truth.last_side + 1):
        bounds, sign = lower if side else upper, 1.0 - 2 * side
        for i in range(len(values)):
            margin = sign * (bounds[i] - values[i])
            if not margin >= least:
                if margin < least:
                    least, worst, bound = margin, i, bounds[i]
                elif math.isnan(bounds[i]):
                    run.batch = 0
                    return
        data.work += len(values) * truth.by_action
    tally.margin, violated = min(tally.margin, least), least < -thresholds.VALUE
    if violated or data.episodes >= tally.next_measure or run.batch == 0:
        tally.next_measure = _SLACK_SPACING * data.episodes
        _estimate(memory, run)
        # The largest share of the room between the plain estimate and a non-vacuous bound that the truth uses up.
        estimates = memory.estimated_q if truth.by_action else memory.estimated
        for side in range(truth.first_side, truth.last_side + 1):
            bounds, sign = lower if side else upper, 1.0 - 2 * side
            for i in range(len(values)):
                over_trivial = (sign * bounds[i] + side * truth.largest[i] + thresholds.VALUE) / truth.largest[i]
                error, room = sign * (values[i] - estimates[i]), sign * (bounds[i] - estimates[i])
                if truth.largest[i] > 0:
                    tally.over_trivial = min(tally.over_trivial, over_trivial)
                if over_trivial < 1 and error > thresholds.VALUE:
                    share = max(share, error / room if room > 0 else math.inf)
    elif len(tally.grid) == 0:
        return
    state, action = (worst // data.A, worst % data.A) if truth.by_action else (worst, -1)
    hold(tally, run, violated, share, values[worst], bound, (state // data.S, state % data.S, action))


@kernel
def _estimate(memory: OptimismState, run: Run) -> None:
    """Plan on r̂ and p̂. A pair with no data has no estimate to be wrong, and takes Q*."""
    data, estimate, V, S, A = run.data, memory.estimate, memory.estimated, run.data.S, run.data.A
    refresh(estimate, run)
    entries = 0
    for h in range(data.H - 1, -1, -1):
        for s in range(S):
            best = 0.0
            for a in range(A):
                pair, q = pair_of(estimate, run, h, s, a), run.true_model.optimal_q[h, s, a]
                if estimate.visits[pair] > 0:
                    q, entries = 0.0, entries + estimate.seen[pair]
                    for slot in range(estimate.first[pair], estimate.first[pair] + estimate.seen[pair]):
                        q += estimate.counts[slot] * V[(h + 1) * S + estimate.successors[slot]]
                    q = estimate.rewards[(h * estimate.reward_stride + s) * A + a] + q / estimate.visits[pair]
                memory.estimated_q[(h * S + s) * A + a], best = q, max(best, q)
            V[h * S + s] = best
    data.work += 2 * data.visits.size + entries + 2 * len(memory.truth.values)


@once_per_job
def _truth(algorithm: Algorithm, mdp: MDP, outputs: frozenset[str]) -> Truth:
    model, by_action = true_model_of(mdp), bool(outputs & {"q_upper", "q_lower"})
    # A limit on the total reward says nothing of the paths that cannot occur.
    covered = np.where(reachable(mdp)[:-1] if algorithm.total_reward else True, np.ones((mdp.H, mdp.S)), math.nan)
    return Truth(
        values=(model.optimal_q * covered[..., None] if by_action else model.optimal[:-1] * covered).ravel(),
        largest=(largest_values(algorithm, mdp) * covered).repeat(mdp.A if by_action else 1),
        by_action=by_action,
        first_side=outputs.isdisjoint({"upper", "q_upper"}),
        last_side=not outputs.isdisjoint({"lower", "q_lower"}),
    )


class _Guard:
    """Lets runs be played side by side: between two measurements of the slack, only the least V̂ matters."""

    def __init__(self, tally: Tally, optimal: Floats) -> None:
        self.tally, self.optimal = tally, np.where(np.isnan(optimal), -math.inf, optimal)
        self.lowest_allowed = self.optimal - thresholds.VALUE

    def lower_bounds(self) -> Floats | None:
        return None if self.tally.violated else self.lowest_allowed

    def next_look(self) -> float:
        return self.tally.next_measure

    def skipped(self, lowest: Floats) -> None:
        least = float((lowest - self.optimal).min())
        if least >= -thresholds.VALUE:  # a violation is left for the monitor, which memory its place
            self.tally.margin = min(self.tally.margin, least)


class _OptimismMonitor(TightestMoment):
    kernel = staticmethod(step)

    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.output, self.truth = max(case.claim.needs), _truth(case.algorithm, case.mdp, case.claim.needs)
        if self.output == "upper" and not self.grid:
            self.guard = _Guard(self.tally, self.truth.values.reshape(case.mdp.H, case.mdp.S))

    def bind(self, simulation: Simulation) -> OptimismState:
        H, S, A = simulation.data.visits.shape
        scratch = {"estimated": np.zeros((H + 1) * S), "estimated_q": np.zeros(H * S * A)}
        return OptimismState(tally=self.tally, truth=self.truth, estimate=estimate_of(simulation), **scratch)

    def traced(self, simulation: Simulation) -> tuple[float, float, float]:
        start = simulation.data.start
        optimal = float(simulation.run.true_model.optimal[0, start])
        return float(getattr(simulation.out, self.output)[0, start].max()), optimal, optimal

    def measure(self, simulation: Simulation, **own: Any) -> Measurement:
        tally, algorithm = self.tally, self.case.algorithm
        if is_pooled(algorithm) is None:
            own["slack"] = None
        if not tally.violated:
            own["bound"], own["measured"], _ = self.traced(simulation)
        if not tally.violated and self.output == "upper":
            own["metrics"] = {"excess at the start": own["bound"] - own["measured"]}
        if tally.over_trivial >= 1 and "width" in algorithm.outputs:
            tally.over_trivial = max(tally.over_trivial, self._widths_over_room(simulation))
        return super().measure(simulation, **own)

    def _widths_over_room(self, simulation: Simulation) -> float:
        """A capped value does not show how far it is from leaving its cap. Its bonus does."""
        room = largest_values(self.case.algorithm, self.case.mdp)[..., None] - simulation.run.true_model.optimal_q
        factors = np.divide(simulation.out.width, room, out=np.full(room.shape, math.inf), where=room > 0).max(axis=2)
        return float(factors.min()) if factors.min() < math.inf else 1.0


def _true_value(mdp: MDP, place: Place, evidence: Mapping[str, Any]) -> float:
    best = plan(mdp, backend="reference")
    return float(best.V[place.stage, place.state] if place.action is None else best.Q[place[1:]])


_claim = partial(
    RunClaim, monitor=_OptimismMonitor, time_uniform=True, scalable=True, margin="values", recheck=_true_value
)
_LIKELY, _BRACKET = "With probability at least 1 − δ,", "Ménard et al. (2021), Lemma 5"
CLAIMS = (
    _claim(
        id="optimism",
        statement=f"{_LIKELY} V̂ ≥ V* at every episode, stage and state.",
        source="Wang, Lecture 9, Lemmas 3 and 4",
        sides=("V*", "V̂"),
        needs=frozenset({"upper"}),
    ),
    _claim(
        id="pessimism",
        statement=f"{_LIKELY} the lower value is at most V* at every episode, stage and state.",
        source=_BRACKET,
        sides=("V*", "the lower value"),
        needs=frozenset({"lower"}),
        two_sided=True,
    ),
    _claim(
        id="q-optimism",
        statement=f"{_LIKELY} the upper Q is at least Q* at every episode and cell.",
        source=_BRACKET,
        sides=("Q*", "the upper Q"),
        needs=frozenset({"q_upper"}),
    ),
    _claim(
        id="q-pessimism",
        statement=f"{_LIKELY} the lower Q is at most Q* at every episode and cell.",
        source=_BRACKET,
        sides=("Q*", "the lower Q"),
        needs=frozenset({"q_lower"}),
        two_sided=True,
    ),
    _claim(
        id="q-bracket",
        statement=f"{_LIKELY} Q* lies between the lower and upper Q at every episode and cell.",
        source=_BRACKET,
        sides=("Q*", "the nearer end of its bracket"),
        needs=frozenset({"q_upper", "q_lower"}),
        two_sided=True,
    ),
)
