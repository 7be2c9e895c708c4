"""Each compiled algorithm that sees rewards matches its plain reference on the same transitions."""

import numpy as np
import pytest
from support import plain_policies as plain

import rfcheck
from rfcheck.algorithms.state import ASK, dense_counts
from rfcheck.engine.settings import checked_settings
from rfcheck.engine.simulation import Simulation

SPARSE = "garnet:S=4,A=3,H=3,seed=3"
STATIONARY = "garnet:S=4,A=2,H=3,seed=4,branching=3,stationary=true"
CASES = {
    "bpi-ucbvi": (rfcheck.BPIUCBVI(), SPARSE, plain.BpiUcbvi, {}),
    "bpi-ucrl": (rfcheck.BPIUCRL(), SPARSE, plain.BpiUcrl, {}),
    "mdp-gape": (rfcheck.MDPGapE(), f"{SPARSE},noisy=true", plain.MdpGape, {}),
    "mdp-gape-b2": (rfcheck.MDPGapE(branching=2), f"{SPARSE},noisy=true", plain.MdpGape, {"branching": 2}),
    "mdp-gape-b1": (rfcheck.MDPGapE(branching=1), f"{SPARSE},branching=1", plain.MdpGape, {"branching": 1}),
    "ucbvi-ch": (rfcheck.UCBVICH(), STATIONARY, plain.Ucbvi, {}),
    "ucbvi-ch-refined": (rfcheck.UCBVICH(refined=True), STATIONARY, plain.Ucbvi, {"refined": True}),
    "ucbvi-bf": (rfcheck.UCBVIBF(), STATIONARY, plain.Ucbvi, {"bernstein": True}),
    "ucbvi-bf-refined": (rfcheck.UCBVIBF(refined=True), STATIONARY, plain.Ucbvi, {"bernstein": True, "refined": True}),
    "q-ucb-h": (rfcheck.QUCBH(), f"{SPARSE},noisy=true", plain.QLearning, {}),
    "q-ucb-b": (rfcheck.QUCBB(), "random:S=2,A=1,H=2,seed=5", plain.QLearning, {"bernstein": True}),
}


def started(name, **options):
    algorithm, spec, kind, attributes = CASES[name]
    mdp = rfcheck.resolve(spec)
    settings = checked_settings(algorithm, mdp, delta=0.05, **options)
    reference = kind(np.array(mdp.rewards), mdp.start, 0.05, epsilon=settings.epsilon, K=settings.episodes)
    vars(reference).update(attributes)
    return Simulation(algorithm, mdp, settings), reference


def assert_same(simulation, reference):
    out, expected = simulation.out, reference.outputs()
    for name, value in expected.items():
        np.testing.assert_allclose(getattr(out, name), value, rtol=0, atol=1e-8, err_msg=name)
    # Rounding may break a tie either way, so a choice is compared by its value.
    is_greedy = chosen(expected["q_upper"], out.policy) >= expected["q_upper"].max(axis=2) - 1e-8
    if isinstance(reference, plain.MdpGape):
        assert_same_first_action(simulation, reference, expected)
        is_greedy[0, reference.start] = True
    elif "q_lower" in expected:
        side = expected["q_lower" if isinstance(reference, plain.BpiUcrl) else "q_upper"]
        np.testing.assert_allclose(chosen(side, out.recommendation), side.max(axis=2), atol=1e-8)
    assert is_greedy.all()


def chosen(table, policy):
    return np.take_along_axis(table, policy[..., None], axis=2)[..., 0]


def assert_same_first_action(simulation, reference, expected):
    start, out = reference.start, simulation.out
    upper, lower = expected["q_upper"][0, start], expected["q_lower"][0, start]
    best = out.recommendation[0, start]
    assert (out.recommendation == ASK).sum() == out.recommendation.size - 1
    assert max(np.delete(upper, best).max() - lower[best], 0) == pytest.approx(expected["gap_bound"], abs=1e-8)
    if np.diff(np.sort(upper)).min() > 1e-8 and best == reference.best:
        widths = upper - lower
        assert widths[out.policy[0, start]] == pytest.approx(widths[list(reference.contenders)].max(), abs=1e-8)


@pytest.mark.parametrize("name", CASES)
def test_episode_by_episode(name):
    episodes = {"mdp": 40, "bpi": 40, "ucb": 1500, "q-u": 12_000}[name[:3]]
    simulation, reference = started(name, engine="exact", episodes=episodes)
    data, H = simulation.data, simulation.data.H
    assert_same(simulation, reference)
    while not simulation.ended:
        simulation.advance(data.episodes + 1)
        reference.tell([(*step, paid) for step, paid in zip(data.steps[:H].tolist(), data.step_rewards, strict=False)])
        if data.episodes % (episodes // 20) == 0:
            assert_same(simulation, reference)
        elif isinstance(reference, plain.Ucbvi):
            reference.outputs()
    assert data.episodes == episodes
    if name == "q-ucb-b":  # only so small a model reaches the Bernstein branch in so few episodes
        assert reference.bernstein_updates > episodes / 2


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case[0].batchable])
def test_batch_by_batch_until_the_bonuses_are_small(name):
    """The first episodes leave most values at their caps, where a wrong constant would not show."""
    stops = CASES[name][0].stops
    simulation, reference = started(name, engine="batched", eta=0.9, epsilon=0.01, episodes=None if stops else 10**13)
    data, next_look = simulation.data, 0
    reference.outputs()
    while not simulation.ended:
        simulation.advance(data.episodes + 1)
        reference.counts, reference.paid = dense_counts(data), data.rewards * data.visits
        if not stops or data.episodes >= next_look or simulation.ended:
            assert_same(simulation, reference)
            next_look = 1.5 * data.episodes
    assert simulation.stopped == stops
    assert simulation.out.upper[0, data.start] < rfcheck.plan(simulation.mdp).value + 0.5
