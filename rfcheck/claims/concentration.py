"""The good events on p̂. They are proved for any sampling rule, so any algorithm's runs can test them."""

import math
from functools import partial
from types import SimpleNamespace
from typing import Any

from rfcheck.algorithms import rf_express, rf_pinsker, ucbvi
from rfcheck.algorithms.algorithm import Guarantee
from rfcheck.claims.claim import Case, Detail
from rfcheck.claims.steps import StepClaim, Tally, TallyMonitor, has_budget, hold, lecture_log
from rfcheck.engine.true_model import Run, count_of, row_of
from rfcheck.jit import kernel
from rfcheck.native.structs import Struct

_L1, _OPTIMAL_VALUE, _KL = range(3)


class Notes(Struct):
    """The threshold is base + slope·log(1 + n/unit). It bounds n·KL, and n times the square of the other two."""

    tally: Tally
    distance: int
    base: float
    slope: float = 0.0
    unit: float = 1.0


@kernel
def monitor(notes: Notes, run: Run) -> None:
    data, tally = run.data, notes.tally
    for step in range(data.step_count):  # no other cell has changed
        h, s, a = data.steps[step, 0], data.steps[step, 1], data.steps[step, 2]
        n = data.visits[h, s, a]
        radius, ceiling = (notes.base + notes.slope * math.log1p(n / notes.unit)) / n, math.inf
        if notes.distance != _KL:
            radius, ceiling = math.sqrt(radius), 2.0 if notes.distance == _L1 else float(data.H)
        if hold(tally, run, _distance(run, notes.distance, h, s, a), radius, ceiling):
            tally.stage, tally.state, tally.action = h, s, a


@kernel
def _distance(run: Run, distance: int, h: int, s: int, a: int) -> float:
    true_model, n, total = run.true_model, run.data.visits[h, s, a], 0.0
    row = row_of(true_model, h, s, a)
    for entry in range(true_model.offsets[row], true_model.offsets[row + 1]):
        p, estimate = true_model.probabilities[entry], count_of(run, h, s, a, entry) / n
        if distance == _L1:
            total += abs(estimate - p)
        elif distance == _OPTIMAL_VALUE:
            total += (estimate - p) * true_model.optimal[h + 1, true_model.states[entry]]
        else:  # each term is non-negative, so that none cancels another when n is 1e15
            total += estimate * math.log1p((estimate - p) / p) - (estimate - p) if estimate > 0 else p
        run.data.work += 8
    return abs(total)


class _Monitor(TallyMonitor):
    def __init__(self, threshold: Any, case: Case, detail: Detail, scale: float = 1.0) -> None:
        super().__init__(case, detail)
        self.tally = Tally(scale=scale)
        self.step = monitor, Notes(tally=self.tally, **threshold(case.settings.context(case.mdp)))


def at_no_visits(beta: Any, c: Any) -> float:
    """β(0)."""
    return beta(SimpleNamespace(n=0.0, S=c.S, A=c.A, H=c.H, delta=c.delta))


def _lemma_2(c: Any) -> dict[str, Any]:
    return {"distance": _L1, "base": c.S * lecture_log(c)}


def _lemma_3(c: Any) -> dict[str, Any]:
    return {"distance": _OPTIMAL_VALUE, "base": c.H**2 * lecture_log(c)}


def _express(c: Any) -> dict[str, Any]:
    return {"distance": _KL, "base": at_no_visits(rf_express.beta, c), "slope": c.S}


def _pinsker(c: Any) -> dict[str, Any]:
    return {"distance": _KL, "base": at_no_visits(rf_pinsker.beta, c), "slope": c.S - 1, "unit": max(c.S - 1, 1)}


def a_third_of_delta(c: Any) -> float:
    return c.delta / 3


CLAIMS = (
    StepClaim(
        id="l1-event",
        statement="With probability at least 1 − δ, ‖p̂ − p‖₁ ≤ √(SL/n) at every episode and visited pair.",
        source=f"{ucbvi.SOURCE}, Lemma 2",
        hypotheses="There are K episodes, and L = log(SAHK/δ).",
        sides=("‖p̂ − p‖₁", "√(SL/n)"),
        monitor=partial(_Monitor, _lemma_2),
        time_uniform=True,
        terms=Guarantee("l1-event", applies=has_budget),
    ),
    StepClaim(
        id="optimal-value-event",
        statement="With probability at least 1 − δ, |(p̂ − p)·V*′| ≤ H·√(L/n) at every episode and visited pair.",
        source=f"{ucbvi.SOURCE}, Lemma 3",
        hypotheses="There are K episodes, and L = log(SAHK/δ).",
        sides=("|(p̂ − p)·V*′|", "H·√(L/n)"),
        monitor=partial(_Monitor, _lemma_3),
        time_uniform=True,
        terms=Guarantee("optimal-value-event", applies=has_budget),
    ),
    StepClaim(
        id="kl-event",
        statement="With probability at least 1 − δ/3, KL(p̂, p) ≤ β(n)/n at every episode and visited pair.",
        source=f"{rf_express.SOURCE}, Lemma 3",
        hypotheses="β(n) = log(3SAH/δ) + S·log(8e(n + 1)).",
        sides=("KL(p̂, p)", "β(n)/n"),
        monitor=partial(_Monitor, _express),
        time_uniform=True,
        terms=Guarantee("kl-event", failure=a_third_of_delta),
    ),
    StepClaim(
        id="pinsker-kl-event",
        statement="With probability at least 1 − δ, KL(p̂, p) ≤ β(n)/n at every episode and visited pair.",
        source=f"{rf_pinsker.SOURCE}, step 1",
        hypotheses="β(n) = log(SAH/δ) + (S − 1)·log(e(1 + n/(S − 1))).",
        sides=("KL(p̂, p)", "β(n)/n"),
        monitor=partial(_Monitor, _pinsker),
        time_uniform=True,
    ),
)
