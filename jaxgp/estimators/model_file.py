"""The envelope of a model file: versioned JSON. Each estimator says what goes inside."""

import json
import os
from pathlib import Path
from typing import Any

from jaxgp.estimators.files import replacing

FORMAT, VERSION = "jaxgp-model", 1


def write(path: str | os.PathLike, fields: dict[str, Any]) -> None:
    document = {"format": FORMAT, "version": VERSION, **fields}
    text = json.dumps(document, indent=2, ensure_ascii=False, default=lambda scalar: scalar.item())
    with replacing(path) as file:
        file.write(text + "\n")


def read(path: str | os.PathLike) -> dict[str, Any]:
    document = json.loads(Path(path).read_bytes())
    if field(document, "format", str) != FORMAT:
        raise ValueError(f"its format is not {FORMAT!r}")
    if (version := field(document, "version", int)) != VERSION:
        raise ValueError(f"it has format version {version}, and this release reads {VERSION}; upgrade jaxgp")
    return document


def field(record: Any, name: str, *kinds: type) -> Any:
    if not isinstance(record, dict) or type(record.get(name)) not in kinds:
        raise ValueError(f"{name!r} is missing or is not of type {kinds[0].__name__}")
    return record[name]


def number(record: Any, name: str) -> float:
    return float(field(record, name, float, int))


def numbers(record: Any, name: str, count: int) -> list[float]:
    values = field(record, name, list)
    if len(values) != count or not all(type(value) in (float, int) for value in values):
        raise ValueError(f"{name!r} must be {count} numbers")
    return list(map(float, values))
