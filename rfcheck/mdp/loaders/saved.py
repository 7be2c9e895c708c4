"""rfcheck's own saved form of a model, as JSON data or as the arrays of an .npz file. Both are exact.

Every version ever written stays readable: a change of form takes a new version, and a new sample among the tests.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from itertools import chain, pairwise
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt, StrictBool
from pydantic import ValidationError as Invalid

from rfcheck.arrays import Ints
from rfcheck.errors import InputError, unknown, whole_number
from rfcheck.mdp import validation
from rfcheck.mdp.limits import check_size
from rfcheck.mdp.parts import Origin, Parts
from rfcheck.mdp.successors import from_entries

FORMAT, VERSION = "rfcheck-mdp", 1
NPZ_HEADER = "rfcheck_header"


class _Saved(BaseModel):
    """What both forms hold. The start and the rewards are checked as any model's are."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    format: str
    format_version: int
    H: PositiveInt
    S: PositiveInt
    A: PositiveInt
    start: Any
    rewards: Any
    noisy_rewards: StrictBool = False
    name: str = "custom"
    notes: tuple[str, ...] = ()
    reward_scale: PositiveFloat = 1.0
    reward_offset: float = 0.0
    value_offset: float = 0.0
    state_names: tuple[str, ...] | None = None
    action_names: tuple[str, ...] | None = None

    def parts(self, widths: Ints, states: Any, weights: Any) -> Parts:
        """The model whose rows have these numbers of entries."""
        states = validation.indices("next states", states, self.S)
        weights, (stages, rest) = validation.numbers("probabilities", weights), divmod(len(widths), self.S * self.A)
        fits = (widths >= 0).all() and (widths.sum(),) == states.shape == weights.shape
        if rest or stages not in (1, self.H) or not fits:
            raise InputError(f"The transitions do not fit each other and (H, S, A) = {(self.H, self.S, self.A)}.")
        lists = from_entries(np.repeat(np.arange(len(widths)), widths), states, weights, (stages, self.S, self.A))
        origin = Origin(**{name: getattr(self, name) for name in asdict(Origin())})
        return Parts(lists, self.H, self.rewards, self.start, origin, self.noisy_rewards)


class _Json(_Saved):
    successors: list[list[list[list[tuple[Annotated[int, Field(ge=0, lt=2**31)], NonNegativeFloat]]]]]


class _Npz(_Saved):
    rewards: Any = None
    offsets: Any
    states: Any
    probabilities: Any


Form = TypeVar("Form", bound=_Saved)


def to_json_data(parts: Parts) -> dict[str, Any]:
    """`successors[stage][state][action]` lists [next state, probability]. A stationary model has one stage."""
    lists = parts.lists
    nested: list[Any] = list(map(list, zip(lists.states.tolist(), lists.probabilities.tolist(), strict=True)))
    nested = [nested[begin:end] for begin, end in pairwise(lists.offsets.tolist())]
    for size in (lists.A, lists.S):
        nested = [nested[begin : begin + size] for begin in range(0, len(nested), size)]
    rewards = None if parts.rewards is None else np.asarray(parts.rewards).tolist()
    return _header(parts) | {"start": np.asarray(parts.start).tolist(), "rewards": rewards, "successors": nested}


def to_npz_arrays(parts: Parts) -> dict[str, Any]:
    offsets, states, probabilities = parts.lists[:3]
    arrays = {"offsets": offsets, "states": states, "probabilities": probabilities, "start": parts.start}
    rewards = {} if parts.rewards is None else {"rewards": parts.rewards}
    return {NPZ_HEADER: json.dumps(_header(parts))} | arrays | rewards


def from_json_data(data: Any) -> Parts:
    saved = _validate(_Json, data)
    for h, stage in enumerate(saved.successors):
        if len(stage) != saved.S or any(len(actions) != saved.A for actions in stage):
            raise InputError(f"successors[{h}] must be a list of {saved.S} states, each with {saved.A} actions.")
    rows = [row for stage in saved.successors for actions in stage for row in actions]
    states, weights = np.fromiter(chain.from_iterable(chain.from_iterable(rows)), float).reshape(-1, 2).T
    return saved.parts(np.fromiter(map(len, rows), np.int64), states, weights)


def from_npz_arrays(header: dict[str, Any], arrays: Mapping[str, Any]) -> Parts:
    saved = _validate(_Npz, {**header, **arrays})
    offsets = validation.indices("offsets", saved.offsets, np.size(saved.states) + 1)
    return saved.parts(np.diff(offsets), saved.states, saved.probabilities)


def _header(parts: Parts) -> dict[str, Any]:
    given: dict[str, Any] = asdict(parts.origin) | {
        "noisy_rewards": parts.noisy_rewards,
        "start": None,
        "rewards": None,
    }
    header = _Saved(format=FORMAT, format_version=VERSION, H=parts.horizon, S=parts.lists.S, A=parts.lists.A, **given)
    return header.model_dump(mode="json", exclude_defaults=True, exclude={"start", "rewards"})


def _validate(form: type[Form], data: Any) -> Form:
    if not isinstance(data, dict) or str(data.get("format")) != FORMAT:
        raise InputError(f'This is not a saved model: it must be an object with "format": "{FORMAT}".')
    if (version := whole_number("format_version", data.get("format_version"))) > VERSION:
        raise InputError(f"The model is in format version {version}; this rfcheck reads up to {VERSION}. Upgrade it.")
    try:
        saved = form.model_validate(data)
    except Invalid as invalid:
        error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        name, *inside = error["loc"]
        if error["type"] == "extra_forbidden":
            raise unknown("entry", name, form.model_fields) from None
        raise InputError(f"{name}{''.join(f'[{index}]' for index in inside)}: {error['msg']}.") from None
    check_size(saved.H, saved.S, saved.A)
    return saved
