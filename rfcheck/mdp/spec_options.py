"""The text form of a SPEC's options: `S=3,alpha=0.1,stationary=true`."""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral, Real

import numpy as np

from rfcheck.errors import InputError

_WORDS = {"true": True, "false": False, "none": None}


def parse_options(text: str) -> dict[str, object]:
    options: dict[str, object] = {}
    for item in filter(str.strip, text.split(",")):
        key, _, value = (part.strip() for part in item.partition("="))
        if not key or not value:
            raise InputError(f"Write each option as name=value, not {item.strip()!r}.")
        if key in options:
            raise InputError(f"The option {key} is given twice.")
        options[key] = _parse_value(value)
    return options


def format_options(options: Mapping[str, object]) -> str:
    return ",".join(f"{key}={_format_value(value)}" for key, value in options.items())


def _parse_value(text: str) -> object:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)


def _format_value(value: object) -> str:
    if value is None or isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, Real) and not isinstance(value, Integral):
        return repr(float(value)).removesuffix(".0")
    return str(value)
