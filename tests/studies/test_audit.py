import math

import numpy as np
import pytest

import rfcheck
from rfcheck.algorithms.catalogue import built_ins
from rfcheck.algorithms.state import dense_counts
from rfcheck.engine.settings import checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.reporting.document import Details, Figure, Table
from rfcheck.reporting.sections import audit
from rfcheck.reporting.svg import svg_of
from rfcheck.studies.audit import study
from rfcheck.studies.audit.error_waterfall import CHAINS, error_waterfall, stop_of
from rfcheck.studies.audit.regret_waterfall import regret_chain, regret_waterfall

MDP = rfcheck.resolve("random:S=3,A=2,H=3,seed=4")
SPECS = ["random:S=3,A=2,H=3,seed=4", "fork:S=4,A=2,H=4,stage=1,rare=0.01", "riverswim:S=3,H=4"]


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("name", CHAINS)
def test_an_error_chain_rises_from_the_oracles_error_to_the_engines_bound(name, spec):
    algorithm, mdp = built_ins()[name], rfcheck.resolve(spec).with_fixed_start()
    simulation = Simulation(algorithm, mdp, checked_settings(algorithm, mdp, engine="batched", eta=0.3))
    stop = stop_of(simulation, mdp)
    values = np.array(list(CHAINS[name](stop).values()))
    assert values[0] == pytest.approx(rfcheck.worst_value_error(mdp, stop.P_hat).lower)
    assert values[-1] == pytest.approx(simulation.out.error_bound)
    assert np.all(values[1:] >= values[:-1] * (1 - 1e-9))


def test_the_regret_chain_is_that_of_plain_code():
    K, algorithm = 400, built_ins()["ucbvi"]
    settings = checked_settings(algorithm, MDP, episodes=K, engine="exact")
    simulation, sums, best = Simulation(algorithm, MDP, settings), np.zeros(4), rfcheck.plan(MDP).value
    for episode in range(K):
        simulation.advance(episode)
        n, upper, policy = np.maximum(simulation.data.visits, 1), simulation.out.upper, simulation.out.policy
        gap, bonus = dense_counts(simulation.data) / n[..., None] - MDP.transitions, 3 * np.sqrt(math.log(180 * K) / n)
        terms = bonus + np.einsum("hsat,ht->hsa", gap, upper[1:]), bonus + 3 * np.abs(gap).sum(axis=3)
        value, d = rfcheck.evaluate(MDP, policy, backend="reference").value, np.eye(3)[0]
        sums[:2] += best - value, upper[0, 0] - value
        for h in range(3):
            sums[2:] += [d @ term[h, range(3), policy[h]] for term in terms]
            d = d @ MDP.transitions[h, range(3), policy[h]]
    assert list(regret_chain(MDP, settings, 0).values())[:4] == pytest.approx(sums)


def test_the_factors_multiply_to_the_slack():
    regret = regret_waterfall(MDP, episodes=20_000)
    for waterfall in (regret, error_waterfall("rf-express", MDP, runs=3)):
        assert math.prod(waterfall.factors.values()) == pytest.approx(waterfall.slack)
    assert regret.factors["constant as stated"] == pytest.approx(0.5, rel=1e-3)


def test_a_model_with_no_error_has_no_waterfall():
    with pytest.raises(rfcheck.InputError, match="no slack to divide"):
        error_waterfall("rf-pinsker", "random:S=1,A=2,H=2")


def test_the_waterfalls_are_drawn_with_every_step():
    record = study.waterfalls(effort=0.01)
    figures = {block.name: block for block in audit.waterfall_blocks(record) if isinstance(block, Figure)}
    assert len(figures) == 2 * len(record.waterfalls)
    drawing = svg_of(figures["waterfall-rf-express"])
    assert all(step in drawing for step in record.waterfalls["rf-express"][0].steps)
    assert "optimism" in svg_of(figures["waterfall-ucbvi-sizes"])


def test_the_section_on_steps_lists_each_of_them_and_what_is_refuted():
    record = study.steps(effort=0.01)
    blocks = list(audit.step_blocks(record))
    tables = [inner for block in blocks if isinstance(block, Details) for inner in block.blocks]
    listed = {row[0] for table in tables if isinstance(table, Table) for row in table.rows}
    assert {result.claim for result in (*record.lemmas, *record.runs)} <= listed
    refuted = {row[0]: row[-1] for row in blocks[1].rows}
    assert refuted["counts-agree-as-printed"] == "counts-agree" and "–" not in refuted.values()
