import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat
from support.models import original_value

from rfcheck import MDP, InputError, resolve
from rfcheck.judge import thresholds


def cells(array, hold):
    """A 1 × A cell array of the (S, S) pages of an (S, S, A) array."""
    return np.fromiter((hold(page) for page in np.moveaxis(array, 2, 0)), object)[None]


@pytest.fixture
def load(tmp_path):
    def load(variables, horizon=3, **options):
        savemat(tmp_path / "model.mat", variables, do_compression=True)
        return MDP.load(tmp_path / "model.mat", horizon, **options)

    return load


@pytest.mark.parametrize(("S", "A"), [(3, 2), (3, 3), (3, 1), (1, 2), (1, 1)])
def test_every_form_of_mdptoolbox_gives_the_same_model(load, S, A):
    rng = np.random.default_rng(0)
    P, paid = rng.dirichlet(np.ones(S), (S, A)).swapaxes(1, 2), rng.random((S, S, A))
    R = (P * paid).sum(axis=1)
    dense, dense_paid = (array[..., 0] if A == 1 else array for array in (P, paid))  # MATLAB drops that axis
    for transitions in (dense, cells(P, np.array), cells(P, sparse.csc_array), cells(P, sparse.csc_array).T):
        for rewards in (R, sparse.csc_array(R), dense_paid, cells(paid, sparse.csc_array)):
            mdp = load({"P": transitions, "R": rewards}, layout="ssa")
            np.testing.assert_allclose(mdp.transitions[0], P.swapaxes(1, 2), rtol=0, atol=thresholds.VALUE)
            np.testing.assert_allclose(mdp.rewards[0], R, rtol=0, atol=thresholds.VALUE)


MOVE = np.array([[[0.0, 1.0], [1.0, 0.0]], [[0.0, 0.0], [1.0, 1.0]]])  # (S, S, A): action 0 leads to state 1
MODEL = {"P": MOVE, "R": np.array([[0.0], [5.0]])}


def test_a_workspace_or_a_struct_supplies_the_options(load):
    names = np.array(["far", "home"], object)
    variables = MODEL | {"p": 0.1, "h": [0, 0], "discount": 0.9, "H": 4, "layout": "ssa", "state_names": names}
    for held in (variables, {"mdp": variables}):
        mdp = load(held, None)
        assert (original_value(mdp), mdp.origin.state_names) == (15, ("far", "home"))
        assert "'discount'" in mdp.origin.notes[0]
    for kind in (bool, float):
        assert original_value(load(variables | {"terminal": np.array([0, 1], kind), "start": [0.5, 0.5]})) == 5


def test_a_spec_names_a_matlab_file(load, tmp_path):
    load(MODEL, layout="ssa")
    assert original_value(resolve(f"{tmp_path}/model.mat:layout=ssa,H=3,start=1")) == 15


def test_an_index_that_may_count_from_1_is_refused_unless_an_option_replaces_it(load):
    with pytest.raises(InputError, match="s0 = 1 may count from 1"):
        load(MODEL | {"s0": 1}, layout="ssa")
    assert load(MODEL | {"s0": 1}, layout="ssa", start=0).start == 0


def test_a_full_array_needs_its_layout(load):
    with pytest.raises(InputError, match="layout=ssa"):
        load(MODEL)
