"""The simple ways in which a quantity `u` can bend: each function of it, and of one more or less than it."""

import functools
from collections.abc import Callable, Sequence

from jaxgp.formulas.algebra import call, from_nodes
from jaxgp.formulas.nodes import Exact, Node
from jaxgp.formulas.parsing import parse
from jaxgp.formulas.terms import Term
from jaxgp_kernels.operators import Operator


def shape_nodes(text: str, own: Sequence[Operator] = ()) -> list[Node]:
    return [Exact(node) if isinstance(node, float) else node for node in parse(text, ["u"], own)[0]]


def curves(own: Sequence[Operator]) -> list[Callable[[Term], Term]]:
    """The usual ones, and as often as three of them each of the user's `own` functions of one operand."""
    return _CURVES + [functools.partial(call, operator) for operator in own if operator.arity == 1] * 3


def _curve(text: str) -> Callable[[Term], Term]:
    nodes = shape_nodes(text)
    return lambda u: from_nodes(nodes, [u])


_CURVES = [
    _curve(text)
    for text in (
        *("1/(1+u)", "sqrt(1+u)", "1/sqrt(1+u)", "(1+u)**2", "1/(1+u)**2"),
        *("exp(u)", "exp(-u)", "exp(u)-1", "1-exp(-u)", "1/(exp(u)-1)", "1/(1+exp(u))", "1/(1+exp(-u))"),
        *("log(u)", "log(1+u)", "sin(u)", "cos(u)", "tanh(u)", "arctan(u)", "arcsin(u)"),
    )
]
