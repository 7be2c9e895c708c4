"""What all stored records share: strict JSON, a named format with a version, and safe writing."""

import json
import os
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.json_schema import GenerateJsonSchema

import rfcheck
from rfcheck.errors import InputError
from rfcheck.files import write_atomically


class _SchemaWithInfinity(GenerateJsonSchema):
    def float_schema(self, schema: Any) -> dict[str, Any]:
        not_finite = {"type": "string", "enum": ["Infinity", "-Infinity", "NaN"]}
        return {"anyOf": [super().float_schema(schema), not_finite]}


class Record(BaseModel):
    """An immutable record. JSON has no infinity, so one is written as the string "Infinity"."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings", defer_build=True)

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)

    @classmethod
    def model_json_schema(cls, *arguments: Any, **options: Any) -> dict[str, Any]:
        """The schema of what `to_json` writes."""
        options.setdefault("schema_generator", _SchemaWithInfinity)
        return super().model_json_schema(*arguments, **options)

    def to_json(self) -> str:
        return self.model_dump_json(indent=1) + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the record as JSON. A failed write leaves the old file as it was."""
        write_atomically(Path(path), self.to_json().encode())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a record that has `format` and `format_version`. This runs no code.

        A later version only adds fields or values, so an earlier one opens with the defaults of what it lacks.
        """
        return cls._from_json(read_json(path), path)

    @classmethod
    def _from_json(cls, data: Any, path: str | os.PathLike[str]) -> Self:
        fields = cls.model_fields
        name, newest = fields["format"].default, fields["format_version"].default
        if not isinstance(data, dict) or data.get("format") != name:
            found = data.get("format") if isinstance(data, dict) else None
            raise InputError(f"{path} is not an {name} file" + (f": its format is {found!r}." if found else "."))
        if data.get("format_version") not in range(1, newest + 1):
            raise InputError(
                f"{path} has format version {data.get('format_version')!r}; this rfcheck reads up to {newest}."
            )
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None


def read_json(path: str | os.PathLike[str]) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from None


def versions() -> dict[str, str]:
    """Of rfcheck and of the libraries that its numbers depend on."""
    return {"rfcheck": rfcheck.__version__, **_library_versions()}


@cache
def _library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("numpy", "numba", "scipy")}
