"""What the user wants of each column."""

from collections.abc import Sequence
from typing import NamedTuple

from jaxgp.tables.names import positions


class Roles(NamedTuple):
    target: str
    columns: list[str]
    """Empty if the user leaves the choice to us."""
    drop: list[str]
    weight: list[str]
    """One name or none."""

    @classmethod
    def checked(
        cls, target: str, columns: Sequence[str] | None, drop: Sequence[str], weight: str | None
    ) -> "Roles":
        roles = cls(target, _listed(columns), _listed(drop), [] if weight is None else [weight])
        if columns is not None and not roles.columns:
            raise ValueError("columns is empty; name at least one, or leave it out to use all")
        for name in [*roles.needed, *roles.drop]:
            if not isinstance(name, str):
                raise ValueError(f"Columns go by their names in the header, which are text, not {name!r}")
        return roles

    @property
    def needed(self) -> list[str]:
        return [self.target, *self.columns, *self.weight]

    def places(self, names: Sequence[str]) -> tuple[list[int], list[int]]:
        """The positions of the columns that may explain the target, and of the target and the weight."""
        target, chosen, dropped, weight = (
            positions(role, names) for role in ([self.target], self.columns, self.drop, self.weight)
        )
        for one, other, both in [
            (target, chosen, "the target and a column that explains it"),
            (target, weight, "the target and the weight"),
            (target, dropped, "the target and dropped"),
            (weight, dropped, "the weight and dropped"),
            (chosen, dropped, "chosen and dropped"),
        ]:
            if shared := set(one) & set(other):
                raise ValueError(f"The column {names[min(shared)]!r} cannot be both {both}")
        rest = set(range(len(names))).difference(target, weight, dropped)
        return list(dict.fromkeys(chosen)) or sorted(rest), [*target, *weight]


def _listed(names: Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(names)
