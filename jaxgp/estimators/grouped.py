"""What a regressor does differently once it is fitted with `group_by`."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from jaxgp.estimators import labels, validation
from jaxgp.estimators.estimates import IntervalRegressor
from jaxgp.estimators.grouped_formula import GroupedFormula
from jaxgp.fitting.groups import GlobalFit
from jaxgp.formulas.formula import Formula
from jaxgp.problem.table import Table
from jaxgp.storage.model_file import field
from jaxgp.tables.names import require_columns
from jaxgp_kernels.operators import Operator
from jaxgp_kernels.session import computing
lazy from jaxgp import plots
lazy from jaxgp.estimators import panels


class GroupedRegressor(IntervalRegressor):
    """Goes before the class that has the same methods for a plain fit."""

    _grouped: Sequence[GroupedFormula] = ()
    """One for each member of the front."""
    _pools_noise = False
    groups_: pd.Index

    def formula(self, index: int | None = None, group: Any = None) -> Formula:
        """The chosen formula, or member `index` of the front.

        Numbers that differ by group stand by name, unless a `group` is given.
        """
        if group is None:
            return super().formula(index)
        return self._member(index).of_group(int(self._codes([group])[0]))

    def constants(self, index: int | None = None) -> pd.DataFrame:
        """The fitted numbers, each with `value`, `stderr`, and `unit` if units were given.

        With `group_by`, a row for each group has every number, and beside it its standard error.
        """
        return self._member(index).constants(self.groups_) if self._grouped else super().constants(index)

    def fit_groups(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the groups in `X`, new or known, with the form and the shared numbers kept. Others stay."""
        chosen, (X, names) = self._member(None), labels.named(X, self.columns_)
        used = list(dict.fromkeys(name for each in self._grouped for name in each.of_group(0).variables))
        require_columns([self.groups_.name], names)
        inputs, count = validation.Columns(X, names, used), len(X)
        rows = np.column_stack([inputs.get(name, np.zeros(count)) for name in chosen.columns])
        with computing("cpu"):
            table = Table(rows, validation.as_target(y, count), validation.as_weights(sample_weight, count))
            groups, new = labels.GroupedRows.of(table, X[self.groups_.name], self.groups_.name)
            fits = [each.fitted_to(groups, self._bounds(), self._pools_noise) for each in self._grouped]
        model, _, values, *_ = fits[self._index(None)]
        with np.errstate(all="ignore"):
            for at in np.flatnonzero(GlobalFit(model, groups).losses(values) == np.inf):
                raise ValueError(
                    f"No numbers were found with which the formula is finite on the group {new[at]!r}"
                )
        known, places = self.groups_.tolist(), labels.places(new, self.groups_.tolist())
        order = np.append(np.arange(len(known)), len(known) + np.flatnonzero(places < 0))
        order[places[places >= 0]] = len(known) + np.flatnonzero(places >= 0)
        members = [each.joined(fit, order) for each, fit in zip(self._grouped, fits, strict=True)]
        return self._adopt_groups(
            members, [*known, *[new[at] for at in np.flatnonzero(places < 0)]], self.groups_.name
        )

    def _adopt_groups(self, members: Sequence[GroupedFormula], names: list[Any], column: str) -> Self:
        self._grouped, self.groups_ = members, pd.Index(names, name=column)
        return self

    def _bounds(self) -> tuple:
        return -np.inf, np.inf

    def _member(self, index: int | None) -> GroupedFormula:
        check_is_fitted(self)
        if not self._grouped:
            raise ValueError("This model has no groups, as it was fitted without group_by")
        return self._grouped[self._index(index)]

    def _codes(self, cells: Any) -> np.ndarray:
        codes, names = labels.factorized(cells, f"column {self.groups_.name!r}")
        places = labels.places(names, self.groups_.tolist())
        for at in np.flatnonzero(places < 0):
            known = ", ".join(map(repr, self.groups_[:10].tolist())) + ", ..." * (len(self.groups_) > 10)
            raise ValueError(
                f"The group {names[at]!r} in column {self.groups_.name!r} is unknown: the model has {known}. "
                "Give its rows to fit_groups first"
            )
        return places[codes]

    def _inputs(self, X: Any, *formulas: Any) -> Any:
        """Each row gets its group's numbers as further columns, and its code in the groups' own column."""
        if not self._grouped or isinstance(X, validation.Columns):
            return super()._inputs(X, *formulas)
        (X, names), (formula,) = labels.named(X, self.columns_), formulas
        member = next(each for each in self._grouped if each.formula.nodes == formula.nodes)
        require_columns([column := self.groups_.name], names)
        inputs = validation.Columns(X, names, [name for name in formula.variables if name not in member.own])
        inputs[column] = self._codes(X[column])
        inputs.update({name: member.estimates.values[inputs[column], at] for name, at in member.own.items()})
        return inputs

    def _intervals(
        self, inputs: Any, level: float, index: int | None, weights: np.ndarray | None
    ) -> np.ndarray:
        if not self._grouped:
            return super()._intervals(inputs, level, index, weights)
        member, codes = self._member(index), inputs[self.groups_.name]
        X = np.column_stack([inputs.get(name, codes) for name in member.columns]).astype(float)
        values, reach = member.formula(inputs), np.empty(len(codes))
        for group, rows in pd.Series(codes).groupby(codes).indices.items():
            found = member.estimates.uncertainty(group)
            found = found._replace(directions=found.directions[:, list(member.estimates.model.places)])
            reach[rows] = found.reach(
                member.of_group(group).nodes, X[rows], level, None if weights is None else weights[rows]
            )
        return np.array([values - reach, values + reach])

    def _numbers(self) -> tuple[Any, Any, Any]:
        if not self._grouped:
            return super()._numbers()
        member = self._member(None)
        found, is_open = member.estimates, np.isinf(member.estimates.stderr)
        covariances = np.where(
            is_open[:, None] | is_open[..., None], np.inf, found.directions.mT @ found.directions
        )
        return (
            member.by_name(found.values, self.groups_),
            member.by_name(found.stderr, self.groups_),
            covariances,
        )

    def _first_panels(
        self, inputs: Any, y: np.ndarray, prediction: np.ndarray, y_name: str, index: int | None
    ) -> list:
        if not self._grouped:
            return super()._first_panels(inputs, y, prediction, y_name, index)
        member = self._member(index)
        name, *others = member.of_group(0).variables or ("", "")

        def curve(group: int, points: np.ndarray) -> np.ndarray:
            return points if others else member.of_group(group)({name: points})

        across, names = (
            (prediction, (f"predicted {y_name}", f"measured {y_name}"))
            if others
            else (inputs[name], (name, y_name))
        )
        return [
            functools.partial(
                panels.groups, across, y, inputs[self.groups_.name], self.groups_, curve, names
            ),
            functools.partial(plots.residuals, y, prediction, y_name=y_name),
        ]

    def _group_fields(self) -> dict[str, Any]:
        members = [each.record() for each in self._grouped]
        return {"group_by": self.groups_.name, "groups": self.groups_.tolist(), "members": members}

    def _restore_groups(self, document: dict[str, Any], own: Sequence[Operator]) -> Self:
        column, names = field(document, "group_by", str), labels.checked_labels(document.get("groups"))
        require_columns([column], self.columns_)
        columns = [name for name in self.columns_ if name != column]
        records = field(document, "members", list)
        if not records:
            raise ValueError("it has no formula")
        return self._adopt_groups(
            [GroupedFormula.from_record(each, columns, len(names), own) for each in records], names, column
        )
