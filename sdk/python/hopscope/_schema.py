"""Checks a payload against a JSON Schema, or a type that Pydantic knows."""

import functools
import json
from collections.abc import Mapping
from typing import Any

from ._errors import InvalidPayloadError


def validate(payload_json: str, schema: Any, receiver: str) -> Any:
    """The payload as the schema's type, or as plain data for a JSON Schema."""
    check = _by_json_schema if isinstance(schema, Mapping) else _by_type
    value, problems = check(payload_json, schema)
    if problems:
        raise InvalidPayloadError(f"the payload for {receiver} fails its schema: {'; '.join(problems[:5])}")
    return value


def _by_json_schema(payload_json: str, schema: Any) -> tuple[Any, list[str]]:
    # Imported late, since it takes longer than the rest of the SDK.
    from jsonschema.validators import validator_for
    from referencing import Registry

    payload = json.loads(payload_json)
    # With a registry of its own, it downloads no `$ref`.
    errors = validator_for(schema)(schema, registry=Registry()).iter_errors(payload)
    return payload, [f"{_pointer(error.absolute_path)}: {error.message:.200}" for error in errors]


def _by_type(payload_json: str, schema: Any) -> tuple[Any, list[str]]:
    from pydantic import ValidationError

    try:
        return _adapter(schema).validate_json(payload_json), []
    except ValidationError as error:
        return None, [f"{_pointer(problem['loc'])}: {problem['msg']}" for problem in error.errors()]


@functools.lru_cache(maxsize=128)
def _adapter(schema: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(schema)


def _pointer(path: Any) -> str:
    return "/" + "/".join(map(str, path))
