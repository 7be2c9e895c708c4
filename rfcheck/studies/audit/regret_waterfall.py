"""Where UCB-VI's regret bound loses its slack: each line of the proof, summed over the episodes of exact runs."""

import math

import numpy as np

from rfcheck.algorithms import ucbvi
from rfcheck.algorithms.catalogue import built_ins
from rfcheck.claims.as_proved import regret_as_proved
from rfcheck.claims.steps import lecture_log
from rfcheck.engine.settings import Settings, checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, count_of, row_of
from rfcheck.errors import whole_number
from rfcheck.jit import kernel
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve
from rfcheck.native.structs import Floats2, Struct
from rfcheck.studies.audit.waterfall import Waterfall, averaged


class Sums(Struct):
    """Over episodes and stages, under each policy's true occupancy."""

    states: Floats2
    root_of_L: float
    regret: float = 0.0
    excess: float = 0.0  # V̂ − V* at the start
    bonuses: float = 0.0
    shifts: float = 0.0  # (p̂ − p)·V̂′
    distances: float = 0.0  # ‖p̂ − p‖₁


@kernel
def monitor(sums: Sums, run: Run) -> None:
    if run.batch == 0:
        return
    true_model, upper = run.true_model, run.out.upper
    sums.excess += upper[0, true_model.start] - true_model.optimal[0, true_model.start]
    sums.states[0, true_model.start] = 1.0
    for h in range(true_model.H):
        for s in range(true_model.S):
            d, sums.states[h, s] = sums.states[h, s], 0.0
            if d == 0:
                continue
            a = run.out.policy[h, s]
            n, row = max(run.data.visits[h, s, a], 1.0), row_of(true_model, h, s, a)
            sums.regret += d * (true_model.optimal[h, s] - true_model.optimal_q[h, s, a])
            sums.bonuses += d * true_model.H * sums.root_of_L / math.sqrt(n)
            for entry in range(true_model.offsets[row], true_model.offsets[row + 1]):
                p, following = true_model.probabilities[entry], true_model.states[entry]
                gap = count_of(run, h, s, a, entry) / n - p
                sums.shifts += d * gap * upper[h + 1, following]
                sums.distances += d * abs(gap)
                if h < true_model.H - 1:
                    sums.states[h + 1, following] += d * p


def regret_chain(mdp: MDP, settings: Settings, index: int) -> dict[str, float]:
    """One run's chain. An unvisited pair has the zero row, and the bonus of one visit."""
    c = settings.context(mdp)
    L = lecture_log(c)
    sums = Sums(states=np.zeros((mdp.H, mdp.S)), root_of_L=math.sqrt(L))
    simulation = Simulation(built_ins()["ucbvi"], mdp, settings, index, [(monitor, sums)])
    simulation.advance()
    per_visit = 2 * c.H * math.sqrt(c.S * L)
    return {
        "regret": sums.regret,
        "optimism": sums.regret + sums.excess,
        "simulation lemma": sums.bonuses + sums.shifts,
        "Hölder": sums.bonuses + c.H * sums.distances,
        "Lemma 2": (1 + math.sqrt(c.S)) * sums.bonuses,
        "1 + √S ≤ 2√S": 2 * math.sqrt(c.S) * sums.bonuses,
        "Σ 1/√n ≤ 2√N": per_visit * 2 * np.sqrt(simulation.data.visits).sum(),
        "Cauchy–Schwarz": per_visit * 2 * c.H * math.sqrt(c.S * c.A * c.K),
        "bad event, 2δKH": regret_as_proved(c),
        "constant as stated": ucbvi.regret_bound(c),
    }


def regret_waterfall(mdp: MDP | str, *, episodes: int = 200_000, runs: int = 2, seed: int = 0) -> Waterfall:
    """The waterfall of UCB-VI on a model, at the proof's own δ = 1/(KH)."""
    model, K = resolve(mdp).with_fixed_start(), whole_number("episodes", episodes, 2)
    settings = checked_settings(built_ins()["ucbvi"], model, episodes=K, seed=seed, engine="exact")
    settings = settings.but(delta=ucbvi.regret_delta(settings.context(model)))
    chains = [regret_chain(model, settings, index) for index in range(whole_number("runs", runs))]
    return averaged("ucbvi", model, settings, chains, [K])
