from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare
from support.models import assert_identical

from rfcheck import InputError, TotalAtMostOne, evaluate, occupancies, plan, resolve
from rfcheck.judge import thresholds
from rfcheck.mdp import families
from rfcheck.mdp.families.grids import floor_plan


def exactly(value):
    return pytest.approx(value, abs=thresholds.VALUE)


def uniform(mdp):
    return np.full((mdp.H, mdp.S, mdp.A), 1 / mdp.A)


@pytest.mark.parametrize("id", families.FAMILIES)
def test_each_family_is_described_pays_and_is_rebuilt_from_its_name(id):
    family = families.FAMILIES[id]
    assert family.description.endswith(".")
    for mdp in (family.build(), resolve(id, horizon=21)):
        assert plan(mdp).value > 0
        assert_identical(resolve(mdp.name), mdp)


def test_names_hold_every_option_that_is_not_a_default():
    assert families.random().name == "random:S=3,A=2,H=3,seed=0"
    mdp = families.random(np.int64(4), 3.0, seed=2**70, alpha=np.float64(1 / 3), stationary=True)
    assert mdp.stationary
    assert_identical(resolve(mdp.name), mdp)


@pytest.mark.parametrize(
    ("spec", "value"),
    [
        ("chain:S=5,H=9,slip=0", 5),
        ("chain:S=4,H=4,slip=0.2", 0.8**3),
        ("riverswim:S=6,H=3", 3 * 0.005),
        ("riverswim:S=3,H=3", 0.6 * (0.35 + 0.05 * 0.005) + 0.4 * 2 * 0.005),
        ("lock:S=6,A=3,H=7,slip=0.1", 0.9**4 * 3),
        ("lock:S=6,A=3,H=4", 0),
        ("fork:S=7,A=3,H=9,stage=4,rare=0.1,split=0.3", 0.9 * 5 / 2 + 0.1 * 0.3 * 4),
        ("fork:A=1,H=2", 0.99 / 2),
        ("domingues:S=6,A=2,H=9,x=0.1", 2.4),
        ("domingues:S=16,A=3,H=12,x=0.25,member=54,wait=2", 7 * 0.75),
        ("jin-gadget:S=9,A=3,H=5,epsilon=0.3", 4 * 1.3 / 2),
        ("rooms:H=30,slip=0", 3),  # 4 rooms of 6 steps, then on and off the goal at stages 24 to 29
        ("double-chain:slip=0", 5),
    ],
)
def test_closed_form_values(spec, value):
    assert plan(resolve(spec)).value == exactly(value)


@pytest.mark.parametrize(("slip", "value"), [(0.05, 3.1540), (0.1, 1.7521)])
def test_the_double_chain_has_its_independently_computed_value(slip, value):
    assert round(plan(families.double_chain(slip=slip)).value, 4) == value


def test_alpha_runs_from_dense_to_nearly_deterministic():
    assert (families.random(6, 3, 5).transitions > 0).all()
    assert np.median(families.random(6, 3, 5, alpha=0.01).transitions.max(axis=-1)) > 0.99


@pytest.mark.parametrize("branching", [2, 3])  # the two ways of drawing a subset
def test_garnet_draws_its_successors_uniformly(branching):
    """False-alarm rate: 1e-6 for each case."""
    lists = families.garnet(5, 4, 200, branching=branching).lists
    assert (np.diff(lists.offsets) == branching).all()
    subsets = Counter(map(tuple, lists.states.reshape(-1, branching)))
    assert len(subsets) == 10
    assert chisquare(list(subsets.values())).pvalue > 1e-6


def test_the_lock_opens_only_to_its_combination():
    mdp = families.lock(5, 3, 4)
    assert evaluate(mdp, uniform(mdp)).value == exactly(3.0**-3)


def test_the_fork_is_rare_at_its_stage_and_its_ends_are_common():
    mdp = families.fork(stage=3, rare=0.02)
    d = occupancies(mdp, uniform(mdp)).sum(axis=-1)
    assert d[:, 1] == exactly([0, 0, 0, 0.02, 0, 0, 0, 0])
    assert d[3:, 2:].min() == exactly(0.49)


@pytest.mark.parametrize(("S", "A", "H", "levels"), [(6, 2, 9, 2), (10, 2, 10, 3), (7, 3, 6, 2)])
def test_each_domingues_member_hides_its_own_reachable_triple(S, A, H, levels):
    """V^π = H'·(1/2 + x·P(π plays the triple)), and the triple can be played surely."""
    plain, paid_stages, triples = families.domingues(S, A, H, member=0), H - H // 3 - levels, set()
    policy = np.random.default_rng(0).dirichlet(np.ones(A), (H, S))
    for member in range(1, families.domingues_members(S, A, H) + 1):
        mdp = families.domingues(S, A, H, 0.2, member)
        (triple,) = map(tuple, np.argwhere((mdp.transitions != plain.transitions).any(axis=-1)))
        triples.add(triple)
        assert plan(mdp).value == exactly(paid_stages * 0.7)
        assert evaluate(mdp, policy).value == exactly(paid_stages * (0.5 + 0.2 * occupancies(mdp, policy)[triple]))
    assert len(triples) == H // 3 * A**levels


def test_no_policy_can_wait_too_long_in_the_plain_domingues_member():
    mdp = families.domingues(member=0)
    worst = mdp.H - plan(mdp, 1 - mdp.rewards).value
    assert (worst, plan(mdp).value) == exactly((2, 2))


def test_the_gadget_tilts_half_of_the_states_each_way():
    rows = families.jin_gadget(7, 4, epsilon=0.3).transitions[0, 0, :, 1:]
    assert np.sort(rows * 6) == exactly(np.tile([0.7, 0.7, 0.7, 1.3, 1.3, 1.3], (4, 1)))


def test_the_rooms_have_389_states_of_which_243_are_reachable():
    mdp = families.rooms()
    assert mdp.S == floor_plan().sum() == 389
    assert np.count_nonzero(occupancies(mdp, uniform(mdp)).sum(axis=(0, 2))) == 243


def test_a_move_in_the_rooms_slips_to_the_other_open_neighbours():
    p = families.rooms(1, rows=1, columns=1, size=3, slip=0.06).transitions[0]
    assert p[4, 0] == exactly([0, 0.02, 0, 0.94, 0, 0.02, 0, 0.02, 0])  # left from the centre
    assert p[0, 1] == exactly([0, 0.94, 0, 0.06, 0, 0, 0, 0, 0])  # right from a corner
    assert p[0, 0, 0] == 1  # into the wall


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("randum:S=3", "Did you mean 'random'"),
        ("random:s=3", "Unknown option of random 's'"),
        ("random:S", "name=value"),
        ("random:S=2,S=3", "twice"),
        ("random:S=0", "S must be at least 1"),
        ("random:S=2.5", "whole number"),
        ("random:seed=-1", "seed must be at least 0"),
        ("random:alpha=nan", "alpha must be"),
        ("random:stationary=maybe", "true or false"),
        ("random:S=1e6", "past the limit"),
        ("random:H=3,horizon=4", "both as 3 and as 4"),
        ("chain:S=1e12", "past the limit"),
        ("chain:slip=2", "slip must be a number from 0 to 1"),
        ("rooms:size=1e6", "past the limit"),
        ("fork:stage=8", "stage must be between 1 and 7"),
        ("domingues:S=8", "10 is the next"),
        ("domingues:member=13", "between 0 and 12"),
        ("jin-gadget:S=4", "must be odd"),
        ("gym:FrozenLake-v1", "needs a horizon"),
        ("model.pkl", "is not a model"),
        ("", "is not a model"),
        (3, "must be an rfcheck.MDP, a path or a SPEC"),
    ],
)
def test_a_bad_spec_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        resolve(spec)


def test_a_horizon_may_be_given_twice_only_if_it_agrees():
    assert resolve("chain:H=5", horizon=5).H == 5
    with pytest.raises(InputError, match="both as 5 and as 6"):
        resolve("chain:H=5", horizon=6)


@pytest.mark.parametrize("seed", range(10))
def test_the_families_of_the_settings_lie_in_them(seed):
    goal, terminating = families.goal(9, 3, 12, seed), families.terminating(9, 3, 12, seed)
    assert TotalAtMostOne().contains(goal, goal.rewards)
    assert not TotalAtMostOne().contains(terminating, terminating.rewards)
    for mdp in (goal, terminating):
        assert mdp.stationary
        assert np.flatnonzero(mdp.terminal_states).tolist() == [8]
        assert occupancies(mdp, uniform(mdp))[-1, 8].sum() > 0
        assert len(mdp.lists.states) <= 3 * 9 * 3


def test_the_bandit_is_noisy_and_its_last_arm_is_best():
    mdp = resolve("bandit:A=3,gap=0.1,mean=0.9")
    assert (mdp.noisy_rewards, mdp.rewards.ravel().tolist()) == (True, [0.9, 0.9, 1])
