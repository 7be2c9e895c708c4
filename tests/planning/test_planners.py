import numpy as np
import pytest

from rfcheck import MDP, InputError, evaluate, occupancies, plan, resolve
from rfcheck.judge import thresholds
from rfcheck.planning import brute_force

BACKENDS = ["numba", "reference"]
ROUNDING = {"rtol": 0, "atol": thresholds.VALUE}


@pytest.mark.parametrize(
    "spec",
    [
        "random:S=1,A=1,H=1",
        "random:S=15,A=3,H=4",
        "random:S=16,A=3,H=40",  # the narrowest rows that are summed in vector lanes
        "random:S=67,A=2,H=6,stationary=true",
        "random:S=17,A=3,H=40,alpha=0.005",
        "garnet:S=40,A=3,H=7,branching=3",
        "domingues",
        "rooms:H=8,rows=1,columns=3,size=3",
    ],
)
def test_the_kernels_agree_with_the_reference(spec):
    mdp, rng = resolve(spec), np.random.default_rng(0)
    for rewards in (None, rng.random((mdp.H, mdp.S, mdp.A)), rng.random((mdp.S, mdp.A))):
        np.testing.assert_allclose(plan(mdp, rewards).Q, plan(mdp, rewards, "reference").Q, **ROUNDING)
        for policy in (rng.integers(mdp.A, size=(mdp.H, mdp.S)), rng.dirichlet(np.ones(mdp.A), (mdp.H, mdp.S))):
            fast, plain = (evaluate(mdp, policy, rewards, backend) for backend in BACKENDS)
            np.testing.assert_allclose(fast.V, plain.V, **ROUNDING)
            np.testing.assert_allclose(fast.Q, plain.Q, **ROUNDING)
            np.testing.assert_allclose(occupancies(mdp, policy), occupancies(mdp, policy, "reference"), **ROUNDING)


@pytest.mark.parametrize("mixing", [1.0, 0.3, 1e-3, 1e-12])
@pytest.mark.parametrize("spread", [1.0, 1e-9, 0.0])
def test_backups_are_skipped_only_where_they_would_change_nothing(mixing, spread):
    S, A, H, rng = 33, 3, 300, np.random.default_rng(0)
    for moves in (np.eye(S), np.roll(np.eye(S), 1, axis=1)):
        P = mixing * rng.dirichlet(np.ones(S), (S, A)) + (1 - mixing) * moves[:, None]
        mdp = MDP.from_arrays(P, 0.5 + spread * (rng.random((S, A)) - 0.5), horizon=H, layout="sas")
        np.testing.assert_allclose(plan(mdp).Q, plan(mdp, backend="reference").Q, **ROUNDING)
        only_at_first = np.zeros((H, S, A))
        only_at_first[:2] = rng.random((S, A))
        np.testing.assert_allclose(plan(mdp, only_at_first).Q, plan(mdp, only_at_first, "reference").Q, **ROUNDING)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_model_solved_by_hand(backend):
    p = np.broadcast_to([[[1, 0], [0.5, 0.5]], [[0, 1], [0, 1]]], (2, 2, 2, 2))
    mdp = MDP(p, [[0.25, 0], [1, 0]])
    best = plan(mdp, backend=backend)
    assert best.value == 0.625
    assert best.V.tolist() == [[0.625, 2], [0.25, 1], [0, 0]]
    assert best.policy.tolist() == [[1, 0], [0, 0]]
    assert occupancies(mdp, best.policy, backend).tolist() == [[[0, 1], [0, 0]], [[0.5, 0], [0.5, 0]]]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("S", [3, 37])
def test_copies_of_an_action_tie_exactly_and_the_first_wins(backend, S):
    single = resolve(f"random:S={S},A=1,H=25")
    best = plan(MDP(single.transitions.repeat(7, axis=2), single.rewards.repeat(7, axis=2)), backend=backend)
    assert (best.Q[..., :1] == best.Q).all()
    assert not best.policy.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda mdp: plan(mdp, backend="numpy"), "Unknown backend 'numpy'"),
        (lambda mdp: plan("chain"), "must be an rfcheck.MDP"),
        (lambda mdp: plan(mdp.with_rewards(None)), "has no rewards"),
        (lambda mdp: plan(mdp, np.full((3, 2), np.nan)), "state 0, action 0 is nan"),
        (lambda mdp: plan(mdp, np.zeros((2, 3))), "rewards must have shape"),
        (lambda mdp: evaluate(mdp, np.zeros(3)), "policy must hold"),
        (lambda mdp: evaluate(mdp, np.full((4, 3), -1)), "plays -1 at stage 0, state 0"),
        (lambda mdp: evaluate(mdp, np.full((4, 3), 0.5)), "plays 0.5"),
        (lambda mdp: occupancies(mdp, np.full((4, 3, 2), 0.4)), "not a distribution"),
        (lambda mdp: occupancies(mdp, np.broadcast_to([1.5, -0.5], (4, 3, 2))), "not a distribution"),
        (lambda mdp: brute_force.all_policies(10**6, 10**6, 2), "Brute force reaches"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call(resolve("random:S=3,A=2,H=4"))
