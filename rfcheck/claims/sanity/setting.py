"""What the sanity checks share: they speak only of models within the algorithm's setting and hypotheses."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from rfcheck.algorithms.algorithm import Algorithm, Guarantee
from rfcheck.algorithms.total_reward import largest_total
from rfcheck.claims.claim import Measurement
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve

SOURCE = "rfcheck's own check"
NO_EVIDENCE = Measurement(finding="undecided", informative=False)
# Under a limit on the total reward, V* stays this far below it, so that a capped value is told from a right one.
_SHARE_OF_TOTAL = 0.7


def reward_unit(algorithm: Algorithm) -> float:
    """What a reward of 1 shrinks to in the algorithm's setting."""
    return min(algorithm.total_reward or 1.0, 1.0)


def in_setting(algorithm: Algorithm, models: Iterable[MDP | str], *, noisy: bool = False) -> list[MDP]:
    """The models, or specs of drawn ones, moved into the setting. `noisy` adds noise to rewards that are learnt."""
    found = []
    for model in models:
        quiet = _moved(model, algorithm.stationary_only, algorithm.total_reward, False)
        loud = _moved(model, algorithm.stationary_only, algorithm.total_reward, noisy and algorithm.learns_rewards)
        found.append(loud if algorithm.admits(loud) else quiet)
    return found


@lru_cache(maxsize=512)
def _moved(model: MDP | str, stationary: bool, total: float | None, noisy: bool) -> MDP:
    mdp = resolve(model + ",stationary=true" * stationary) if isinstance(model, str) else model
    factor = 1.0 if total is None else min(total, 1.0, _SHARE_OF_TOTAL * total / largest_total(mdp))
    name = mdp.name + f", rewards × {factor:.3g}" * (factor < 1) + ", noisy" * noisy
    return mdp.with_rewards(factor * mdp.required_rewards(), noisy_rewards=noisy).renamed(name)


def under_hypotheses(check: Guarantee, algorithm: Algorithm) -> Guarantee:
    """The sanity check, limited to where the algorithm claims to be right: by its guarantees other than costs."""
    own = [guarantee for guarantee in algorithm.guarantees if guarantee.id != check.id]
    binding = [guarantee for guarantee in own if guarantee.bound is None and isinstance(guarantee.claim, str)] or own
    hypotheses = tuple(guarantee.applies for guarantee in [check, *binding] if guarantee.applies is not None)
    return replace(check, applies=partial(_all_apply, hypotheses)) if hypotheses else check


def _all_apply(hypotheses: Iterable[Any], c: Any) -> bool:
    return all(applies(c) for applies in hypotheses)
