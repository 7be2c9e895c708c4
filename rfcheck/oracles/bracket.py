"""What an oracle returns."""

from dataclasses import dataclass

from rfcheck import tolerances
from rfcheck.arrays import Floats, Ints
from rfcheck.mdp.validation import frozen


@dataclass(frozen=True, eq=False)
class Bracket:
    """What an oracle knows of a worst case.

    Attributes
    ----------
    lower, upper : float
        The worst case lies between them.
    exact : bool
        Whether the two agree up to rounding.
    policy : int array (H, S)
        With `reward`, it attains `lower`.
    reward : array (H, S, A)

    Examples
    --------
    >>> import rfcheck
    >>> true, estimate = rfcheck.resolve("chain:S=2,H=2,slip=0.1"), rfcheck.resolve("chain:S=2,H=2,slip=0.3")
    >>> rfcheck.worst_value_error(true, estimate)
    Bracket(lower=0.2, upper=0.2, exact=True)
    """

    lower: float
    upper: float
    exact: bool
    policy: Ints
    reward: Floats

    def __repr__(self) -> str:
        return f"Bracket(lower={self.lower:.9g}, upper={self.upper:.9g}, exact={self.exact})"


def bracket(lower: float, upper: float, policy: Ints, reward: Floats) -> Bracket:
    """The record of two bounds, which rounding may have crossed."""
    lower = max(float(lower), 0.0)
    upper = max(float(upper), lower)
    return Bracket(lower, upper, is_closed(lower, upper, len(policy)), frozen(policy), frozen(reward))


def is_closed(lower: float, upper: float, H: int) -> bool:
    """Whether the two bounds agree up to rounding."""
    return bool(upper - lower <= tolerances.BRACKET_RELATIVE * upper + 2 * H**3 * tolerances.GREEDY_MARGIN)


def is_settled(lower: float, upper: float, H: int, threshold: float | None) -> bool:
    """Whether more work could no longer change the caller's answer."""
    return is_closed(lower, upper, H) or (threshold is not None and (lower > threshold or upper <= threshold))
