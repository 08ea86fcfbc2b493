"""The options `monotonic_cst`, `target_range` and `domain`, checked and put in the search's own terms."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxgp.formulas.shapes import Shapes
from jaxgp.problem.table import Table
from jaxgp.tables.names import require_columns
from jaxgp_kernels.operators import Operator


def shapes_from(
    options: Mapping[str, Any], table: Table, columns: Sequence[str], operators: Sequence[Operator]
) -> Shapes | None:
    """A mean of counts cannot be negative, so the poisson loss brings that range along."""
    monotonic, ends, domain = (options[name] for name in ("monotonic_cst", "target_range", "domain"))
    opaque = [operator for operator in operators if operator.recipe and not operator.definition]
    if monotonic is None and ends is None and domain is None and (options["loss"] != "poisson" or opaque):
        return None
    if opaque:
        raise ValueError(f"Shapes cannot be shown for {opaque[0]}, as it is not made of built-in operators")
    box = np.array([table.extremes.least[:-1], table.extremes.greatest[:-1]])
    for at, given in _by_column("domain", domain, columns).items():
        box[:, at] = _pair(f"The domain of {columns[at]!r}", given, *box[:, at])
    if not np.isfinite(box).all():
        raise ValueError("A domain must be finite; None stands for the table's own end")
    directions = _by_column("monotonic_cst", monotonic, columns)
    if wrong := [sign for sign in directions.values() if not (np.isscalar(sign) and sign in (-1, 0, 1))]:
        raise ValueError(f"Each of monotonic_cst must be 1 (rising), -1 (falling) or 0, not {wrong[0]!r}")
    if ends is None:
        ends = (0 if options["loss"] == "poisson" else None, None)
    low, high = _pair("target_range", ends, -math.inf, math.inf)
    if not low <= (mean := table.total(lambda rows: rows.weights @ rows.y, []) / table.total_weight) <= high:
        raise ValueError(
            f"The target's mean, {mean:.4g}, lies outside target_range, from {low:g} to {high:g}"
        )
    return Shapes(box + 0.0, (low, high), {at: int(sign) for at, sign in directions.items() if sign})


def _by_column(option: str, given: Any, columns: Sequence[str]) -> dict[int, Any]:
    """From a dict by name or position, or a list with an entry for each column."""
    if isinstance(given, Mapping | None):
        positions = {str(at): name for at, name in enumerate(columns)}  # a model file has text for keys
        names = [key if key in columns else positions.get(str(key), str(key)) for key in given or {}]
        require_columns(names, columns)
        return dict(zip(map(columns.index, names), (given or {}).values(), strict=True))
    if isinstance(given, str) or not np.iterable(given) or len(given := list(given)) != len(columns):
        raise ValueError(
            f"{option} must be a dict by column, or a list of {len(columns)} entries, not {given!r}"
        )
    return {at: entry for at, entry in enumerate(given) if entry is not None}


def _pair(label: str, ends: Any, low: float, high: float) -> tuple[float, float]:
    if np.array(ends, object).shape != (2,) or not all(isinstance(end, numbers.Real | None) for end in ends):
        raise ValueError(f"{label} must be a pair of numbers, either of which may be None, not {ends!r}")
    low, high = (float(usual if end is None else end) for end, usual in zip(ends, (low, high), strict=True))
    if not low <= high:
        raise ValueError(f"{label} must rise, but it runs from {low:g} to {high:g}")
    return low, high
