"""A formula as a flat sequence of nodes in prefix order."""

import functools
from collections.abc import Callable, Iterable, Sequence

from jaxgp_kernels.operators import Operator


class Exact(float):
    """A number that fitting leaves alone, such as the 2 of `x**2` or the 1 of `1 - x`."""

    __slots__ = ()


Node = Operator | int | float
"""An operator, the index of a column, or a number."""
Nodes = tuple[Node, ...]


def arity(node: Node) -> int:
    return node.arity if isinstance(node, Operator) else 0


def fold[T](
    nodes: Sequence[Node],
    column: Callable[[int], T],
    number: Callable[[float], T],
    apply: Callable[..., T],
) -> T:
    """Work a formula out from its leaves up, without recursion; `apply` gets `(operator, *operands)`."""
    stack: list[T] = []
    for node in reversed(nodes):
        if isinstance(node, Operator):
            first = stack.pop()
            stack.append(apply(node, first) if node.arity == 1 else apply(node, first, stack.pop()))
        else:
            stack.append(number(node) if isinstance(node, float) else column(node))
    return stack.pop()


def fitted_numbers(nodes: Sequence[Node]) -> int:
    return sum(type(node) is float for node in nodes)


def rounded(nodes: Sequence[Node], digits: int) -> Nodes:
    return tuple(float(f"{node:.{digits}g}") if type(node) is float else node for node in nodes)


def subtree_ends(nodes: Sequence[Node]) -> list[int]:
    """For each node, one past the last node of its subtree."""
    ends = list(range(1, len(nodes) + 1))
    for at in reversed(range(len(nodes))):
        for _ in range(arity(nodes[at])):
            ends[at] = ends[ends[at]]
    return ends


def columns_of(nodes: Sequence[Node]) -> list[int]:
    return sorted({node for node in nodes if type(node) is int})


def substituted(nodes: Sequence[Node], *operands: Sequence[Node]) -> Nodes:
    """The formula with the nodes of `operands[i]` in place of each column `i`."""
    return tuple(new for node in nodes for new in (operands[node] if type(node) is int else [node]))


def typed(nodes: Sequence[Node]) -> tuple:
    """A formula as a key. Its nodes alone will not do, as Python takes column 1 for the number 1."""
    return (*nodes, *map(type, nodes))


def distinct(formulas: Iterable[Nodes]) -> list[Nodes]:
    return list({typed(nodes): nodes for nodes in formulas}.values())


def cached[T](function: Callable[[Nodes], T], size: int) -> Callable[[Sequence[Node]], T]:
    """The function, remembering its results for the last `size` formulas."""
    remembering = functools.lru_cache(size, typed=True)(lambda *nodes: function(nodes))
    return lambda nodes: remembering(*nodes)
