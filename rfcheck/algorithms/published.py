"""Makes a function that builds an algorithm from parts into the constructor of a paper's algorithm."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, ParamSpec, TypedDict, cast

from rfcheck.algorithms.algorithm import Algorithm, Guarantee, Guarantees, bonus_scale, inherited

Arguments = ParamSpec("Arguments")
Constructor = Callable[Arguments, Algorithm]

_OPTIONS = """
    Other Parameters
    ----------------
    name, scale, constants, guarantees, stationary_only, total_reward, known_rewards
        As for `ValueIteration`. A variant keeps the correctness claims, and opts in to a cost bound by its id.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.{function}(scale=2).name
    '{id}-x2'
"""


class Options(TypedDict, total=False):
    """The keywords that every constructor of an algorithm takes. `ValueIteration` describes them.

    Examples
    --------
    >>> import rfcheck
    >>> options: rfcheck.Options = {"scale": 0.5, "stationary_only": True}
    """

    name: str | None
    scale: float
    constants: Mapping[str, float]
    guarantees: Guarantees
    stationary_only: bool
    total_reward: float | None
    known_rewards: bool


def published(
    id: str, description: str, claims: Iterable[Guarantee], costs: Iterable[Guarantee] = (), reconstructed: str = ""
) -> Callable[[Constructor[Arguments]], Constructor[Arguments]]:
    """Decorate the constructor of a paper's algorithm, so that only the unchanged one bears its name and cost bounds.

    Parameters
    ----------
    id, description : str
        Of the algorithm with every argument left out. An argument of None counts as left out.
    claims : list of `Guarantee`
        The correctness claims, which every variant keeps.
    costs : list of `Guarantee`
        Bounds on regret or stopping time, which a variant opts in to.
    reconstructed : str
        The parts that do not come from the paper itself, and what they rest on.

    Examples
    --------
    >>> import rfcheck
    >>> @rfcheck.published("mine", "My algorithm", claims=[rfcheck.Guarantee("optimism")])
    ... def Mine(bonus=lambda c: c.H / c.n**0.25, **options):
    ...     return rfcheck.UCBVI(bonus, **options)
    >>> Mine().name, Mine(scale=2).name
    ('mine', 'mine-x2')
    """
    claims, costs = tuple(claims), tuple(costs)

    def decorate(build: Constructor[Arguments]) -> Constructor[Arguments]:
        signature = inspect.signature(build)

        @functools.wraps(build)
        def construct(*parts: Any, name: str | None = None, guarantees: Guarantees | None = None, **more: Any) -> Any:
            given = signature.bind(*parts, **more).arguments
            given = {role: value for role, value in (given | given.pop("options", {})).items() if value is not None}
            algorithm, scale = build(**given), bonus_scale(given.pop("scale", 1.0))  # type: ignore[call-arg]
            defaults = {role: parameter.default for role, parameter in signature.parameters.items()}
            is_changed = any(value is not defaults.get(role) for role, value in given.items())
            is_published = not is_changed and scale == 1
            return replace(
                algorithm,
                name=_default_name(id, is_changed, scale) if name is None else name,
                guarantees=inherited(claims, costs, guarantees, is_published=is_published),
                description=description if is_published else f"A variant of {id}",
                reconstructed=reconstructed,
            )

        construct.__doc__ = f"{inspect.cleandoc(build.__doc__ or '')}\n\n" + inspect.cleandoc(
            _OPTIONS.format(function=build.__name__, id=id)
        )
        return cast(Constructor[Arguments], construct)

    return decorate


def _default_name(id: str, is_changed: bool, scale: float) -> str:
    name = f"{id}-variant" if is_changed else id
    return name if scale == 1 else f"{name}-x{scale:g}"
