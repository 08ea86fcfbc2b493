"""The simple ways in which a quantity `u` can bend: each function of it, and of one more or less than it."""

from collections.abc import Callable

from jaxgp.formulas.algebra import from_nodes
from jaxgp.formulas.formula import Formula
from jaxgp.formulas.nodes import Exact, Node
from jaxgp.formulas.terms import Term


def shape_nodes(text: str) -> list[Node]:
    return [Exact(node) if isinstance(node, float) else node for node in Formula.parse(text).nodes]


def _curve(text: str) -> Callable[[Term], Term]:
    nodes = shape_nodes(text)
    return lambda u: from_nodes(nodes, [u])


CURVES = [
    _curve(text)
    for text in (
        *("1/(1+u)", "sqrt(1+u)", "1/sqrt(1+u)", "(1+u)**2", "1/(1+u)**2"),
        *("exp(u)", "exp(-u)", "exp(u)-1", "1-exp(-u)", "1/(exp(u)-1)", "1/(1+exp(u))", "1/(1+exp(-u))"),
        *("log(u)", "log(1+u)", "sin(u)", "cos(u)", "tanh(u)", "arctan(u)", "arcsin(u)"),
    )
]
