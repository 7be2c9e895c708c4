"""Functions of distributions, along the last axis. Each works on doubles and on high-precision numbers."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from rfcheck.lemmas.precision import ANY_MATH, in_either_precision


def sqrt(x: Any) -> Any:
    """The square root, in either precision.

    Parameters
    ----------
    x : float, ndarray or symbol

    Returns
    -------
    Of the kind and shape of `x`

    Examples
    --------
    >>> from rfcheck.lemmas import sqrt
    >>> float(sqrt(9))
    3.0
    """
    return ANY_MATH.sqrt(x)


def log(x: Any) -> Any:
    """The natural logarithm, in either precision.

    Parameters
    ----------
    x : float, ndarray or symbol

    Returns
    -------
    Of the kind and shape of `x`

    Examples
    --------
    >>> from rfcheck.lemmas import log
    >>> float(log(1))
    0.0
    """
    return ANY_MATH.log(x)


def mean(p: Any, f: Any) -> Any:
    """p·f.

    Parameters
    ----------
    p, f : ndarray, shape (..., S)
        Distributions, and values of their outcomes. Leading axes broadcast.

    Returns
    -------
    float or ndarray, shape (...)

    Examples
    --------
    >>> import numpy as np
    >>> from rfcheck.lemmas import mean
    >>> float(mean(np.array([0.25, 0.75]), np.array([0.0, 1.0])))
    0.75
    """
    return (p * f).sum(axis=-1)


def variance(p: Any, f: Any) -> Any:
    """The variance of f under p.

    Parameters
    ----------
    p, f : ndarray, shape (..., S)
        Distributions, and values of their outcomes. Leading axes broadcast.

    Returns
    -------
    float or ndarray, shape (...)

    Examples
    --------
    >>> import numpy as np
    >>> from rfcheck.lemmas import variance
    >>> float(variance(np.array([0.5, 0.5]), np.array([0.0, 1.0])))
    0.25
    """
    return mean(p, (f - np.asarray(mean(p, f))[..., None]) ** 2)


def l1(p: Any, q: Any) -> Any:
    """‖p − q‖₁, which is twice the total variation distance.

    Parameters
    ----------
    p, q : ndarray, shape (..., S)
        Distributions. Leading axes broadcast.

    Returns
    -------
    float or ndarray, shape (...)

    Examples
    --------
    >>> import numpy as np
    >>> from rfcheck.lemmas import l1
    >>> float(l1(np.array([0.25, 0.75]), np.array([0.5, 0.5])))
    0.5
    """
    return abs(p - q).sum(axis=-1)


def kl(p: Any, q: Any) -> Any:
    """KL(p, q) = Σ p·log(p/q), with 0·log 0 = 0. It stays accurate as p nears q.

    Parameters
    ----------
    p, q : ndarray, shape (..., S)
        Distributions. Leading axes broadcast.

    Returns
    -------
    float or ndarray, shape (...)

    Examples
    --------
    >>> import numpy as np
    >>> from rfcheck.lemmas import kl
    >>> float(kl(np.array([0.5, 0.5]), np.array([1.0, 0.0])))
    inf
    """
    p, q = np.maximum(p, 0), np.maximum(q, 0)  # 1 − x can round to just below 0
    # Adding q − p, which sums to 0, makes every term non-negative, so that the terms do not cancel.
    return np.maximum(_relative_entropy()(p, q) - (p - q), 0).sum(axis=-1)


@cache
def _relative_entropy() -> Callable[..., Any]:
    from scipy.special import rel_entr  # here, since every built-in algorithm loads this module

    return in_either_precision(rel_entr)
