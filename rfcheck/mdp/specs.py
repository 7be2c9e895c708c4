"""Turns a SPEC into a model: a file, `gym:FrozenLake-v1`, or a family such as `random:S=3,A=2,H=3,seed=0`."""

import os
import re
from collections.abc import Collection
from typing import Any

from rfcheck.errors import InputError, number_between, unknown
from rfcheck.mdp.families import FAMILIES, Family
from rfcheck.mdp.families.family_table import flag
from rfcheck.mdp.loaders.model_files import SUFFIXES
from rfcheck.mdp.model import MDP
from rfcheck.mdp.spec_options import parse_options

_FAMILY_SPEC = re.compile(r"([A-Za-z][\w-]+)(?::(.*))?", re.DOTALL)  # two letters at least: C: starts a path
_FILE_SPEC = re.compile(rf"(.*(?:{'|'.join(map(re.escape, SUFFIXES))}))(?:[:,](.*=.*))?", re.DOTALL | re.IGNORECASE)
_FILE_OPTIONS = ("H", "horizon", "layout", "start", "terminal")
# Every kind of SPEC takes these.
_REWARD_OPTION = re.compile(r"(.+)([:,])\s*(noisy|reward_factor)\s*=([^,/\\]*)(?:,(.*))?", re.DOTALL)
_GYM_SPEC = re.compile(r"gym:([^:,]*)[:,]?(.*)", re.DOTALL)


def resolve(spec_or_mdp: str | os.PathLike[str] | MDP, horizon: int | None = None) -> MDP:
    """The model that a SPEC names.

    Parameters
    ----------
    spec_or_mdp : str, Path or MDP
        A family with its options, `gym:ID`, or a file.
    horizon : int, optional
        Supplies H where the SPEC has none, or changes a stationary model's.

    Returns
    -------
    MDP

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.resolve("riverswim:S=6", horizon=20)
    MDP('riverswim:S=6,H=20', S=6, A=2, H=20)
    """
    if isinstance(spec_or_mdp, MDP):
        return spec_or_mdp if horizon is None else spec_or_mdp.with_horizon(horizon)
    if isinstance(spec_or_mdp, os.PathLike):
        return _from_file(os.fspath(spec_or_mdp), os.fspath(spec_or_mdp), {}, horizon)
    if not isinstance(spec_or_mdp, str):
        raise InputError(f"A model must be an rfcheck.MDP, a path or a SPEC, not {type(spec_or_mdp).__name__}.")
    spec = spec_or_mdp.strip()
    if option := _REWARD_OPTION.fullmatch(spec):
        before, mark, name, text, after = option.groups()
        value, mdp = parse_options(f"{name}={text}")[name], resolve(before + (mark + after if after else ""), horizon)
        return with_noise(mdp, flag(name, value)) if name == "noisy" else _with_factor(mdp, value)
    if file := _FILE_SPEC.fullmatch(spec):
        return _from_file(spec, file[1], parse_options(file[2] or ""), horizon)
    if gym := _GYM_SPEC.fullmatch(spec):
        return _from_gymnasium(spec, gym[1].strip(), parse_options(gym[2]), horizon)
    if named := _FAMILY_SPEC.fullmatch(spec):
        if named[1] not in FAMILIES:
            raise InputError(f"{unknown('family', named[1], FAMILIES)} A file or gym:ID will also do.")
        return _from_family(FAMILIES[named[1]], parse_options(named[2] or ""), horizon)
    raise InputError(
        f"{spec!r} is not a model. Give a file ending in {', '.join(SUFFIXES)}; or gym:ID; "
        "or a family such as random:S=3,A=2,H=3,seed=0. Save a spreadsheet as CSV."
    )


def with_noise(mdp: MDP, noisy: bool = True) -> MDP:
    """The model whose rewards are observed as Bernoulli draws, or else exactly. Its name says which."""
    if mdp.noisy_rewards == noisy:
        return mdp
    mdp.required_rewards()
    name = f"{mdp.name}{',' if ':' in mdp.name else ':'}noisy={str(noisy).lower()}"
    return MDP.from_parts(mdp.parts()._replace(noisy_rewards=noisy)).renamed(name)


def _with_factor(mdp: MDP, factor: Any) -> MDP:
    mdp.required_rewards()
    if factor != 1:
        factor = number_between("reward_factor", factor, 0, 1)
    name = f"{mdp.name}{',' if ':' in mdp.name else ':'}reward_factor={factor}"
    return MDP.from_parts(mdp.parts()._replace(rewards=mdp.stored_rewards * factor)).renamed(name)


def _from_file(spec: str, path: str, options: dict[str, Any], horizon: int | None) -> MDP:
    _refuse_unknown(options, _FILE_OPTIONS, "a file")
    H = _take_horizon(options, horizon)
    if isinstance(options.get("terminal"), str):
        options["terminal"] = options["terminal"].split("+")
    return MDP.load(path, H, **options).renamed(spec)


def _from_family(family: Family, options: dict[str, Any], horizon: int | None) -> MDP:
    if (H := _take_horizon(options, horizon)) is not None:
        options["H"] = H
    _refuse_unknown(options, family.defaults, family.id)
    try:
        return family.build(**options)
    except InputError as error:
        raise InputError(f"{family.id}: {error}") from None


def _from_gymnasium(spec: str, id: str, options: dict[str, Any], horizon: int | None) -> MDP:
    if (H := _take_horizon(options, horizon)) is None:
        raise InputError(f"{spec} needs a horizon: give --horizon, or horizon= in Python.")
    return MDP.from_gymnasium(id, H, **options).renamed(spec)


def _refuse_unknown(options: dict[str, Any], known: Collection[str], owner: str) -> None:
    for name in options:
        if name not in known:
            raise unknown(f"option of {owner}", name, known)


def _take_horizon(options: dict[str, Any], horizon: int | None) -> int | None:
    """The one horizon that the caller and the options give. It is removed from the options."""
    given = [options.pop(name) for name in ("H", "horizon") if name in options]
    if horizon is not None:
        given.append(horizon)
    if any(given[0] != H for H in given):
        raise InputError(f"The horizon is given both as {' and as '.join(map(str, given))}. Give it once.")
    return given[0] if given else None
