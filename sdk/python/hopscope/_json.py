"""Users' values as JSON."""

import dataclasses
import json
import reprlib
from collections.abc import Callable
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from uuid import UUID


def _plain(value: object) -> object:
    if not isinstance(value, type):
        if dump := getattr(value, "model_dump", None):
            return dump(mode="json", by_alias=True)
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | Decimal | PurePath):
        return str(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def _plain_or_repr(value: object) -> object:
    try:
        return _plain(value)
    except TypeError:
        return repr(value)


def _encoder(default: Callable[[object], object]) -> Callable[[object], str]:
    return json.JSONEncoder(default=default, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


to_json = _encoder(_plain)
_to_loose_json = _encoder(_plain_or_repr)

# For what JSON cannot hold (NaN, cycles, tuples as keys). It survives a `__repr__` that raises.
_REPR = reprlib.Repr()
_REPR.maxdict = _REPR.maxlist = _REPR.maxtuple = _REPR.maxstring = _REPR.maxother = 1000
_REPR.maxlevel = 4


def to_text(value: object) -> str:
    """A string as it is, anything else as JSON. Recording a value must never fail the program."""
    try:
        text = value if isinstance(value, str) else _to_loose_json(value)
    except Exception:
        text = _REPR.repr(value)
    # A lone surrogate would make the exporter drop the attribute.
    return text if text.isascii() else text.encode(errors="replace").decode()
