"""The labels of groups and classes: taken out of a table, counted, matched and saved."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxgp.estimators import validation
from jaxgp.formulas.formula import numbered_columns
from jaxgp.problem.groups import Groups
from jaxgp.problem.table import Rows, Table
from jaxgp.tables.names import require_columns
from jaxgp_kernels.devices import spans_hosts

MOST_GROUPS = 100_000


def named(X: Any, columns: Sequence[str] | None = None) -> tuple[Any, list[str]]:
    """A table whose columns can be taken by name, and the names: its own, `columns` or `x0, x1, ...`."""
    if (names := validation.column_names(X)) is not None:
        return X, names
    if np.ndim(cells := X if hasattr(X, "shape") else np.array(X, object)) != 2:
        raise ValueError("With group_by, X must be a table that has the groups in one of its columns")
    names = list(columns or numbered_columns(cells.shape[1]))
    if len(names) != cells.shape[1]:
        raise ValueError(f"X has {cells.shape[1]} features, but the model is expecting {len(names)}")
    return pd.DataFrame(cells).set_axis(names, axis=1).infer_objects(), names


def group_column(group_by: Any, names: Sequence[str]) -> str:
    if not isinstance(group_by, str | numbers.Integral):
        raise ValueError(f"group_by must be the name or the position of one column, not {group_by!r}")
    name = names[int(group_by)] if group_by in range(-len(names), len(names)) else str(group_by)
    require_columns([name], names)
    if len(names) == 1:
        raise ValueError(f"X has no column besides {name!r}, which holds the groups")
    return name


def factorized(cells: Any, label: str) -> tuple[np.ndarray, list[Any]]:
    """Each row's code, and the labels as plain data, sorted where they can be."""
    codes, labels = pd.factorize(pd.Series(np.asarray(cells)))
    if codes.min(initial=0) < 0:
        raise ValueError(f"There is no label in {label}, row {codes.argmin()}; drop or fill such rows")
    labels = [plain(each) for each in labels.tolist()]
    order = sorted(range(len(labels)), key=lambda at: (isinstance(labels[at], str), labels[at]))
    return np.argsort(order)[codes], [labels[at] for at in order]


def plain(label: Any) -> Any:
    label = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    return (
        label
        if type(label) in (str, int, bool) or (type(label) is float and math.isfinite(label))
        else str(label)
    )


def places(labels: Sequence[Any], known: Sequence[Any]) -> np.ndarray:
    """Where each label stands among the known ones, or -1. A file's `"7"` is the number 7 if nothing else."""
    exact = {label: at for at, label in enumerate(known)}
    found = [exact.get(label, -1) for label in labels]
    if -1 in found:
        loose = {_loosely(label): at for label, at in exact.items()}
        is_text = [isinstance(label, str) for label in known]
        near = [loose.get(_loosely(label), -1) for label in labels]
        found = [
            other if at < 0 and is_text[other] != isinstance(label, str) else at
            for label, at, other in zip(labels, found, near, strict=True)
        ]
    return np.array(found, int)


def checked_labels(record: Any) -> list[Any]:
    """Those of a model file."""
    if not (
        type(record) is list and record and all(type(each) in (str, int, float, bool) for each in record)
    ):
        raise ValueError("its labels must be text or numbers")
    if len(set(record)) < len(record):
        raise ValueError("a label stands twice")
    return record


class GroupedRows(NamedTuple):
    groups: Groups
    labels: list[Any]

    @classmethod
    def of(cls, table: Table, cells: Any, column: str) -> GroupedRows:
        """The table's rows in memory, by group. One whose rows have no weight is no group."""
        require_one_host("group_by")
        codes, labels = factorized(cells, f"column {column!r}")
        weights = np.ones(len(codes)) if table.weights is None else table.weights
        order = np.flatnonzero(weights)[np.argsort(codes[weights > 0], kind="stable")]
        present, codes = np.unique(codes[order], return_inverse=True)
        if len(present) > MOST_GROUPS:
            raise ValueError(
                f"The column {column!r} has {len(present):,} groups; the limit is {MOST_GROUPS:,}"
            )
        rows = Rows(np.asfortranarray(table.X[order], np.float64), table.y[order], weights[order])
        return cls(Groups(rows, codes), [labels[at] for at in present])


def require_one_host(feature: str) -> None:
    if spans_hosts():
        raise ValueError(f"{feature} needs all rows on one host, so it does not go with device='all' here")


def _loosely(label: Any) -> Any:
    try:
        return float({"true": 1, "false": 0}.get(str(label).lower(), label))
    except ValueError, OverflowError:
        return label
