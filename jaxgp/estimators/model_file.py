"""A fitted model as versioned JSON."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from jaxgp.estimators.files import replacing
from jaxgp.formulas.formula import Formula

FORMAT, VERSION = "jaxgp-model", 1


class Front(NamedTuple):
    """All that a fit learns."""

    formulas: list[Formula]
    losses: list[float]
    chosen: int
    has_names: bool
    """Whether the columns' names came from the user, so that data frames are matched by them."""
    target_variance: float


def write(path: str | os.PathLike, options: dict[str, Any], front: Front) -> None:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": "SymbolicRegressor",
        "options": options,
        "columns": front.formulas[0].columns,
        "has_names": front.has_names,
        "target_variance": front.target_variance,
        "chosen": front.chosen,
        "front": [
            {"formula": str(f), "loss": loss} for f, loss in zip(front.formulas, front.losses, strict=True)
        ],
    }
    text = json.dumps(document, indent=2, ensure_ascii=False, default=lambda scalar: scalar.item())
    with replacing(path) as file:
        file.write(text + "\n")


def read(path: str | os.PathLike) -> tuple[dict[str, Any], Front]:
    try:
        return _parsed(json.loads(Path(path).read_bytes()))
    except (ValueError, RecursionError, OverflowError) as error:
        raise ValueError(f"{os.fspath(path)} is not a valid jaxgp model: {error}") from None


def _parsed(document: Any) -> tuple[dict[str, Any], Front]:
    if _field(document, "format", str) != FORMAT:
        raise ValueError(f"its format is not {FORMAT!r}")
    if (version := _field(document, "version", int)) != VERSION:
        raise ValueError(
            f"it has format version {version}, and this release reads version {VERSION}; upgrade jaxgp"
        )
    if (estimator := _field(document, "estimator", str)) != "SymbolicRegressor":
        raise ValueError(f"this release has no estimator {estimator!r}")
    columns, members = _field(document, "columns", list), _field(document, "front", list)
    if not all(isinstance(name, str) for name in columns) or len(set(columns)) != len(columns):
        raise ValueError("'columns' must be distinct names")
    if not 0 <= (chosen := _field(document, "chosen", int)) < len(members):
        raise ValueError("'chosen' is not a member of the front")
    return _field(document, "options", dict), Front(
        formulas=[Formula.parse(_field(member, "formula", str), columns) for member in members],
        losses=[float(_field(member, "loss", float, int)) for member in members],
        chosen=chosen,
        has_names=_field(document, "has_names", bool),
        target_variance=float(_field(document, "target_variance", float, int)),
    )


def _field(record: Any, name: str, *kinds: type) -> Any:
    if not isinstance(record, dict) or type(record.get(name)) not in kinds:
        raise ValueError(f"{name!r} is missing or is not of type {kinds[0].__name__}")
    return record[name]
