"""Linear MDPs on a few states."""

import numpy as np

from rfcheck.arrays import Floats
from rfcheck.errors import whole_number
from rfcheck.mdp.families.family_table import family, generator, sizes
from rfcheck.mdp.limits import check_transitions
from rfcheck.mdp.model import MDP


@family("linear")
def linear(S: int = 6, A: int = 2, H: int = 3, d: int = 3, seed: int = 0) -> MDP:
    """A linear MDP: each pair mixes d hidden rows and rewards, with the weights `linear_features(S, A, d, seed)`."""
    S, A, H = sizes(S, A, H)
    check_transitions(H * S * A * S)
    features, random = linear_features(S, A, d, seed), generator(seed).spawn(1)[0]
    d = features.shape[2]
    check_transitions(H * d * S, "The hidden rows")
    rows, pays = random.dirichlet(np.ones(S), size=(H, d)), random.random((H, d))
    return MDP(np.einsum("sad,hdt->hsat", features, rows), np.einsum("sad,hd->hsa", features, pays))


def linear_features(S: int = 6, A: int = 2, d: int = 3, seed: int = 0) -> Floats:
    """(S, A, d): the features of the family `linear`, drawn from the simplex and mostly near its corners."""
    (S, A, _), d = sizes(S, A, 1), whole_number("d", d)
    check_transitions(S * A * d, "The features")
    return generator(seed).dirichlet(np.full(d, 0.3), size=(S, A))
