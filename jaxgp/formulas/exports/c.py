"""A stand-alone C99 function."""

import json
from typing import Any

lazy import sympy

from jaxgp.formulas.chain import Chain
from jaxgp.formulas.exports.writer import Code, Writer, through_sympy
from jaxgp_kernels.operators import Operator

_EXTREMES = {"minimum": "<", "maximum": ">"}
"""C's own `fmin` and `fmax` drop a NaN."""


class _C(Writer):
    infinity, nan = "(double)INFINITY", "(double)NAN"

    def column(self, at: int) -> str:
        return f"x[{at}]"

    def apply(self, operator: Operator, *operands: Code) -> Code:
        if operator.name in ("pow", "square"):
            return Code(self.call(operator, *operands))
        return super().apply(operator, *operands)

    def call(self, operator: Operator, *operands: Code) -> str:
        texts = [code.text for code in operands]
        if operator.name in _EXTREMES:
            return f"{operator.name}({', '.join(texts)})"
        return through_sympy(_ccode, operator, *texts)


def _ccode(expression: Any) -> str:
    return sympy.ccode(expression, standard="c99")


def source(chain: Chain) -> str:
    written = _C(chain).lines
    lines = ["#include <math.h>", ""]
    for name, sign in _EXTREMES.items():
        if any(name in text for _, text in written):
            lines += [
                f"static double {name}(double a, double b) {{ return a {sign} b || isnan(a) ? a : b; }}",
                "",
            ]
    lines.append(f"// The prediction for one row of {len(chain.columns)} columns.")
    # Quoted and escaped, a name can neither end its line nor join the next to it.
    lines += [
        f"// x[{at}]: {json.dumps(name, ensure_ascii=not name.isprintable())}"
        for at, name in enumerate(chain.columns)
    ]
    lines += ["double predict(const double *x)", "{", *([] if chain.inputs else ["    (void)x;"])]
    lines += [f"    const double {name} = {text};" for name, text in written[:-1]]
    return "\n".join([*lines, f"    return {written[-1][1]};", "}\n"])
