"""The proofs' steps about runs, against the same steps in plain NumPy."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.special import rel_entr

import rfcheck
from rfcheck.algorithms import rf_express, rf_pinsker
from rfcheck.algorithms.catalogue import built_ins as algorithms
from rfcheck.algorithms.state import dense_counts
from rfcheck.checking.playing import play_run
from rfcheck.checking.run_experiment import sample_of
from rfcheck.claims.case import Case
from rfcheck.claims.known_claims import built_ins, claims_made, proofs
from rfcheck.claims.monitor import Detail
from rfcheck.engine.settings import checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.native.fingerprint import snapshot
from rfcheck.oracles.crossing import kl_crossing

MDP = rfcheck.resolve("random:S=3,A=2,H=3,seed=2")
S, A, H, K, DELTA = 3, 2, 3, 150, 0.1
L = math.log(S * A * H * K / DELTA)


def case_of(name, claim, mdp=MDP, episodes=K, **options):
    algorithm = algorithms()[name]
    (claim,) = claims_made(algorithm, [claim])
    settings = checked_settings(algorithm, mdp, episodes=episodes, **{"engine": "exact", **options})
    return Case(algorithm, claim, mdp, settings)


def moments(case):
    """The run before each episode, and at its end."""
    simulation, pseudo = Simulation(case.algorithm, MDP, case.settings), np.zeros((H, S, A))
    for t in range(K + 1):
        simulation.advance(t)
        n, policy, d = simulation.data.visits.copy(), simulation.out.policy.copy(), np.zeros((H, S, A))
        here = np.eye(S)[0]
        for h in range(H):
            d[h, range(S), policy[h]] = here
            here = np.einsum("sa,sat->t", d[h], MDP.transitions[h])
        estimate = dense_counts(simulation.data) / np.maximum(n, 1)[..., None]
        yield SimpleNamespace(t=t, n=n, estimate=estimate, d=d, pseudo=pseudo, bound=simulation.out.error_bound)
        pseudo = pseudo + d


def beta(n, module=rf_express):
    return np.vectorize(lambda n: module.beta(SimpleNamespace(n=n, S=S, A=A, H=H, delta=DELTA)))(n)


def plain_ratios(claim, run):
    """Left ÷ right at each moment."""
    P, best, total = MDP.transitions, rfcheck.plan(MDP, backend="reference"), 0.0
    for m, after in zip(run, [*run[1:], None], strict=True):
        seen, n = m.n > 0, np.maximum(m.n, 1)
        if claim == "l1-event":
            yield (np.abs(m.estimate - P).sum(axis=3) / np.sqrt(S * L / n) * seen).max()
        elif claim == "optimal-value-event":
            yield (np.abs(np.einsum("hsat,ht->hsa", m.estimate - P, best.V[1:])) / (H * np.sqrt(L / n)) * seen).max()
        elif claim.endswith("kl-event"):
            module = rf_pinsker if claim.startswith("pinsker") else rf_express
            yield (rel_entr(m.estimate, P).sum(axis=3) * m.n / beta(n, module)).max()
        elif claim == "count-event":
            yield (m.pseudo / 2 - m.n).max() / math.log(3 * S * A * H / DELTA)
        elif after is None:
            return
        elif claim == "episode-regret":
            yield (best.value - (m.d * MDP.rewards).sum()) / (m.d * 2 * H * np.sqrt(S * L / n)).sum()
        elif claim == "visit-sum":
            total += ((after.n - m.n) / np.sqrt(n)).sum()
            yield total / (2 * np.sqrt(after.n).sum())
        elif claim == "pseudo-count-sum":
            total += (m.d * beta(m.pseudo) / np.maximum(m.pseudo, 1)).sum()
            yield total / (4 * H * S * A * math.log(m.t + 2) * beta(m.t))
        elif claim == "bonus-sum":
            total += max(np.roots([1, 3 * math.e, -m.bound])) ** 2
            yield total / (336 * math.e**3 * H**3 * S * A * math.log(m.t + 2) * beta(m.t))
        elif claim == "before-stop":
            yield 0.05 / m.bound


@pytest.mark.parametrize(
    ("name", "claim"),
    [
        *(("ucbvi", claim) for claim in ("l1-event", "optimal-value-event", "episode-regret", "visit-sum")),
        *(("rf-express", claim) for claim in ("kl-event", "count-event", "pseudo-count-sum", "bonus-sum")),
        *(("rf-pinsker", claim) for claim in ("pinsker-kl-event", "count-event", "before-stop")),
    ],
)
def test_a_monitor_finds_the_same_tightest_moment_as_plain_code(name, claim):
    case = case_of(name, claim)
    (found,) = play_run([case], 0, Detail.SLACK)
    assert 0 < found.ratio == pytest.approx(max(plain_ratios(claim, list(moments(case)))), rel=1e-7)


def test_a_cut_event_fails_as_often_as_the_exact_probability_says():
    """The false-alarm rate is 1e-6."""
    mdp = rfcheck.MDP(np.tile([0.3, 0.7], (1, 2, 1, 1)), np.zeros((1, 2, 1)))
    with snapshot():
        sample = sample_of(case_of("ucbvi", built_ins()["kl-event"].scaled(0.12), mdp, 100), 1500)
    exact = kl_crossing(
        (0.3, 0.7), 100, lambda n: 0.12 * rf_express.beta(SimpleNamespace(n=n, S=2, A=1, H=1, delta=0.1))
    )
    assert 0.1 < exact < 0.9
    assert stats.binomtest(sample.failures, sample.size, exact).pvalue > 1e-6


def test_a_step_brings_its_own_terms_and_is_no_default_claim():
    assert case_of("rf-express", "kl-event").allowed_failure == pytest.approx(DELTA / 3)
    assert case_of("ucbvi", "regret-as-proved").claim.in_expectation
    assert not case_of("rf-express", "l1-event").hypotheses_met
    for name in ("ucbvi", "rf-express", "rf-pinsker"):
        defaults = {claim.id for claim in claims_made(algorithms()[name])}
        steps = {step.id for proof in proofs().values() for step in proof.steps}
        assert defaults & steps <= {"regret", "stopping-time"}


def test_a_run_cut_off_before_its_stop_does_not_keep_a_claim_about_the_stop():
    outcome = rfcheck.check("rf-express", ["before-stop-as-printed"], MDP, episodes=1000, search=False, workers=1)
    assert outcome.verdict == "inconclusive"
