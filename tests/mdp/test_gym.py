import json
from types import SimpleNamespace

import numpy as np
import pytest
from support.models import assert_identical, original_value

from rfcheck import MDP, InputError, plan, resolve
from rfcheck.judge import thresholds

gymnasium = pytest.importorskip("gymnasium")

# Each release of gymnasium has its own version of these two.
CLIFF, TAXI = (max(id for id in gymnasium.registry if id.startswith(name)) for name in ("CliffWalking-", "Taxi-"))


def environment(P, **more):
    spaces = {"observation_space": SimpleNamespace(n=len(P)), "action_space": SimpleNamespace(n=len(P[0]))}
    return SimpleNamespace(P=P, **spaces, **more)


def test_frozen_lake_adds_repeated_successors_and_is_otherwise_unchanged():
    mdp = MDP.from_gymnasium("FrozenLake-v1", horizon=20)
    assert round(plan(mdp).value, 7) == 0.1991327
    assert (mdp.S, mdp.start, mdp.origin.notes) == (16, 0, ())


@pytest.mark.parametrize(("id", "H", "S", "value"), [(CLIFF, 20, 49, -13), (TAXI, 30, 501, 7.93)])
def test_termination_leads_to_a_sink_and_values_return_to_their_units(id, H, S, value):
    mdp = MDP.from_gymnasium(gymnasium.make(id), H)
    assert mdp.S == S
    assert ["sink" in note for note in mdp.origin.notes] == [True, False]
    assert "rescaled" in mdp.origin.notes[1]
    assert original_value(mdp) == pytest.approx(value, abs=thresholds.VALUE)
    assert original_value(mdp.with_fixed_start()) == pytest.approx(value, abs=thresholds.VALUE)


def test_the_planned_policy_earns_its_value_in_the_real_environment():
    env = gymnasium.make(TAXI)
    mdp = MDP.from_gymnasium(env, 30)
    best = plan(mdp)
    for seed in range(10):
        state, _ = env.reset(seed=seed)
        due = mdp.to_original_units(best.V[0, state])
        for h in range(mdp.H):
            state, reward, terminated, _, _ = env.step(best.policy[h, state])
            due -= reward
            if terminated:
                break
        assert due == pytest.approx(0, abs=thresholds.VALUE)


def test_a_spec_passes_options_and_names_the_model():
    mdp = MDP.from_gymnasium("FrozenLake-v1", 15, map_name="8x8", is_slippery=False)
    assert (mdp.S, plan(mdp).value) == (64, 1)
    assert_identical(resolve(mdp.name, 15), mdp)
    assert resolve("gym:FrozenLake-v1:map_name=8x8,H=3").S == 64


def test_a_horizon_past_the_time_limit_is_noted():
    assert "time limit of 100" in MDP.from_gymnasium("FrozenLake-v1", 101).origin.notes[0]


def test_repeats_give_the_mean_reward_and_impossible_entries_count_for_nothing():
    row = [(0.25, 0, 1, False), (0.75, 0, 0.2, False), (0, 0, -np.inf, True)]
    mdp = MDP.from_gymnasium(environment([[row]]), 1, start=0)
    assert (mdp.S, mdp.rewards.item()) == (1, pytest.approx(0.4))


def test_a_table_is_read_alone_and_from_json(tmp_path):
    table = gymnasium.make("FrozenLake-v1").unwrapped.P
    (tmp_path / "alone.json").write_text(json.dumps(table))
    (tmp_path / "named.json").write_text(json.dumps({"P": table, "H": 20, "start": 0}))
    forms = [MDP.from_gymnasium(held, 20, start=0) for held in (table, SimpleNamespace(P=table))]
    for mdp in [*forms, MDP.load(tmp_path / "alone.json", 20), MDP.load(tmp_path / "named.json")]:
        assert plan(mdp).value == pytest.approx(0.1991327, abs=1e-7)


@pytest.mark.parametrize("unlisted", [{}, {0: []}])
def test_an_action_that_a_state_does_not_list_is_forbidden(unlisted):
    table = {0: unlisted | {1: [(1, 0, -2, False, False)]}}
    assert original_value(MDP.from_gymnasium(table, 3, start=0)) == -6


def test_an_absorbing_state_that_pays_stops_paying_at_termination():
    mdp = MDP.from_gymnasium(environment([[[(1, 0, 1, True)]]], initial_state_distrib=[1]), 5)
    assert plan(mdp).value == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: environment([[[(1, 0, 0, False)]]], fickle_passenger=True), "not what `step` does"),
        (lambda: gymnasium.wrappers.TransformReward(gymnasium.make(TAXI), abs), "wrapper TransformReward"),
        (lambda: {0: {0: [(1, 0, 0, False)]}}, "Pass start="),
        (lambda: SimpleNamespace(P={"left": {}}, isd=[1]), "A key of P must be a whole number"),
        (lambda: "CartPole-v1", "no transition table"),
        (lambda: "FrozenLak-v1", "cannot make 'FrozenLak-v1'"),
        (lambda: "some_module:Env-v0", "would import a module"),
        (lambda: environment([[[(1, 0, 0, False)]]]), "Pass start="),
        (lambda: environment([[[(1, 1, 0, False)]]], initial_state_distrib=[1]), r"P\[0\]\[0\].*next state"),
        (lambda: environment([[[(1, 0)]]], initial_state_distrib=[1]), r"P\[0\]\[0\] must list"),
        (lambda: environment([[[]]], initial_state_distrib=[1]), "start state 0 has no rows"),
    ],
)
def test_an_unreadable_environment_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        MDP.from_gymnasium(make(), 5)


@pytest.mark.skipif(TAXI == "Taxi-v3", reason="its passenger may not have the option")
def test_the_real_taxi_is_refused_with_a_fickle_passenger():
    with pytest.raises(InputError, match="not what `step` does"):
        MDP.from_gymnasium(TAXI, 5, fickle_passenger=True)


class Bare(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(1)
    isd = (0.0, 1.0)


class Tabled(gymnasium.Wrapper):
    P = (([(1.0, 0, 0.0, True)],), ([(1.0, 0, 0.5, True)],))


def test_a_wrapper_may_hold_the_table_and_the_start_may_be_called_isd():
    assert plan(MDP.from_gymnasium(gymnasium.wrappers.TimeLimit(Tabled(Bare()), 9), 3)).value == 0.5


def test_the_outermost_table_is_the_one_that_is_read():
    lake = gymnasium.make("FrozenLake-v1")
    doubled = gymnasium.wrappers.TransformReward(lake, lambda reward: 2 * reward)
    doubled.P = {
        s: {a: [(p, t, 2 * r, end) for p, t, r, end in row] for a, row in rows.items()}
        for s, rows in lake.unwrapped.P.items()
    }
    assert original_value(MDP.from_gymnasium(doubled, 20)) == pytest.approx(2 * 0.1991327)
    with pytest.raises(InputError, match="wrapper TransformReward"):
        MDP.from_gymnasium(gymnasium.wrappers.TransformReward(doubled, abs), 20)


def test_a_wrapper_that_renames_states_does_not_inherit_the_start():
    class Flipped(Tabled, gymnasium.ObservationWrapper):
        pass

    with pytest.raises(InputError, match="Pass start="):
        MDP.from_gymnasium(Flipped(Bare()), 3)


def test_a_state_in_which_episodes_end_needs_no_entry():
    mdp = MDP.from_gymnasium(environment({0: {0: [(1, 1, -2, True)]}, 1: {}}, isd=[1, 0]), 5)
    assert (original_value(mdp), mdp.terminal_states.tolist()) == (-2, [False, True])


def test_the_sink_is_terminal_though_rescaling_pays_it():
    mdp = MDP.from_gymnasium(TAXI, 30)
    assert mdp.rewards[0, 500, 0] > 0
    assert np.flatnonzero(mdp.with_horizon(5).with_fixed_start().terminal_states).tolist() == [500]


def lake(**methods):
    return type("Changed", (type(gymnasium.make("FrozenLake-v1").unwrapped),), methods)()


def test_a_subclass_is_read_only_if_it_keeps_step_and_reset():
    assert MDP.from_gymnasium(lake(render=lambda self: None), 5).S == 16
    patched = lake()
    patched.step = lambda action: None
    for env in (lake(step=lambda self, action: None), patched):
        with pytest.raises(InputError, match="overrides `step`"):
            MDP.from_gymnasium(env, 5)
    elsewhere = lake(reset=lambda self: None)
    with pytest.raises(InputError, match="overrides `reset`"):
        MDP.from_gymnasium(elsewhere, 5)
    assert MDP.from_gymnasium(elsewhere, 5, start=4).start == 4


def test_a_time_limit_is_noted_on_an_environment_that_has_no_id():
    limited = gymnasium.wrappers.TimeLimit(lake(), max_episode_steps=3)
    assert "time limit of 3 steps" in MDP.from_gymnasium(limited, 20).origin.notes[0]
