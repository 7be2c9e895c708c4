"""A random generator's methods in compiled code."""

from functools import partial
from typing import Any

from numba import types

from rfcheck.native.classes.forms import Form, broadcast, form, labelled, listed, loops, rank
from rfcheck.native.classes.generators import Family, samplers

REQUIRED = object()
# Each method's parameters before `size`, with their defaults; one draw; and the parameters that are refused.
METHODS: dict[str, tuple[dict[str, Any], str, str]] = {
    "random": ({}, "uniform(x0)", "False"),
    "standard_normal": ({}, "normal(x0)", "False"),
    "standard_exponential": ({}, "exponential(x0)", "False"),
    "uniform": ({"low": 0.0, "high": 1.0}, "{0} + ({1} - {0}) * uniform(x0)", "{1} < {0}"),
    "normal": ({"loc": 0.0, "scale": 1.0}, "{0} + {1} * normal(x0)", "{1} < 0"),
    "exponential": ({"scale": 1.0}, "{0} * exponential(x0)", "{0} < 0"),
    "standard_gamma": ({"shape": REQUIRED}, "gamma(x0, 1.0 * {0})", "not {0} >= 0"),
    "gamma": ({"shape": REQUIRED, "scale": 1.0}, "{1} * gamma(x0, 1.0 * {0})", "not ({0} >= 0 and {1} >= 0)"),
    "beta": ({"a": REQUIRED, "b": REQUIRED}, "beta(x0, 1.0 * {0}, 1.0 * {1})", "not ({0} > 0 and {1} > 0)"),
    "integers": ({"low": REQUIRED, "high": None}, "int({0}) + below(x0, int({1}) - int({0}))", "int({1}) <= int({0})"),
    "choice": ({"a": REQUIRED}, "", ""),
    "permutation": ({"x": REQUIRED}, "", ""),
    "dirichlet": ({"alpha": REQUIRED}, "", ""),
}
_OLDER_NAMES = {"randint": "integers", "random_sample": "random", "rand": "random", "randn": "standard_normal"}
_STANDARD_NAMES = {"randint": "integers", "randrange": "integers", "gauss": "normal"}
# Each family's names for them.
NAMES: dict[Family, dict[str, str]] = {
    "Generator": {name: name for name in METHODS},
    "RandomState": {name: name for name in METHODS if name != "integers"} | _OLDER_NAMES,
    "Random": {name: name for name in ("random", "uniform", "choice")} | _STANDARD_NAMES,
}


@labelled
def draw(family: Family, method: str) -> Form:
    """A function of (the generator's handle, size, *parameters)."""

    def write(_: Any, size: Any, *kinds: Any) -> list[str]:
        is_sized, is_shaped = size != types.none, isinstance(size, types.BaseTuple)
        axes = range((len(size) if is_shaped else 1) if is_sized else max(map(rank, kinds), default=0))
        head = [f"{listed('n', axes) if is_shaped else 'n0'} = x1"] if is_sized else []
        checks, items = broadcast({f"x{2 + i}": kind for i, kind in enumerate(kinds)}, len(axes), is_sized=is_sized)
        one, refused = (text.format(*items) for text in METHODS[method][1:])
        if not axes:
            return [f"if {refused}: raise Failed", f"return {one}"]
        filling = loops(axes, [f"if {refused}: raise Failed", f"out[{listed('i', axes)}] = {one}"])
        dtype = "np.int64" if method == "integers" else "np.float64"
        return [*head, *checks, f"out = np.empty({listed('n', axes)}, {dtype})", *filling, "return out"]

    special: dict[str, Any] = {"choice": _write_choice, "dirichlet": partial(_write_dirichlet, family)}
    special["permutation"] = _write_permutation
    return form(special.get(method, write), **samplers(family))


def _write_choice(_: Any, size: Any, options: Any, weights: Any) -> list[str]:
    is_count, is_range = isinstance(options, types.Integer), isinstance(options, types.RangeType)
    lines = [f"count = {'x2' if is_count else 'len(x2)'}", "if count <= 0: raise Failed"]
    lines += ["at = below(x0, count)"] if weights == types.none else _WEIGHTED_CHOICE.splitlines()
    return [*lines, f"return {'at' if is_count else 'x2.start + at * x2.step' if is_range else 'x2[at]'}"]


def _write_permutation(_: Any, size: Any, items: Any) -> list[str]:
    swap = ["for i in range(len(at) - 1, 0, -1):", "    j = masked_below(x0, i + 1)", "    at[i], at[j] = at[j], at[i]"]
    is_count = not rank(items)
    return [f"at = np.arange({'x2' if is_count else 'len(x2)'})", *swap, "return at" if is_count else "return x2[at]"]


_WEIGHTED_CHOICE = """\
total = passed = 0.0
for weight in x3:
    if not weight >= 0: raise Failed
    total += weight
if len(x3) != count or abs(total - 1) > 1.5e-8: raise Failed
u, at = uniform(x0), 0
for weight in x3:
    passed += weight
    at += passed / total <= u"""

# Where all weights are small the gammas would underflow, and a `Generator` breaks a stick.
_DIRICHLET = """\
out, largest, total = np.zeros(len(x2)), 0.0, 0.0
for weight in x2:
    if not (weight > 0 or (weight == 0 and {is_new})): raise Failed
    largest = max(largest, weight)
if largest >= 0.1 or not {is_new}:
    for i in range(len(x2)):
        out[i] = gamma(x0, 1.0 * x2[i])
        total += out[i]
    for i in range(len(x2)):
        out[i] *= 1 / total
elif largest > 0:
    for i in range(len(x2) - 1, -1, -1):
        total += x2[i]
        out[i] = total
    left = 1.0
    for i in range(len(x2) - 1):
        share = beta(x0, 1.0 * x2[i], out[i + 1])
        out[i], left = left * share, left * (1 - share)
        if out[i + 1] == 0: break
    out[-1] = left
return out"""


def _write_dirichlet(family: Family, *_: Any) -> list[str]:
    return _DIRICHLET.format(is_new=family == "Generator").splitlines()
