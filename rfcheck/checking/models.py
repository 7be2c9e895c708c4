"""The panel: the fixed small models of each setting, on which alone a claim can get `holds`."""

from collections.abc import Sequence
from functools import cache

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.setting import fit_to_setting, spec_in_setting
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve

PANEL = (
    "random:S=2,A=2,H=2,seed=0",
    "random:S=3,A=2,H=3,seed=0",
    "riverswim:S=3,H=4",
    "lock:S=3,A=2,H=3,seed=0,slip=0.1",
    "fork:S=4,A=2,H=4,stage=1,rare=0.01",
    "random:S=5,A=2,H=5,seed=0",
)
# For an algorithm that learns rewards. Rows have one and two successors, so that any bound on the branching meets one.
_NOISY = ("garnet:S=2,A=2,H=2,seed=0,branching=1,noisy=true", "garnet:S=4,A=3,H=3,seed=0,noisy=true")
_MODELS_PLAYED_EXACTLY = 3
_resolve = cache(resolve)


def default_panel(algorithm: Algorithm) -> Sequence[MDP]:
    """The models of the algorithm's setting. One that has to see each episode gets only the smallest."""
    plain = [_resolve(spec_in_setting(algorithm, spec)) for spec in PANEL]
    noisy = [_resolve(spec_in_setting(algorithm, spec)) for spec in _NOISY if algorithm.learns_rewards]
    goals = () if algorithm.total_reward is None else _goals(algorithm.learns_rewards)
    if not algorithm.batchable:
        plain, noisy, goals = plain[:_MODELS_PLAYED_EXACTLY], noisy[:1], goals[:1]
    panel = (_in_setting(algorithm, mdp) for mdp in (*plain, *noisy, *goals))
    return tuple(mdp for mdp in panel if mdp is not None)


@cache
def _goals(noisy: bool) -> tuple[MDP, ...]:
    """One state pays, once. Unlike rewards spread thinly over the stages, that gives values their largest variance."""
    start, goal, end = [[0.2, 0.3, 0.5], [0.3, 0.4, 0.3]], [[0.0, 0.0, 1.0]] * 2, [[0.0, 0.0, 1.0]] * 2
    rewards = [[0.0, 0.0], [0.5, 0.6] if noisy else [1.0, 1.0], [0.0, 0.0]]
    return tuple(MDP([[start, goal, end]] * H, rewards, name=f"goal at H={H}", noisy_rewards=noisy) for H in (3, 8))


def _in_setting(algorithm: Algorithm, mdp: MDP) -> MDP | None:
    """Named for what was changed, since its SPEC alone would not give it."""
    if algorithm.admits(mdp):
        return mdp
    fitted = fit_to_setting(algorithm, mdp)
    return fitted and fitted.renamed(f"{mdp.name} with rewards scaled to total {algorithm.total_reward:g}")
