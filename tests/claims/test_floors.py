"""The lower bounds as claims: where they apply, and that each can be refuted. False alarms: 1e-6 a check."""

from dataclasses import replace

import numpy as np
import pytest
from support.bare import bare_algorithm

import rfcheck
from rfcheck.claims import lower_bounds
from rfcheck.claims.known_claims import built_ins
from rfcheck.claims.run_claim import SanityCheck
from rfcheck.mdp.families.hard import domingues

PLAIN = "domingues:S=6,A=2,H=6,member=0"
QUICK = {"search": False, "workers": 1}
EPISODES = 300


def verdicts(algorithm, claims, mdps=PLAIN, **options):
    return rfcheck.check(algorithm, claims, mdps, **QUICK, **options)


@pytest.mark.parametrize("claim", ["stopping-time-floor", "stopping-time-floor-sharp"])
def test_stopping_too_soon_for_any_pac_algorithm_is_refuted(claim, tmp_path):
    hasty = rfcheck.BPIUCRL(scale=0.0)
    outcome = verdicts(hasty, [claim], runs=600, out=tmp_path)
    (result,) = outcome.refutations
    assert result.delta == 1 / 16 and result.mean < result.bound
    assert rfcheck.replay(result.witness, hasty, workers=1).verdict == "refuted"


def playing(policy_of):
    """An algorithm that always plays `policy_of()`."""

    def replan(data, out):
        if data.episodes == 0:
            out.policy[:] = policy_of()

    return bare_algorithm(replan, count_based=True, batchable=True)


@pytest.mark.parametrize("claim", ["regret-floor", "regret-floor-sharp", "mistakes-floor"])
def test_an_algorithm_that_is_shown_the_member_is_refuted(claim):
    """Only cheating can break these, so the test leaks each drawn model to the algorithm."""
    honest, leaked = built_ins()[claim], []

    def draw(case, index):
        leaked.append(honest.draw(case, index))
        return leaked[-1]

    cheat = playing(lambda: rfcheck.plan(leaked[-1] if leaked else rfcheck.resolve(PLAIN)).policy)
    outcome = verdicts(cheat, [replace(honest, draw=draw)], episodes=EPISODES, runs=400, effort=0.2)
    assert outcome.verdict == "refuted"
    assert len({mdp.name for mdp in leaked}) == 8


def test_a_policy_that_is_optimal_on_one_member_keeps_the_floor_on_average():
    policy = rfcheck.plan(domingues(6, 2, 6, member=3)).policy
    outcome = verdicts(playing(lambda: policy), ["regret-floor-sharp"], episodes=EPISODES, runs=200, effort=0.01)
    regrets = np.array([measurement.measured for measurement in outcome.results[0].sample.trials])
    assert outcome.verdict == "holds"
    assert regrets.min() == 0 and regrets.max() == pytest.approx(EPISODES * 2 * 7 / 8 * np.sqrt(1 / EPISODES))


@pytest.mark.parametrize(
    ("algorithm", "claim", "mdp", "options"),
    [
        ("bpi-ucrl", "stopping-time-floor", "domingues:S=6,A=2,H=6,member=1", {}),
        ("bpi-ucrl", "stopping-time-floor", "domingues:S=6,A=2,H=7,member=0", {}),
        ("bpi-ucrl", "stopping-time-floor", "domingues:S=10,A=2,H=6,member=0", {}),
        ("bpi-ucrl", "stopping-time-floor", "random:S=6,A=2,H=6", {}),
        ("bpi-ucrl", "stopping-time-floor", "random:S=3,A=2,H=6", {}),
        ("bpi-ucrl", "stopping-time-floor", PLAIN, {"epsilon": 0.3}),
        ("bpi-ucrl", "regret-floor", PLAIN, {}),
        ("q-ucb-h", "regret-floor", PLAIN, {"episodes": 71}),
    ],
)
def test_outside_its_hypotheses_a_floor_is_vacuous(algorithm, claim, mdp, options):
    (result,) = verdicts(algorithm, [claim], mdp, **options).results
    assert (result.verdict, result.runs) == ("vacuous", 0)


def test_no_floor_is_checked_unless_asked_for():
    assert not any(isinstance(claim, SanityCheck) for claim in lower_bounds.CLAIMS)
    with pytest.raises(rfcheck.InputError, match="needs the output 'stop'"):
        verdicts("q-ucb-h", ["stopping-time-floor"])
