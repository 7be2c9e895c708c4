import math

import numpy as np
import pytest

import rfcheck
from rfcheck.algorithms.catalogue import built_ins
from rfcheck.algorithms.state import dense_counts, estimate
from rfcheck.engine.settings import checked_settings
from rfcheck.engine.simulation import Simulation

MDP = rfcheck.resolve("random:S=3,A=2,H=3,seed=4")
SPECS = ["random:S=3,A=2,H=3,seed=4", "fork:S=4,A=2,H=4,stage=1,rare=0.01", "riverswim:S=3,H=4"]


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("name", ["rf-express", "rf-pinsker", "rf-joint"])
def test_an_error_chain_rises_from_the_oracles_error_to_the_engines_bound(name, spec):
    algorithm, mdp = built_ins()[name], rfcheck.resolve(spec).with_fixed_start()
    simulation = Simulation(algorithm, mdp, checked_settings(algorithm, mdp, engine="batched", eta=0.1))
    simulation.advance()
    values = np.array(rfcheck.waterfall(name, mdp, runs=1).values)
    assert values[0] == pytest.approx(rfcheck.worst_value_error(mdp, estimate(simulation.data)).lower)
    assert values[-1] == pytest.approx(simulation.out.error_bound)
    assert np.all(values[1:] >= values[:-1] * (1 - 1e-9))


def test_the_regret_chain_is_that_of_plain_code():
    K, algorithm = 400, built_ins()["ucbvi"]
    settings = checked_settings(algorithm, MDP, episodes=K, delta=1 / (3 * K), engine="exact")
    simulation, sums, best = Simulation(algorithm, MDP, settings), np.zeros(4), rfcheck.plan(MDP).value
    for episode in range(K):
        simulation.advance(episode)
        n, upper, policy = np.maximum(simulation.data.visits, 1), simulation.out.upper, simulation.out.policy
        gap, bonus = (
            dense_counts(simulation.data) / n[..., None] - MDP.transitions,
            3 * np.sqrt(math.log(54 * K**2) / n),
        )
        terms = bonus + np.einsum("hsat,ht->hsa", gap, upper[1:]), bonus + 3 * np.abs(gap).sum(axis=3)
        value, d = rfcheck.evaluate(MDP, policy, backend="reference").value, np.eye(3)[0]
        sums[:2] += best - value, upper[0, 0] - value
        for h in range(3):
            sums[2:] += [d @ term[h, range(3), policy[h]] for term in terms]
            d = d @ MDP.transitions[h, range(3), policy[h]]
    assert rfcheck.waterfall("ucbvi", MDP, episodes=K, runs=1).values[:4] == pytest.approx(sums)


def test_the_factors_multiply_to_the_slack():
    regret = rfcheck.waterfall("ucbvi", MDP, episodes=20_000)
    for waterfall in (regret, rfcheck.waterfall("rf-express", MDP, runs=3)):
        assert math.prod(waterfall.factors.values()) == pytest.approx(waterfall.slack)
    assert regret.factors["constant as stated"] == pytest.approx(0.5, rel=1e-3)


def test_a_model_with_no_error_has_no_waterfall():
    with pytest.raises(rfcheck.InputError, match="no slack to divide"):
        rfcheck.waterfall("rf-pinsker", "random:S=1,A=2,H=2")


@pytest.mark.parametrize("algorithm", ["uniform", rfcheck.RFExpress(scale=0.5, name="rf-express")])
def test_only_a_built_in_with_a_proof_has_a_waterfall(algorithm):
    with pytest.raises(rfcheck.InputError, match="rf-pinsker"):
        rfcheck.waterfall(algorithm, MDP)
