"""A formula as a SymPy expression, kept from what SymPy's own simplifying would do to it."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy

from jaxgp.formulas.nodes import Node, fold
from jaxgp.formulas.syntax import is_small_whole, sympy_number
from jaxgp_kernels.operators import Operator

FAR_STEP, OVERFLOW = 40, 600
"""SymPy writes `exp(k*(x - c))` as `exp(-k*c)*exp(k*x)`. From these sizes of `k*c` on, that ruins the
conditioning of a logistic step, which is then given as the equal `tanh`; and may overflow."""


@np.errstate(all="ignore")
def sympy_expression(nodes: Sequence[Node], columns: Sequence[str]) -> Any:
    number = functools.partial(sympy_number, sympy)

    def apply(operator: Operator, *operands: Any) -> Any:
        if operator.name == "pow" and all(operand.is_number for operand in operands):
            # An exact tower of powers can take for ever.
            return number(float(np.power(float(operands[0]), float(operands[1]))))
        if operator.name == "pow" and operands[1].is_Float and is_small_whole(2 * float(operands[1])):
            return operands[0] ** sympy.Rational(int(2 * operands[1]), 2)
        if operator.name == "exp" and abs(operands[0].as_coeff_Add()[0]) > OVERFLOW:
            return sympy.exp(sympy.UnevaluatedExpr(operands[0]))
        if operator.name == "/" and (z := _far_step(operands[1])) is not None:
            return operands[0] * (1 - sympy.tanh(z / 2)) / 2
        return operator.sympy(sympy, *operands)

    return fold(nodes, lambda index: sympy.Symbol(columns[index]), number, apply)


def _far_step(divisor: Any) -> Any:
    """The `z` of `1 + exp(z)`, if that holds a large constant."""
    one, rest = divisor.as_coeff_Add()
    factor, growth = rest.as_coeff_Mul()
    if not (one == 1 and isinstance(growth, sympy.exp) and factor > 0):
        return None
    z = growth.exp.doit() + sympy.log(factor)
    return z if abs(z.as_coeff_Add()[0]) > FAR_STEP else None
