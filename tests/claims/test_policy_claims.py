"""Brackets, certificates, first actions, noise, the branching bound, open constants and the PAC-MDP measure."""

import numpy as np
import pytest
from support.bare import bare_algorithm

import rfcheck
from rfcheck.algorithms.state import ASK
from rfcheck.checking.models import default_panel
from rfcheck.checking.playing import play_run
from rfcheck.checking.request import Request
from rfcheck.checking.search import candidates
from rfcheck.claims.known_claims import claims_made
from rfcheck.claims.monitor import Detail
from rfcheck.engine.settings import checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.native.fingerprint import snapshot

QUICK = {"search": False, "workers": 1, "effort": 0.02}
# Action 1 leads to a state whose two actions pay 0 and 1. Action 0 pays 0.3 and leads to a state that pays nothing.
FORK = rfcheck.MDP(
    np.broadcast_to(np.eye(3)[[[1, 2], [1, 1], [2, 2]]], (2, 3, 2, 3)), [[0.3, 0], [0, 0], [0, 1]], name="fork"
)


def constant(**outputs):
    """An algorithm that stops at once with these outputs."""

    def replan(data, out):
        out.stop = True
        for name, value in outputs.items():
            if name == "gap_bound":
                out.gap_bound = value
            else:
                getattr(out, name)[:] = value

    return bare_algorithm(replan, outputs={"stop", *outputs})


@pytest.mark.parametrize("side", ["q_upper", "q_lower"])
def test_the_bracket_is_watched_on_both_sides_and_at_every_cell(side, tmp_path):
    exact = dict.fromkeys(("q_upper", "q_lower"), rfcheck.plan(FORK).Q)
    assert rfcheck.check(constant(**exact), ["q-bracket"], FORK, **QUICK).verdict == "holds"
    moved = np.array(exact[side])
    moved[1, 2, 0] += 1e-6 if side == "q_lower" else -1e-6
    outcome = rfcheck.check(constant(**{**exact, side: moved}), ["q-bracket"], FORK, out=tmp_path, **QUICK)
    found = outcome.witnesses[0].violation
    assert (found.episode, found.stage, found.state, found.action) == (0, 1, 2, 0)
    assert (found.measured, found.bound) == (0, moved[1, 2, 0])
    assert rfcheck.replay(outcome.refutations[0].witness).verdict == "refuted"


@pytest.mark.parametrize(
    ("first", "later", "loss"), [(1, 1, 0.0), (1, ASK, 0.0), (1, 0, 1.0), (0, 1, 0.7), (0, ASK, 0.7)]
)
def test_a_recommendation_is_played_optimally_where_it_leaves_the_choice_open(first, later, loss):
    for bound, verdict in ((loss + 1e-3, "holds" if loss < 1 else "vacuous"), (loss - 1e-3, "refuted")):
        algorithm = constant(recommendation=[[first] * 3, [later] * 3], gap_bound=bound)
        claims = ["certificate", "pac"] if bound > 0 else ["certificate"]
        outcome = rfcheck.check(algorithm, claims, FORK, epsilon=abs(bound), **QUICK)
        assert outcome.claims == dict.fromkeys(claims, verdict)


def test_a_recommendation_that_is_no_action_is_an_error():
    with pytest.raises(rfcheck.InputError, match="policy"):
        rfcheck.check(constant(recommendation=7, gap_bound=0.5), ["certificate"], FORK, **QUICK)


@pytest.mark.parametrize(
    "spec", ["random:noisy=true", "random:noisy=true,S=3", "random:S=3, noisy=true", "random:S=3,noisy=true,A=2"]
)
@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_noise_is_asked_for_in_a_spec_and_is_saved(spec, suffix, tmp_path):
    mdp, path = rfcheck.resolve(spec), tmp_path / f"model{suffix}"
    assert mdp.noisy_rewards and mdp.name == "random:S=3,A=2,H=3,seed=0,noisy=true"
    np.testing.assert_array_equal(mdp.rewards, rfcheck.resolve("random").rewards)
    mdp.save(path)
    assert rfcheck.resolve(str(path)).noisy_rewards
    assert not rfcheck.resolve(f"{path}:noisy=false").noisy_rewards


def test_noise_must_be_true_or_false():
    with pytest.raises(rfcheck.InputError, match="noisy must be true or false"):
        rfcheck.resolve("random:noisy=0.5")


@pytest.mark.parametrize("engine", ["exact", "batched"])
def test_observed_rewards_have_the_bernoulli_law(engine):
    """Each comparison allows five standard errors, so a false alarm has probability about 1e-6."""
    mdp, runs, n = rfcheck.MDP([[[[1.0]]]], [[[0.3]]], noisy_rewards=True), 1000, 200
    player = rfcheck.UCBVI(known_rewards=False)
    settings, means = checked_settings(player, mdp, episodes=n, engine=engine, eta=0.5), []
    with snapshot():
        for index in range(runs):
            simulation = Simulation(player, mdp, settings, index)
            simulation.advance()
            means.append(simulation.data.rewards.item())
    variance = 0.3 * 0.7 / n
    assert np.mean(means) == pytest.approx(0.3, abs=5 * np.sqrt(variance / runs))
    assert np.var(means) == pytest.approx(variance, rel=5 * np.sqrt(2 / runs))


def test_noise_is_added_only_for_guarantees_that_cover_it():
    planner, other, candidate = rfcheck.MDPGapE(), rfcheck.BPIUCRL(), candidates.Candidate({})
    assert any(mdp.noisy_rewards for mdp in default_panel(planner)) and candidate.model(planner).noisy_rewards
    assert not any(mdp.noisy_rewards for mdp in (*default_panel(other), candidate.model(other)))
    assert candidates.Candidate({}, own_model=FORK).model(planner) is FORK


def test_a_witness_keeps_its_noise():
    trusting = rfcheck.MDPGapE(reward_beta=lambda B, c: 0.0)
    (witness,) = rfcheck.check(trusting, ["q-bracket"], **{**QUICK, "search": True, "effort": 0.1}).witnesses
    assert witness.mdp.noisy_rewards and witness.mdp.name.startswith("counterexample")


def test_models_that_branch_more_than_the_bound_are_not_judged():
    """At B = 1 the bracket is wrong on any model that forks, so one such candidate would refute it."""
    outcome = rfcheck.check(rfcheck.MDPGapE(branching=1), ["q-bracket"], **{**QUICK, "search": True})
    judged = [result.mdp for result in outcome.results if result.runs]
    assert outcome.verdict == "holds" and outcome.searches[0].probes > 0
    assert judged == ["garnet:S=2,A=2,H=2,seed=0,branching=1,noisy=true"]
    with pytest.raises(rfcheck.InputError, match="branching"):
        rfcheck.MDPGapE(branching=0)


@pytest.mark.parametrize("name", ["bpi-ucbvi", "bpi-ucrl", "mdp-gape"])
@pytest.mark.parametrize("sizes", ["S=1,A=2,H=2", "S=2,A=1,H=2", "S=2,A=2,H=1"])
@pytest.mark.parametrize("epsilon", [0.1, 1e6])
def test_the_smallest_models_and_a_huge_epsilon_refute_nothing(name, sizes, epsilon):
    outcome = rfcheck.check(name, ["q-bracket", "pac", "stopping-time"], f"random:{sizes}", epsilon=epsilon, **QUICK)
    assert set(outcome.claims.values()) <= {"holds", "vacuous"}


def test_pooled_counts_make_no_claim_on_a_model_that_changes_with_the_stage():
    assert rfcheck.check("ucbvi-ch", mdps="random:S=2,A=2,H=2", **QUICK).claims["optimism"] == "vacuous"


def test_an_open_constant_is_measured_however_wrong_it_is():
    def constant_for(factor):
        regret = rfcheck.Guarantee("regret", lambda c: factor * c.K**0.5, open_constant=True)
        (result,) = rfcheck.check("q-ucb-h", [regret], "riverswim:S=3,H=4", episodes=500, **QUICK).results
        assert result.verdict == "measured"
        return result.constant

    assert constant_for(1e-6) == pytest.approx(1e6 * constant_for(1.0))


@pytest.mark.parametrize(("epsilon", "mistakes"), [(None, 50), (0.69, 50), (0.7, 0), (0.71, 0)])
def test_the_pac_mdp_measure_follows_the_given_epsilon(epsilon, mistakes):
    stubborn = bare_algorithm(lambda data, out: None)
    regret = rfcheck.Guarantee("regret", lambda c: 0.9 * c.K)
    (result,) = rfcheck.check(stubborn, [regret], FORK, epsilon=epsilon, episodes=50, runs=2, **QUICK).results
    assert result.figures == {"regret": pytest.approx(35), f"episodes not {epsilon or 0.1}-optimal": mistakes}


def test_a_running_minimum_over_fine_batches_gives_the_regret_of_the_exact_engine():
    """It allows five standard errors of the difference, so a false alarm has probability about 1e-5."""
    algorithm, runs = rfcheck.UCBVIBF(refined=True), 24
    (regret,) = claims_made(algorithm, ["regret"])
    case = Request(algorithm).case(regret, rfcheck.resolve("riverswim:S=3,H=4"), episodes=20_000, epsilon=1.0)
    exact, batched = (
        np.array([play_run([one], index, Detail.VERDICT)[0].measured for index in range(runs)])
        for one in (case.but(engine="exact", eta=None), case.but(eta=0.01, seed=1))
    )
    error = np.sqrt((exact.var(ddof=1) + batched.var(ddof=1)) / runs)
    assert abs(exact.mean() - batched.mean()) <= 5 * error <= 0.1 * exact.mean()
