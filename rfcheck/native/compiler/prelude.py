"""Functions of Python and of NumPy, written again in what the compiler takes. They are only ever translated."""

import math
from typing import Any

import numpy as np


def total(items: Any, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def largest(items: Any, *, key: Any = None, sign: int = 1) -> Any:
    best = items[0]
    score = best if key is None else key(best)
    for index in range(1, len(items)):
        other = items[index] if key is None else key(items[index])
        if other > score if sign == 1 else other < score:
            best, score = items[index], other
    return best


def smallest(items: Any, *, key: Any = None) -> Any:
    return largest(items, key=key, sign=-1)


def any_of(items: Any) -> bool:
    return len([0 for item in items if item]) > 0


def all_of(items: Any) -> bool:
    return len([0 for item in items if not item]) == 0


def is_in(wanted: Any, items: Any, answer: bool) -> bool:
    assert wanted == wanted  # Python also finds the very same NaN
    return any(item == wanted for item in items) == answer


def item(x: Any) -> Any:
    assert isinstance(x, np.generic)
    return float(x) if isinstance(x, np.floating) else bool(x) if isinstance(x, np.bool_) else int(x)


def index(items: Any, wanted: Any) -> int:
    assert isinstance(items, list)
    for place in range(len(items)):
        if items[place] == wanted:
            return place
    raise ValueError


def repeated(items: Any, times: int) -> Any:
    return [item for _ in range(times) for item in items]


def sliced(items: Any, start: int | None, stop: int | None) -> Any:
    return [items[place] for place in np.arange(len(items))[start:stop]]


def as_list(items: Any) -> Any:
    return [item for item in items]  # noqa: C416 (this is what `list` is compiled as)


def log_to_a_base(x: Any, base: Any) -> float:
    return math.log(x) / math.log(base)


def quotient_and_remainder(x: Any, y: Any) -> Any:
    return x // y, x % y


def mean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    a = np.asarray(a, float)
    sums = a.sum(axis, keepdims=keepdims)
    return sums / (a.size / np.size(sums))


def var(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    a = np.asarray(a, float)
    squares = ((a - mean(a, axis, keepdims=True)) ** 2).sum(axis, keepdims=keepdims)
    return squares / max(a.size / np.size(squares) - ddof, 0.0)


def std(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


def ptp(a: Any, axis: Any = None) -> Any:
    return np.max(a, axis) - np.min(a, axis)


def count_nonzero(a: Any, axis: Any = None) -> Any:
    return (a != 0).sum(axis)


def flatnonzero(a: Any) -> Any:
    return np.nonzero(a if a.ndim == 1 else a.flatten())[0]


def clip(a: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    assert min is not None or max is not None
    above = a if min is None else np.maximum(a, min, out=out)
    return above if max is None else np.minimum(above, max, out=out)


def dot(a: Any, b: Any) -> Any:
    assert np.ndim(b) < 3
    return a @ b


def outer(a: Any, b: Any) -> Any:
    return flatten(a)[:, None] * flatten(b)


def norm(x: Any, *, axis: Any = None) -> Any:
    return np.sqrt((np.asarray(x, float) ** 2).sum(axis))


def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return (np.abs(1.0 * a - b) <= atol + rtol * np.abs(1.0 * b)) & np.isfinite(b) | (a == b)


def tensordot(a: Any, b: Any, axes: int = 2) -> Any:
    assert axes == 1
    return dot(a, b)


def softmax(x: Any, axis: Any = None) -> Any:
    weights = np.exp(x - np.max(x, axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def logsumexp(a: Any, axis: Any = None) -> Any:
    top = np.max(a, axis, keepdims=True)
    assert np.isfinite(top).all()
    return np.log(np.exp(a - top).sum(axis)) + top.sum(axis)


def flatten(a: Any) -> Any:
    return a.copy().reshape(-1)


def fill(a: Any, value: Any) -> None:
    a[:] = float(value)


def cumsum(a: Any) -> Any:
    sums = flatten(a * 1)
    for i in range(1, len(sums)):
        sums[i] += sums[i - 1]
    return sums


def choice(rng: Any, a: Any, *, p: Any = None) -> Any:
    is_count = isinstance(a, (int, np.integer))
    count = a if is_count else len(a)
    if p is None:
        at = rng.randint(count) if isinstance(rng, np.random.RandomState) else rng.integers(count)
    else:
        sums = cumsum(np.asarray(p, float))
        assert np.ndim(p) == 1 and len(sums) == count and np.min(p) >= 0 and abs(sums[-1] - 1) < 1.4e-8
        at = (sums / sums[-1] <= rng.random()).sum()
    return int(at) if is_count else np.asarray(a)[at]


def dirichlet(rng: Any, alpha: Any) -> Any:
    """Where all weights are small the gammas would underflow, and NumPy breaks a stick."""
    weights = np.asarray(alpha, float)
    assert weights.ndim == 1 and weights.min() > 0
    if weights.max() >= 0.1:
        drawn = rng.standard_gamma(weights)
        return drawn * (1 / drawn.sum())
    drawn, left, later = np.zeros(len(weights)), 1.0, cumsum(weights[::-1])[::-1]
    for i in range(len(weights) - 1):
        share = rng.beta(weights[i], later[i + 1])
        drawn[i], left = left * share, left * (1 - share)
    drawn[-1] = left
    return drawn


_OF_ARRAYS = (mean, var, std, clip, dot, cumsum)
_OF_NUMPY = (*_OF_ARRAYS, ptp, count_nonzero, flatnonzero, outer, isclose, tensordot)
FUNCTIONS: dict[Any, Any] = {getattr(np, function.__name__): function for function in _OF_NUMPY}
FUNCTIONS |= {np.linalg.norm: norm, sum: total, any: any_of, all: all_of, list: as_list, divmod: quotient_and_remainder}
OF_SCIPY = {function.__name__: function for function in (softmax, logsumexp)}
BY_ARITY: dict[Any, Any] = {(max, 1): largest, (min, 1): smallest, (math.log, 2): log_to_a_base}
METHODS = {function.__name__: function for function in (*_OF_ARRAYS, flatten, fill, index, choice, dirichlet)}
