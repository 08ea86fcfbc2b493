"""What a user asks of every formula: costs of operators, limits on operands and nesting, units and shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jaxgp.formulas.nodes import Node, fold
from jaxgp.formulas.shapes import Shapes
from jaxgp.formulas.units import Units
from jaxgp_kernels.operators import Operator


@dataclass(frozen=True)
class Rules:
    costs: Mapping[Node, float] = field(default_factory=dict)
    """What an operator adds to the complexity, where that is not 1."""
    operands: Mapping[Operator, Sequence[float]] = field(default_factory=dict)
    """The most complexity of each of an operator's operands."""
    nesting: Mapping[Operator, Mapping[Operator, float]] = field(default_factory=dict)
    """For an outer operator, how deep each inner one may be stacked within it."""
    units: Units | None = None
    shapes: Shapes | None = None

    def complexity(self, nodes: Sequence[Node]) -> float:
        return sum(self.costs.get(node, 1) for node in nodes) if self.costs else len(nodes)

    def allow(self, nodes: Sequence[Node], is_whole: bool = True) -> bool:
        """A part of a formula need not have the target's units or shapes."""
        return (
            (not self.operands or self._operands_are_small(nodes))
            and all(self._is_shallow(nodes, inner) for inner in {i for o in self.nesting.values() for i in o})
            and (self.units is None or self.units.agree(nodes, is_whole))
            # A lone number is where every search starts, also on rows whose mean is out of range.
            and (
                self.shapes is None or not is_whole or isinstance(nodes[0], float) or self.shapes.hold(nodes)
            )
        )

    def _operands_are_small(self, nodes: Sequence[Node]) -> bool:
        def apply(operator: Operator, *sizes: float) -> float:
            if any(size > most for size, most in zip(sizes, self.operands.get(operator, ()), strict=False)):
                return float("inf")
            return self.costs.get(operator, 1) + sum(sizes)

        return fold(nodes, lambda _: 1.0, lambda _: 1.0, apply) < float("inf")

    def _is_shallow(self, nodes: Sequence[Node], inner: Operator) -> bool:
        def apply(operator: Operator, *depths: float) -> float:
            if max(depths) > self.nesting.get(operator, {}).get(inner, float("inf")):
                return float("inf")
            return max(depths) + (operator is inner)

        return fold(nodes, lambda _: 0.0, lambda _: 0.0, apply) < float("inf")
