"""Nodes as plain data, which keeps what text cannot: which numbers were fitted."""

import math
from collections.abc import Sequence
from typing import Any

from jaxgp.formulas.nodes import Exact, Node, Nodes, arity
from jaxgp_kernels.operators import Operator, operator_named

MOST_NODES = 4096


def to_record(nodes: Sequence[Node]) -> list[Any]:
    """An operator is its name, a column an integer, a fitted number a float, and an exact one in a list."""
    return [str(n) if isinstance(n, Operator) else [float(n)] if isinstance(n, Exact) else n for n in nodes]


def from_record(record: Sequence[Any], width: int, own: Sequence[Operator] = ()) -> Nodes:
    if len(record) > MOST_NODES:
        raise ValueError(f"a formula has over {MOST_NODES:,} nodes")
    nodes, unfilled = list[Node](), 1
    for item in record:
        match item:
            case str() if unfilled:
                nodes.append(operator_named(item, own))
            case int() if unfilled and type(item) is int and 0 <= item < width:
                nodes.append(item)
            case float(number) | [float(number)] if unfilled and math.isfinite(number):
                nodes.append(Exact(number) if isinstance(item, list) else number)
            case _:
                raise ValueError(f"a formula has the stray node {str(item)[:40]}")
        unfilled += arity(nodes[-1]) - 1
    if unfilled:
        raise ValueError("a formula lacks an operand")
    return tuple(nodes)
