"""One formula whose numbers may differ by group: its forms, its table, and its place in a model file."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from jaxgp.estimators.summary import Summary
from jaxgp.fitting.group_errors import Estimates, GroupNoise
from jaxgp.fitting.groups import DONORS, GlobalFit
from jaxgp.formulas.digits import ROWS, checked_digits
from jaxgp.formulas.formula import Formula
from jaxgp.formulas.nodes import fitted_numbers
from jaxgp.formulas.records import from_record, to_record
from jaxgp.problem.groups import Groups
from jaxgp.problem.model import Model
from jaxgp.storage.model_file import array, field
from jaxgp_kernels.damping import Stop
from jaxgp_kernels.operators import Operator

SHOWN_GROUPS = 20


@dataclass(frozen=True, eq=False)
class GroupedFormula:
    estimates: Estimates
    columns: tuple[str, ...]
    names: tuple[str, ...]
    """Of the parameters."""
    digits: Sequence[int] | None = None

    @functools.cached_property
    def own(self) -> dict[str, int]:
        """The parameters that differ by group."""
        return {self.names[at]: at for at in np.flatnonzero(self.estimates.is_own).tolist()}

    @functools.cached_property
    def formula(self) -> Formula:
        """Numbers that differ by group stand by name, as further columns."""
        places = {at: column for column, at in enumerate(self.own.values(), len(self.columns))}
        nodes = self.estimates.model.filled(self.estimates.values[0]).opened(places)
        return Formula(nodes, (*self.columns, *self.own), digits=self.digits)

    def of_group(self, group: int) -> Formula:
        return Formula(self.estimates.model.filled(self.estimates.values[group]).nodes, self.columns)

    def with_digits_for(self, groups: Groups) -> GroupedFormula:
        some = slice(None, None, 1 + len(groups.codes) // ROWS)
        own = self.estimates.values[groups.codes[some]][:, self.estimates.is_own]
        shown = self.formula.with_digits_for(np.hstack([groups.rows.X[some], own]), groups.rows.y[some])
        return replace(self, digits=shown.digits)

    def constants(self, labels: pd.Index) -> pd.DataFrame:
        lines = zip(self.names, self.estimates.values.T, self.estimates.stderr.T, strict=True)
        pairs = [
            pair for name, values, errors in lines for pair in [(name, values), (f"{name}_stderr", errors)]
        ]
        return pd.DataFrame(dict(pairs), labels)

    def by_name(self, lines: np.ndarray, labels: pd.Index) -> dict[str, Any]:
        """A series for each parameter that differs, and a number for each other."""
        return {
            name: pd.Series(line, labels, name=name) if name in self.own else float(line[0])
            for name, line in zip(self.names, lines.T, strict=True)
        }

    def summary(self, labels: pd.Index) -> Summary:
        values, errors = self.estimates.values[:SHOWN_GROUPS], self.estimates.stderr[:SHOWN_GROUPS]
        rest = [f"and {len(labels) - SHOWN_GROUPS:,} more"] * (len(labels) > SHOWN_GROUPS)
        columns = {
            name: [
                *map("{:.6g} ± {:.2g}".format, values[:, at], errors[:, at], strict=True),
                *[""] * len(rest),
            ]
            for name, at in self.own.items()
        }
        return Summary(columns | {str(labels.name): [*map(str, labels[:SHOWN_GROUPS]), *rest]})

    @np.errstate(all="ignore")
    def fitted_to(self, groups: Groups, bounds: tuple, is_pooled: bool) -> Estimates:
        """For other groups, with the form and the shared numbers kept."""
        old, fit = self.estimates, GlobalFit(self.estimates.model, groups, bounds)
        donors = old.values[:: -(-len(old.values) // (2 * DONORS))]
        values = fit.from_donors(donors, old.is_own, Stop(200, 1e-12))
        is_defined = fit.losses(values) < np.inf
        # A group of too few rows says nothing of its noise, which is then taken to be typical.
        typical = [np.full(len(groups), np.median(line)) for line in old.noise]
        noise = GroupNoise(*typical)
        if (
            is_defined.all()
            and not (is_pooled and not old.is_own.all())
            and (groups.sizes > old.is_own.sum()).all()
        ):
            noise = (GroupNoise.pooled if is_pooled else GroupNoise.likeliest)(fit, values, old.is_own)
            values = fit._replace(groups=noise.weighted(fit, values)).apart(
                values, old.is_own, Stop(100, 1e-12)
            )
        new = Estimates.of(fit, values, old.is_own, noise, old)
        return new._replace(undetermined=new.undetermined | (~is_defined[:, None] & old.is_own))

    def joined(self, new: Estimates, order: np.ndarray) -> GroupedFormula:
        """With further groups. `order` picks from the old ones and then the new."""

        def join(first: Any, second: Any) -> Any:
            return (
                GroupNoise(*map(join, first, second, strict=True))
                if isinstance(first, GroupNoise)
                else np.concatenate([first, second])[order]
            )

        return replace(
            self, estimates=Estimates(*new[:2], *map(join, self.estimates[2:], new[2:], strict=True))
        )

    def record(self) -> dict[str, Any]:
        model, is_own, values, directions, undetermined, noise, weights = self.estimates
        form: dict[str, Any] = {
            "formula": str(self.formula),
            "nodes": to_record(model.nodes),
            "places": model.places,
        }
        form |= {"names": self.names, "is_own": is_own * 1, "digits": self.digits, "values": values}
        return form | {
            "directions": directions,
            "undetermined": undetermined * 1,
            "noise": noise,
            "weights": weights,
        }

    @classmethod
    def from_record(
        cls, record: Any, columns: Sequence[str], count: int, own: Sequence[Operator]
    ) -> GroupedFormula:
        """That of `count` groups."""
        nodes = from_record(field(record, "nodes", list), len(columns), own)
        names = field(record, "names", list)
        places, size = array(record, "places", fitted_numbers(nodes)).astype(int).tolist(), len(names)
        if (
            set(map(type, names)) - {str}
            or len({*names, *columns}) < size + len(columns)
            or set(places) != set(range(size))
        ):
            raise ValueError("the parameters of a formula do not match its nodes")
        estimates = Estimates(
            Model(nodes, tuple(places)),
            array(record, "is_own", size) > 0,
            array(record, "values", count, size),
            array(record, "directions", count, size, size),
            array(record, "undetermined", count, size) > 0,
            GroupNoise(*array(record, "noise", 3, count)),
            array(record, "weights", count),
        )
        new = cls(estimates, tuple(columns), tuple(names))
        if str(new.formula) != field(record, "formula", str):
            raise ValueError("a formula does not match its nodes")
        return replace(new, digits=checked_digits(record.get("digits"), new.formula.chain()))
