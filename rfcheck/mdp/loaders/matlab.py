"""Reads the variables of a MATLAB file into the forms that plain arrays have in Python."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from rfcheck.errors import InputError
from rfcheck.mdp.loaders.fields import field_of
from rfcheck.mdp.loaders.plain import SPELLINGS, rename_t


def read_variables(path: Path, overridden: Collection[str]) -> dict[str, Any]:
    """The file's variables, or the fields of its one struct. Those that the caller's options replace are left raw."""
    from scipy.io import loadmat

    with path.open("rb") as file:
        try:
            variables = {name: value for name, value in loadmat(file, mat_dtype=True).items() if name[:2] != "__"}
        except NotImplementedError:
            raise InputError("A version 7.3 file is not read. In MATLAB, use save('model.mat', '-v7').") from None
        except Exception as error:  # SciPy's reader raises a dozen kinds on a damaged file
            raise InputError(f"This is not a readable MATLAB file: {error}. Octave needs save -v7.") from None
    if len(variables) == 1 and (only := next(iter(variables.values()))).dtype.names and only.size == 1:
        variables = {name: only[name].item() for name in only.dtype.names}
    # A workspace often has a probability p beside the matrix P, and MATLAB tells the two apart.
    for name in {"p", "r", "h"} & variables.keys():
        if name.upper() in variables or (name == "h" and variables[name].size > 1):  # MDPtoolbox's final rewards
            variables[f"the variable {name}"] = variables.pop(name)
    variables = rename_t(variables)
    fields = {name: field_of(name, SPELLINGS) for name in variables}
    return {
        name: value if fields[name] in (None, *overridden) else _convert(name, value, fields[name])
        for name, value in variables.items()
    }


def _convert(name: str, value: Any, field: str | None) -> Any:
    if field in ("transitions", "rewards"):
        return value.ravel() if value.dtype == object else value
    if value.dtype.names or not isinstance(value, np.ndarray):
        raise InputError(f"{name} must be a full array or a cell array, not a struct or a sparse matrix.")
    items = [np.ravel(cell).tolist() for cell in value.ravel()]
    items = [item.rstrip() if isinstance(item, str) else item for cell in items for item in cell]
    if field == "terminal" and len(items) > 1 and set(items) <= {0, 1}:
        return list(map(bool, items))
    is_law = field == "start" and len(items) > 1
    is_index = field in ("start", "terminal", "s_indices", "a_indices") and value.dtype.kind in "fiu" and not is_law
    if is_index and items and 0 not in items:
        raise InputError(
            f"{name} = {' '.join(f'{item:g}' for item in items[:8])} may count from 1, as MATLAB does, or from 0. "
            f"Give the option {field}=, which counts from 0, or save a vector over the states: a distribution for the "
            "start, a logical one for terminal states."
        )
    return items[0] if len(items) == 1 and field in ("horizon", "layout", "start") else items
