"""Upper values lie above V* and Q*, and lower values below them, at every episode."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from rfcheck import tolerances
from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.state import empirical_mean
from rfcheck.arrays import Floats
from rfcheck.claims.claim import Case, Claim, Detail, Measurement, Place
from rfcheck.claims.tightest import Tally, TightestMoment, hold, is_due
from rfcheck.claims.trivial import largest_values, reachable
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, count_of, row_of, true_model_of
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.mdp.model import MDP
from rfcheck.native.fingerprint import once_per_job
from rfcheck.native.indexing import flat
from rfcheck.native.structs import Floats1, Floats2, Floats3, Struct
from rfcheck.planning.api import plan

# Slack costs a backup of its own, so it is measured each time the run has grown by this factor.
_SLACK_SPACING = 1.05


class Truth(Struct):
    """What the claim compares an algorithm's values with. The runs of a case share it."""

    values: Floats1  # V* or Q*, flat; NaN where the claim says nothing
    largest: Floats2  # the trivial bound on V*; NaN there too
    by_action: bool
    from_above: bool
    from_below: bool
    pooled: bool


class Notes(Struct):
    tally: Tally
    truth: Truth
    estimated: Floats2  # optimal values under the algorithm's estimate, with no bonus
    pooled_pairs: Floats3  # (S, A, 2): visits and the sum of rewards, over all stages
    pooled_counts: Floats1  # by entry of the true model


@kernel
def step(notes: Notes, run: Run) -> None:
    tally, truth, values = notes.tally, notes.truth, notes.truth.values
    if not is_due(tally, run):
        return
    upper = flat(run.out.q_upper) if truth.by_action else flat(run.out.upper)
    lower = flat(run.out.q_lower) if truth.by_action else flat(run.out.lower)
    least, worst, bound = math.inf, 0, math.inf
    for side in range(0 if truth.from_above else 1, 2 if truth.from_below else 1):
        bounds, sign = lower if side else upper, 1.0 - 2 * side
        for i in range(len(values)):
            margin = sign * (bounds[i] - values[i])
            if not margin >= least:
                if margin < least:
                    least, worst, bound = margin, i, bounds[i]
                elif math.isnan(bounds[i]):
                    run.batch = 0
                    return
        run.data.work += len(values) * truth.by_action
    tally.margin, violated, share = min(tally.margin, least), least < -tolerances.VALUE, 0.0
    if violated or run.data.episodes >= tally.next_measure or run.batch == 0:
        tally.next_measure, share = _SLACK_SPACING * run.data.episodes, _share_used(notes, run, upper, lower)
    elif len(tally.grid) == 0:
        return
    state, action = divmod(worst, run.data.A) if truth.by_action else (worst, -1)
    hold(tally, run, violated, share, values[worst], bound, (state // run.data.S, state % run.data.S, action))


@kernel
def _share_used(notes: Notes, run: Run, upper: Floats, lower: Floats) -> float:
    """The largest share of the room between the plain estimate and a bound that the truth uses up."""
    data, by_action, share = run.data, notes.truth.by_action, 0.0
    if notes.truth.pooled:
        _pool(notes, run)
    for h in range(data.H - 1, -1, -1):
        for s in range(data.S):
            best, state = 0.0, h * data.S + s
            for a in range(data.A):
                q = _estimated_q(notes, run, h, s, a)
                best = max(best, q)
                if by_action:
                    share = max(share, _share(notes, upper, lower, state * data.A + a, q, notes.truth.largest[h, s]))
            notes.estimated[h, s] = best
            if not by_action:
                share = max(share, _share(notes, upper, lower, state, best, notes.truth.largest[h, s]))
    data.work += (2 + 2 * by_action) * data.visits.size + run.distinct
    return share


@inlined_kernel
def _share(notes: Notes, upper: Floats, lower: Floats, i: int, estimate: float, largest: float) -> float:
    truth, share = notes.truth, 0.0
    for side in range(0 if truth.from_above else 1, 2 if truth.from_below else 1):
        bound, sign = lower[i] if side else upper[i], 1.0 - 2 * side
        if largest > 0:  # a trivial bound is never crossed, however close the truth comes
            over_trivial = ((largest - bound if side else bound) + tolerances.VALUE) / largest
            notes.tally.over_trivial = min(notes.tally.over_trivial, over_trivial)
            error, room = sign * (truth.values[i] - estimate), sign * (bound - estimate)
            if over_trivial < 1 and error > tolerances.VALUE:
                share = max(share, error / room if room > 0 else math.inf)
    return share


@inlined_kernel
def _estimated_q(notes: Notes, run: Run, h: int, s: int, a: int) -> float:
    """r̂ + p̂·V′. A pair with no data has no estimate to be wrong, and takes Q*."""
    model, data, later = run.true_model, run.data, notes.estimated[h + 1]
    n = notes.pooled_pairs[s, a, 0] if notes.truth.pooled else data.visits[h, s, a]
    if n == 0:
        return model.optimal_q[h, s, a]
    if not notes.truth.pooled:
        reward = data.rewards[h, s, a] if run.observes_rewards else model.rewards[h, s, a]
        return reward + empirical_mean(data, h, s, a, later)
    total, row = notes.pooled_pairs[s, a, 1], row_of(model, h, s, a)
    for entry in range(model.offsets[row], model.offsets[row + 1]):
        total += notes.pooled_counts[entry] * later[model.states[entry]]
    return total / n


@inlined_kernel
def _pool(notes: Notes, run: Run) -> None:
    model, data = run.true_model, run.data
    for s in range(data.S):
        for a in range(data.A):
            n, paid, row = 0.0, 0.0, row_of(model, 0, s, a)
            for h in range(data.H):
                n += data.visits[h, s, a]
                paid += data.visits[h, s, a] * (data.rewards if run.observes_rewards else model.rewards)[h, s, a]
            notes.pooled_pairs[s, a, 0], notes.pooled_pairs[s, a, 1] = n, paid
            for entry in range(model.offsets[row], model.offsets[row + 1] if n > 0 else 0):
                notes.pooled_counts[entry] = 0.0
                for h in range(data.H):
                    notes.pooled_counts[entry] += count_of(run, h, s, a, entry)
    data.work += 2 * data.visits.size + 3 * run.distinct


@once_per_job
def _truth(algorithm: Algorithm, mdp: MDP, outputs: frozenset[str]) -> Truth:
    model, by_action = true_model_of(mdp), bool(outputs & {"q_upper", "q_lower"})
    # A limit on the total reward says nothing of the paths that cannot occur.
    covered = np.where(reachable(mdp)[:-1] if algorithm.total_reward else True, np.ones((mdp.H, mdp.S)), math.nan)
    return Truth(
        values=(model.optimal_q * covered[..., None] if by_action else model.optimal[:-1] * covered).ravel(),
        largest=largest_values(algorithm, mdp) * covered,
        by_action=by_action,
        from_above=bool(outputs & {"upper", "q_upper"}),
        from_below=bool(outputs & {"lower", "q_lower"}),
        pooled=algorithm.stationary_only and mdp.stationary and getattr(algorithm, "pooled", True),
    )


class _Guard:
    """Lets runs be played side by side: between two measurements of the slack, only the least V̂ matters."""

    def __init__(self, tally: Tally, optimal: Floats) -> None:
        self.tally, self.optimal = tally, np.where(np.isnan(optimal), -math.inf, optimal)
        self.lowest_allowed = self.optimal - tolerances.VALUE

    def floor(self) -> Floats | None:
        return None if self.tally.violated else self.lowest_allowed

    def next_look(self) -> float:
        return self.tally.next_measure

    def skipped(self, lowest: Floats) -> None:
        least = float((lowest - self.optimal).min())
        if least >= -tolerances.VALUE:  # a violation is left for the monitor, which notes its place
            self.tally.margin = min(self.tally.margin, least)


class _Monitor(TightestMoment):
    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        mdp, self.output = case.mdp, max(case.claim.needs)
        self.truth = _truth(case.algorithm, mdp, case.claim.needs)
        notes = Notes(
            tally=self.tally,
            truth=self.truth,
            estimated=np.zeros((mdp.H + 1, mdp.S)),
            pooled_pairs=np.zeros((mdp.S * self.truth.pooled, mdp.A, 2)),
            pooled_counts=np.zeros(len(mdp.lists.states) * self.truth.pooled),
        )
        self.step = step, notes
        if self.output == "upper" and not self.grid:
            self.guard = _Guard(self.tally, self.truth.values.reshape(mdp.H, mdp.S))

    def traced(self, simulation: Simulation) -> tuple[float, float, float]:
        start = simulation.data.start
        optimal = float(simulation.run.true_model.optimal[0, start])
        return float(getattr(simulation.out, self.output)[0, start].max()), optimal, optimal

    def conclude(self, simulation: Simulation) -> Measurement:
        tally, algorithm = self.tally, self.case.algorithm
        own: dict[str, Any] = {}
        if algorithm.stationary_only and not hasattr(algorithm, "pooled"):  # its estimate is not known
            own["slack"] = None
        if not tally.violated:
            own["bound"], own["measured"], _ = self.traced(simulation)
        if not tally.violated and self.output == "upper":
            own["metrics"] = {"excess at the start": own["bound"] - own["measured"]}
        if tally.over_trivial >= 1 and "width" in algorithm.outputs:
            tally.over_trivial = max(tally.over_trivial, self._widths_over_room(simulation))
        return self.measurement(simulation, **own)

    def _widths_over_room(self, simulation: Simulation) -> float:
        """A capped value does not show how far it is from leaving its cap. Its bonus does."""
        room = self.truth.largest[..., None] - simulation.run.true_model.optimal_q
        factors = np.divide(simulation.out.width, room, out=np.full(room.shape, math.inf), where=room > 0).max(axis=2)
        return float(factors.min()) if factors.min() < math.inf else 1.0


def _true_value(mdp: MDP, place: Place, evidence: Mapping[str, Any]) -> float:
    best = plan(mdp, backend="reference")
    return float(best.V[place.stage, place.state] if place.action is None else best.Q[place[1:]])


_claim = partial(Claim, monitor=_Monitor, time_uniform=True, scalable=True, recheck=_true_value)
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
