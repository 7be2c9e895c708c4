"""UCBMQ and PSRL against their plain references, and their claims. Each check errs with probability at most 1e-6."""

from functools import partial

import numpy as np
import pytest
from support import plain_agents

import rfcheck
from rfcheck.algorithms import psrl
from rfcheck.engine.settings import checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.mutants.mutant import mutants

pytestmark = pytest.mark.filterwarnings("error::rfcheck.SlowCodeWarning")
check = partial(rfcheck.check, workers=1, fail_fast=True)


def next_episode(run):
    run.advance(run.data.episodes + 1)
    return run.data.steps[: run.data.H].tolist()


def test_ucbmq_in_lockstep():
    algorithm, mdp = rfcheck.UCBMQ(scale=2e-5), rfcheck.resolve("random:S=3,A=2,H=3,seed=1")
    run = Simulation(algorithm, mdp, checked_settings(algorithm, mdp, episodes=300))
    reference = plain_agents.Ucbmq(np.array(mdp.rewards), 300, 0.1, 2e-5)
    while not run.ended:
        reference.tell(next_episode(run))
        np.testing.assert_allclose(run.out.q_upper, reference.Q, atol=1e-10)
        np.testing.assert_allclose(run.out.upper, reference.V, atol=1e-10)
        assert (run.out.policy == run.out.q_upper.argmax(axis=2)).all()
    assert reference.V[0, mdp.start] < rfcheck.plan(mdp).value + 0.3


def test_only_its_root_term_keeps_ucbmq_optimistic_once_the_linear_one_is_small():
    without = mutants()["ucbmq-without-root"].algorithm
    assert check(without, ["optimism"], search=False).verdict == "refuted"
    assert check(without.with_constants(root=2), ["optimism"], search=False, effort=0.2).verdict == "holds"


@pytest.mark.parametrize("pooled_and_noisy", [False, True])
def test_psrl_in_lockstep(pooled_and_noisy):
    algorithm = rfcheck.PSRL(stationary_only=pooled_and_noisy, known_rewards=not pooled_and_noisy)
    mdp = rfcheck.resolve("random:S=3,A=2,H=3,seed=1" + ",stationary=true,noisy=true" * pooled_and_noisy)
    run, stages = (
        Simulation(algorithm, mdp, checked_settings(algorithm, mdp, episodes=100)),
        1 if pooled_and_noisy else 3,
    )
    generator, counts, paid = (
        np.random.default_rng(run.data.random),
        np.zeros((stages, 3, 2, 3)),
        np.zeros((stages, 3, 2)),
    )
    while not run.ended:
        Q = plain_agents.posterior_draw(counts, paid, None if pooled_and_noisy else mdp.rewards, 3, generator)
        np.testing.assert_allclose(run.out.upper, Q.max(axis=2))
        assert (run.out.policy == Q[:-1].argmax(axis=2)).all()
        for h, s, a, following in next_episode(run):
            counts[h % stages, s, a, following] += 1
            paid[h % stages, s, a] += run.data.step_rewards[h]


@pytest.mark.parametrize(("probability", "verdict"), [(0.1, "holds"), (0.9, "refuted")])
def test_psrl_is_optimistic_at_each_episode_about_half_the_time(probability, verdict):
    @rfcheck.lemma(episodes="each", failure=1 - probability, prior=partial(psrl.prior, False, False))
    def optimistic(run):
        return run.optimal[0, run.start], run.upper[0, run.start]

    assert check("psrl", [optimistic], effort=0.2).verdict == verdict


def test_a_wrong_posterior_is_refuted_and_the_right_one_holds():
    wrong, right = mutants()["psrl-successes-uncounted"].algorithm, rfcheck.PSRL()
    verdicts = [check(algorithm, ["posterior-optimism"], effort=0.2).verdict for algorithm in (wrong, right)]
    assert verdicts == ["refuted", "holds"]
