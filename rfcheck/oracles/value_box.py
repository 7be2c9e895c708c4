"""Moved."""

from typing import Any

from rfcheck.oracles.value_error import box


def worst_in_box(*args: Any, floor: float, **options: Any) -> Any:
    return box.worst_in_box(*args, to_beat=floor, **options)
