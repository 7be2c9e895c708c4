"""RF-UCRL (Kaufmann et al., 2021, "Adaptive reward-free exploration"), built from RF-Express's public parts."""

import math
from dataclasses import replace
from functools import cache, partial
from typing import Any

from rfcheck.algorithms import bpi_ucrl
from rfcheck.algorithms.algorithm import Algorithm, Formula, Guarantee, Guarantees, inherited, variant_name
from rfcheck.algorithms.bpi_ucrl import SOURCE, beta
from rfcheck.algorithms.context import PlainContext
from rfcheck.algorithms.rf_express import RFExpress
from rfcheck.errors import InputError, number_between, unknown


def fiechter_beta(c: Any) -> float:
    """log(2SAH/δ): Fiechter's threshold, as Kaufmann et al. restate it. It does not grow with S or n."""
    return math.log(2 * c.S * c.A * c.H / c.delta)


def cap(c: Any) -> float:
    """The reward that is still to come after this stage."""
    return c.H - 1.0 - c.h


def bonus(c: Any) -> float:
    """(H − 1 − h)·√(2β(n)/n)."""
    return (c.H - 1 - c.h) * math.sqrt(2 * c.beta / c.n)


def growth(c: Any) -> float:
    """The discount."""
    return 1.0


def bound(w: float, c: Any) -> float:
    """E itself: Lemma 3."""
    return w


def stopping_time_bound(c: Any, discount: float = 1.0) -> float:
    """Theorem 5. It is BPI-UCRL's bound with 144σ⁴ for 64H⁴, where σ = 1 + γ + … + γ^(H−1)."""
    same_size = c.epsilon * math.sqrt(64 / 144) * (c.H / _most_return(c, discount)) ** 2
    return bpi_ucrl.stopping_time_bound(PlainContext(**{**vars(c), "epsilon": same_size}))


def _most_return(c: Any, discount: float) -> float:
    return c.H if discount == 1 else (1 - discount**c.H) / (1 - discount)


def _has_to_explore(c: Any, discount: float) -> bool:
    return c.S >= 2 and c.epsilon <= 2 * _most_return(c, discount)


@cache
def _published_parts(discount: float) -> dict[str, Any]:
    if discount == 1:
        return {"bonus": bonus, "growth": growth, "cap": cap}

    def discounted_cap(c: Any) -> float:
        return discount * (1 - discount ** (c.H - 1 - c.h)) / (1 - discount)

    def discounted_bonus(c: Any) -> float:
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
    name: str | None = None,
    scale: float = 1.0,
    guarantees: Guarantees | None = None,
) -> Algorithm:
    """E = min(cap(c), scale·bonus(c) + discount·p̂ max E′), played greedily. It stops once E ≤ ε/2 at the start.

    `threshold` is "kl" or "fiechter", and chooses β unless `beta` is given. A part left out is the published one.
    """
    if not isinstance(threshold, str) or threshold not in _THRESHOLDS:
        raise unknown("threshold", threshold, _THRESHOLDS)
    if beta is not None and threshold != "kl":
        raise InputError("Give either beta or threshold, not both.")
    if (discount := number_between("discount", discount, 0)) > 1:
        raise InputError(f"discount must be above 0 and at most 1, not {discount!r}.")
    given = {role: part for role, part in {"beta": beta, "bonus": bonus, "cap": cap}.items() if part is not None}
    parts = {"beta": _THRESHOLDS[threshold], "bound": bound, **_published_parts(discount), **given}
    is_published = not given and threshold == "kl" and scale == 1
    correctness = [_ERROR, _PAC] if discount == 1 else [replace(_ERROR, claim="discounted-error")]
    cost = Guarantee(
        "stopping-time",
        partial(stopping_time_bound, discount=discount),
        applies=partial(_has_to_explore, discount=discount),
        source=f"{SOURCE}, Theorem 5",
    )
    base = "rf-ucrl" + "-fiechter" * (threshold == "fiechter") + f"-discount-{discount:g}" * (discount < 1)
    return replace(
        RFExpress(**parts, scale=scale),
        name=variant_name(base, name, scale, *given.values()),
        guarantees=inherited(correctness, [cost], guarantees, is_published=is_published),
        description="Reward-free exploration with a 1/√n bonus" if is_published else "A variant of RF-UCRL",
        settings={"discount": discount} if discount < 1 else {},
    )


BUILT_IN = (RFUCRL(),)
