"""Each compiled monitor against the claim's definition, worked out episode by episode."""

import itertools

import numpy as np
import pytest
from support.cases import case_of

import rfcheck
from rfcheck.algorithms.state import dense_counts
from rfcheck.checking.playing import play_run
from rfcheck.claims.model_error import ModelError
from rfcheck.claims.monitor import Detail
from rfcheck.engine.simulation import Simulation
from rfcheck.mutants.agents import HoeffdingQLearning

MODELS = ["random:S=2,A=2,H=3,seed=1", "garnet:S=3,A=2,H=3,seed=2", "riverswim:S=3,H=3"]


def replannings(case, index):
    simulation = Simulation(case.algorithm, case.mdp, case.settings, index)
    yield simulation
    while not simulation.ended:
        simulation.advance(simulation.data.episodes + 1)
        yield simulation


def measured(case, index, detail=Detail.VERDICT):
    return play_run([case], index, detail)[0]


def p_hat_of(simulation):
    counts = dense_counts(simulation.data)
    counts[counts.sum(axis=3) == 0] = 1
    return counts / counts.sum(axis=3, keepdims=True)


def brute_force_error(mdp, p_hat):
    worst, states, true = 0.0, np.arange(mdp.S), mdp.transitions
    for choices in itertools.product(range(mdp.A), repeat=(mdp.H - 1) * mdp.S):
        d = d_hat = mdp.start_distribution
        error = 0.0
        for h, actions in enumerate(np.reshape(choices, (-1, mdp.S))):
            d, d_hat = d @ true[h, states, actions], d_hat @ p_hat[h, states, actions]
            error += abs(d - d_hat).sum() / 2
        worst = max(worst, error)
    return worst


@pytest.mark.parametrize("engine", [{"engine": "exact"}, {"engine": "batched", "eta": 0.3}])
def test_optimism_finds_the_first_violation_and_the_least_margin(engine):
    findings = set()
    for spec, index in itertools.product(MODELS, range(8)):
        case = case_of(rfcheck.UCBVI(scale=0.015), "optimism", spec, episodes=200, **engine)
        optimal, least, place = rfcheck.plan(case.mdp, backend="reference").V[:-1], np.inf, None
        for simulation in replannings(case, index):
            margins = simulation.out.upper[:-1] - optimal
            least = min(least, margins.min())
            if least < -1e-10:
                place = (simulation.data.episodes, *np.unravel_index(margins.argmin(), margins.shape), None)
                break
        found = measured(case, index)
        assert (found.place, found.margin) == (place, pytest.approx(least))
        findings.add(found.finding)
    assert findings == {"satisfied", "violated"}


@pytest.mark.parametrize("spec", MODELS)
@pytest.mark.parametrize("engine", [{"engine": "exact"}, {"engine": "batched", "eta": 0.3}])
def test_regret_is_the_sum_of_exact_policy_losses(spec, engine):
    case = case_of(rfcheck.UCBVI(scale=0.1, guarantees=["regret"]), "regret", spec, episodes=300, **engine)
    best = rfcheck.plan(case.mdp, backend="reference").value
    losses = [
        s.run.batch * (best - rfcheck.evaluate(case.mdp, s.out.policy, backend="reference").value)
        for s in replannings(case, 0)
    ]
    assert sum(losses) > 1
    assert measured(case, 0).measured == pytest.approx(sum(losses))


def test_an_agent_with_no_policy_is_charged_the_gap_of_each_action():
    case = case_of(rfcheck.Agent(HoeffdingQLearning, guarantees=["regret"]), "regret", MODELS[0], episodes=50)
    *_, simulation = replannings(case, 0)
    best = rfcheck.plan(case.mdp, backend="reference")
    gaps = (simulation.data.visits * (best.V[:-1, :, None] - best.Q)).sum()
    assert 0 < measured(case, 0).measured == pytest.approx(gaps)


def test_value_error_finds_the_first_violation_that_brute_force_does():
    findings = set()
    for spec, scale, index in itertools.product(MODELS, (2e-7, 2e-6, 2e-5), range(2)):
        case = case_of(rfcheck.RFExpress(scale=scale), "value-error", spec, epsilon=1e-3, limit=40)
        first = None
        for simulation in replannings(case, index):
            error = brute_force_error(case.mdp, p_hat_of(simulation))
            assert error <= ModelError(simulation).upper_end() + 1e-12
            if error > simulation.out.error_bound + 1e-10:
                first = simulation.data.episodes
                break
        found = measured(case, index)
        assert (found.finding, found.place and found.place.episode) == (
            "satisfied" if first is None else "violated",
            first,
        )
        findings.add(found.finding)
    assert findings == {"satisfied", "violated"}


@pytest.mark.parametrize("claim", ["value-error", "pac"])
def test_slack_at_the_stop_is_the_bound_over_the_true_worst_case(claim):
    case = case_of(rfcheck.RFExpress(), claim, MODELS[0], "batched", epsilon=0.1, eta=0.3)
    *_, simulation = replannings(case, 0)
    p_hat, (low, high) = p_hat_of(simulation), measured(case, 0, Detail.SLACK).slack
    if claim == "pac":
        slack = 0.1 / rfcheck.worst_planning_gap(case.mdp, p_hat).lower
    else:
        slack = simulation.out.error_bound / brute_force_error(case.mdp, p_hat)
    assert 100 < low * (1 - 1e-6) <= slack <= high * (1 + 1e-6) < 3 * slack
