"""What the sanity checks share: they speak only of models within the algorithm's setting and hypotheses."""

from collections.abc import Iterable

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.setting import fit_to_setting, reward_factor, spec_in_setting
from rfcheck.claims.monitor import Measurement
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve
from rfcheck.native.fingerprint import once_per_job

SOURCE = "rfcheck's own check"
# Under a limit on the total reward, V* stays this far below it, so that a capped value is told from a right one.
_SHARE_OF_TOTAL = 0.7


def reward_unit(algorithm: Algorithm) -> float:
    """What a reward of 1 shrinks to in the algorithm's setting."""
    return min(algorithm.total_reward or 1.0, 1.0)


def no_evidence() -> Measurement:
    return Measurement(finding="undecided", non_vacuous=False)


def in_setting(algorithm: Algorithm, models: Iterable[MDP | str], *, noisy: bool = False) -> list[MDP]:
    """The models, or specs of drawn ones, moved into the setting. `noisy` adds noise to rewards that are learnt."""
    return [_moved(algorithm, model, noisy and algorithm.learns_rewards) for model in models]


@once_per_job
def _moved(algorithm: Algorithm, model: MDP | str, noisy: bool) -> MDP:
    """The same object each time, so that the checks on it share their runs."""
    mdp = resolve(spec_in_setting(algorithm, model)) if isinstance(model, str) else model
    factor = min(reward_unit(algorithm), _SHARE_OF_TOTAL * reward_factor(algorithm, mdp))
    fitted = fit_to_setting(algorithm, mdp, noisy=noisy, factor=factor)
    assert fitted is not None  # these models are stationary wherever they have to be
    name = mdp.name if factor == 1 else f"{mdp.name}, rewards × {factor:.3g}"
    return fitted.renamed(f"{name}, noisy" if fitted.noisy_rewards else name)
