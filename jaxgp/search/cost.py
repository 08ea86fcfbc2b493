"""How much a formula has to say, in nats: the rarer a node is in the laws of science, the more."""

from collections.abc import Sequence

from jaxgp.formulas.nodes import Exact, Node
from jaxgp.formulas.rules import Rules
from jaxgp.formulas.terms import Column, Term
from jaxgp_kernels.operators import OPERATORS

COLUMN, FITTED, RARE_OPERATOR, RARE_NUMBER = 1.3, 2.2, 4.0, 3.0
OWN_OPERATOR = 2.0
"""A user who brings an operator expects it."""
UNIT = 2.0
"""On top of a fitted number that must have a unit."""
SHORT = 13.0
"""The cost up to which a part of a good formula is likely to be a part of the law."""
LINEAR_DISCOUNT = 2.75
"""Off each further term of a linear model: there are few such terms to try, so few fit by chance."""
_OPERATORS = {"+": 0.7, "-": 0.7, "*": 0.6, "/": 0.7, "neg": 0.2, "square": 1.2, "sqrt": 1.6, "pow": 1.5}
_OPERATORS |= {"exp": 2.2, "log": 2.5, "sin": 3.0, "cos": 3.0, "abs": 3.0, "tanh": 3.5}
_COSTS = {operator: _OPERATORS.get(name, RARE_OPERATOR) for name, operator in OPERATORS.items()}
_NUMBERS = {1: 0.7, -1: 0.7, 2: 1.0, 3: 1.2, 4: 1.5, 0.5: 1.5, 1.5: 1.8, 3.141592653589793: 1.0}


def cost_of(term: Term, nodes: Sequence[Node], rules: Rules) -> float:
    """The cost of a term that is spelled as `nodes`."""
    linear = sum(isinstance(summand.lone_base, Column) and bool(summand.numbers) for summand in term.summands)
    cost = -LINEAR_DISCOUNT * max(linear - 1, 0)
    for node in nodes:
        if isinstance(node, float):
            cost += _NUMBERS.get(node, RARE_NUMBER) if isinstance(node, Exact) else FITTED
        else:
            cost += COLUMN if isinstance(node, int) else _COSTS.get(node, OWN_OPERATOR)
    if rules.costs:
        cost = max(cost + COLUMN * (rules.complexity(nodes) - len(nodes)), 0.1 * len(nodes))
    return cost + (UNIT * sum(rules.units.numbers_with_units(nodes)) if rules.units and nodes else 0)
