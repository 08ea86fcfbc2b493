"""Named equations, each in terms of the columns and of those before it. A formula is a chain of one."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jaxgp.formulas.nodes import Nodes, fold, substituted
from jaxgp.formulas.syntax import MAX_CHARACTERS
from jaxgp.tables.names import require_columns
from jaxgp_kernels.operators import Operator


class Chain(NamedTuple):
    columns: tuple[str, ...]
    steps: dict[str, Nodes]
    """An integer in their nodes indexes `names`. The last step is the prediction."""
    column_numbers: Sequence[int] | None = None
    """The columns' labels, if they came from a data frame whose labels are integers."""

    @property
    def names(self) -> tuple[str, ...]:
        """What the steps' integers stand for."""
        return (*self.columns, *self.steps)

    @property
    def inputs(self) -> list[int]:
        """The columns in use."""
        signals = {node for step in self.steps.values() for node in step if isinstance(node, int)}
        return sorted(signal for signal in signals if signal < len(self.columns))

    def run[T](
        self,
        column: Callable[[int], T],
        number: Callable[[float], T],
        apply: Callable[..., T],
        store: Callable[[str, T], T] = lambda _, value: value,
    ) -> T:
        """`fold` over each step in turn. Later steps see what `store` returns for a step's name and value."""
        signals = {at: column(at) for at in self.inputs}
        for at, (name, step) in enumerate(self.steps.items(), len(self.columns)):
            signals[at] = store(name, fold(step, signals.__getitem__, number, apply))
        return signals[at]

    def with_steps(self, change: Callable[[Nodes], Nodes]) -> Chain:
        return self._replace(steps={name: change(step) for name, step in self.steps.items()})

    def inlined(self) -> Chain:
        return self.with_steps(inlined)

    def as_rows(self, X: Any) -> Any:
        """A data frame as an array with the columns in order. Anything else is left as it is."""
        if not hasattr(X, "columns"):
            return X
        if not has_integer_labels(X):
            require_columns(self.columns, list(X.columns))
            X = X[list(self.columns)]
        elif self.column_numbers and sorted(X.columns) == sorted(self.column_numbers):
            X = X[list(self.column_numbers)]
        return X.to_numpy().astype(float)


def has_integer_labels(X: Any) -> bool:
    labels = getattr(X, "columns", ())
    return len(labels) > 0 and all(isinstance(label, numbers.Integral) for label in labels)


def inlined(nodes: Nodes) -> Nodes:
    """The nodes with each of the user's operators that has a definition written out."""

    def apply(operator: Operator, *operands: Nodes) -> Nodes:
        written = substituted(operator.definition or (operator, *range(operator.arity)), *operands)
        if len(written) > MAX_CHARACTERS:
            raise ValueError(f"With its operators written out, the formula has over {MAX_CHARACTERS:,} nodes")
        return written

    if not any(isinstance(node, Operator) and node.definition for node in nodes):
        return nodes
    return fold(nodes, lambda index: (index,), lambda value: (value,), apply)
