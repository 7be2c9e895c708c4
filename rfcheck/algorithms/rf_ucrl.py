"""RF-UCRL: Kaufmann et al. (2021), "Adaptive reward-free exploration", https://arxiv.org/abs/2006.06294."""

import math
from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace
from typing import Any, Unpack, cast

from rfcheck import Algorithm, Context, Formula, Guarantee, InputError, Options, published
from rfcheck.algorithms import bpi_ucrl, rf_express
from rfcheck.algorithms.bpi_ucrl import SOURCE, beta


def fiechter_beta(c: Context) -> float:
    """log(2SAH/δ): Fiechter's threshold, as Kaufmann et al. restate it. It does not grow with S or n."""
    return math.log(2 * c.S * c.A * c.H / c.delta)


def cap(c: Context) -> float:
    """The reward that is still to come after this stage."""
    return c.H - 1.0 - c.h


def bonus(c: Context) -> float:
    """(H − 1 − h)·√(2β(n)/n)."""
    return (c.H - 1 - c.h) * math.sqrt(2 * c.beta / c.n)


def growth(c: Context) -> float:
    """The discount."""
    return 1.0


def bound(w: float, c: Context) -> float:
    """E itself: Lemma 3."""
    return w


def stopping_time_bound(c: Context, discount: float = 1.0) -> float:
    """Theorem 5. It is BPI-UCRL's bound with 144σ⁴ for 64H⁴, where σ = 1 + γ + … + γ^(H−1)."""
    same_size = c.epsilon * math.sqrt(64 / 144) * (c.H / _most_return(c, discount)) ** 2
    problem = SimpleNamespace(S=c.S, A=c.A, H=c.H, delta=c.delta, epsilon=same_size)
    return bpi_ucrl.stopping_time_bound(cast(Context, problem))


def _most_return(c: Context, discount: float) -> float:
    return c.H if discount == 1 else (1 - discount**c.H) / (1 - discount)


def _has_to_explore(c: Context, discount: float) -> bool:
    return c.S >= 2 and c.epsilon <= 2 * _most_return(c, discount)


@cache
def _published_parts(discount: float) -> dict[str, Any]:
    if discount == 1:
        return {"bonus": bonus, "growth": growth, "cap": cap}

    def discounted_cap(c: Context) -> float:
        return discount * (1 - discount ** (c.H - 1 - c.h)) / (1 - discount)

    def discounted_bonus(c: Context) -> float:
        return discounted_cap(c) * math.sqrt(2 * c.beta / c.n)

    return {"bonus": discounted_bonus, "growth": lambda c: discount, "cap": discounted_cap}


_THRESHOLDS = {"kl": beta, "fiechter": fiechter_beta}
_ERROR = Guarantee("value-error", source=f"{SOURCE}, Lemmas 3 and 10")
_PAC = Guarantee("pac", source=f"{SOURCE}, Theorem 5")


def RFUCRL(
    beta: Formula | None = None,
    bonus: Formula | None = None,
    cap: Formula | None = None,
    *,
    threshold: str = "kl",
    discount: float = 1.0,
    **options: Unpack[Options],
) -> Algorithm:
    """E = min(cap, bonus + discount·p̂ max E′), played greedily. It stops once E ≤ ε/2 at the start.

    Parameters
    ----------
    beta, bonus, cap : function of ``c``
        One left out is the published one.
    threshold : {"kl", "fiechter"}
        Chooses β, unless `beta` is given.
    discount : float
    name, scale, constants, guarantees, stationary_only, total_reward, known_rewards
        As for `ValueIteration`.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.RFUCRL(discount=0.9).name
    'rf-ucrl-discount-0.9'
    """
    if not isinstance(threshold, str) or threshold not in _THRESHOLDS:
        raise InputError(f"Unknown threshold {threshold!r}. Choose from: {', '.join(_THRESHOLDS)}.")
    if beta is not None and threshold != "kl":
        raise InputError("Give either beta or threshold, not both.")
    if not isinstance(discount, (int, float)) or not 0 < discount <= 1:
        raise InputError(f"discount must be above 0 and at most 1, not {discount!r}.")
    claims = [_ERROR, _PAC] if discount == 1 else [replace(_ERROR, claim="discounted-error")]
    cost = Guarantee(
        "stopping-time",
        partial(stopping_time_bound, discount=discount),
        applies=partial(_has_to_explore, discount=discount),
        source=f"{SOURCE}, Theorem 5",
    )
    id = "rf-ucrl-fiechter" if threshold == "fiechter" else "rf-ucrl"
    if discount < 1:
        id += f"-discount-{discount:g}"

    @published(id, "Reward-free exploration with a 1/√n bonus", claims, [cost])
    def build(**options: Any) -> Algorithm:
        parts = {"beta": _THRESHOLDS[threshold], "bound": bound, **_published_parts(discount)}
        return replace(rf_express.recursion(**parts | options), settings={"discount": discount} if discount < 1 else {})

    if threshold != "kl":  # the theorem on the stopping time is not about this threshold
        options.setdefault("guarantees", ())
    return build(beta=beta, bonus=bonus, cap=cap, **options)


BUILT_IN = (RFUCRL(),)
