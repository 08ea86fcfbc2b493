"""Stand-alone Python, for NumPy, JAX, PyTorch and SymPy."""

import math
import textwrap

from jaxgp.formulas import syntax
from jaxgp.formulas.chain import Chain
from jaxgp.formulas.exports.chain import parameterized
from jaxgp.formulas.exports.writer import Code, Writer, through_sympy
from jaxgp_kernels.operators import Operator

_CHECK = """\
if X.shape[-1:] != (len(COLUMNS),):
    raise ValueError(f"Expected rows of {len(COLUMNS)} columns, but the shape is {X.shape}")"""

_LOG = """

def log(a):
    # Without the barrier, jit turns log(a**b) into b*log(abs(a)), which is defined in more places.
    return jnp.log(lax.optimization_barrier(a))
"""


class _Arrays(Writer):
    """The three array libraries all have NumPy's names, which are the operators' own."""

    def __init__(self, chain: Chain, module: str) -> None:
        self.module, self.infinity, self.nan = module, f"{module}.inf", f"{module}.nan"
        super().__init__(chain)

    def digits(self, size: float) -> str:
        return f"{self.module}.pi" if size == math.pi else repr(size)

    def call(self, operator: Operator, *operands: Code) -> str:
        return f"{self.module}.{operator.name}({', '.join(map(self.argument, operands))})"

    def argument(self, code: Code) -> str:
        return code.text

    def body(self, zeros: str, indent: int) -> str:
        lines = [_CHECK, *(f"x{at} = X[..., {at}]  # {self.chain.columns[at]!r}" for at in self.chain.inputs)]
        lines += [f"{name} = {text}" for name, text in self.lines[:-1]]
        result = self.lines[-1][1]
        lines.append(f"return {result}" if self.chain.inputs else f"return {result} + {zeros}(X.shape[:-1])")
        return textwrap.indent("\n".join(lines), " " * indent)


class _Traced(_Arrays):
    def call(self, operator: Operator, *operands: Code) -> str:
        text = super().call(operator, *operands)
        return text.removeprefix("jnp.") if operator.name == "log" else text


class _Tensors(_Arrays):
    def argument(self, code: Code) -> str:
        """PyTorch's functions take no plain numbers."""
        return code.text if code.value is None else f"X.new_tensor({self.number(code.value).text})"


class _Symbols(Writer):
    infinity, nan = "sp.oo", "sp.nan"

    def digits(self, size: float) -> str:
        if size == math.pi:
            return "sp.pi"
        return f"sp.Integer({size:.0f})" if syntax.is_small_whole(size) else f'sp.Float("{size!r}")'

    def call(self, operator: Operator, *operands: Code) -> str:
        return "sp." + through_sympy(str, operator, *(code.text for code in operands))


def _as_rows(chain: Chain) -> str:
    """The source of `Chain.as_rows`."""
    numbers = list(map(int, chain.column_numbers or ()))
    by_number = f"""
    elif sorted(X.columns) == {sorted(numbers)}:
        X = X[{numbers}]"""
    return f'''\
def as_rows(X):
    """An array with COLUMNS in order, from a data frame or from such an array."""
    if not hasattr(X, "columns"):
        return X
    if any(isinstance(label, str) for label in X.columns):
        X = X[COLUMNS]{by_number * bool(numbers)}
    return X.to_numpy().astype(float)'''


def numpy_source(chain: Chain) -> str:
    return f'''\
import numpy as np

COLUMNS = {list(chain.columns)!r}


{_as_rows(chain)}


@np.errstate(all="ignore")
def predict(X):
    """One value for each row of a data frame or an array."""
    X = np.asarray(as_rows(X), np.float64)
{_Arrays(chain, "np").body("np.zeros", 4)}
'''


def jax_source(chain: Chain) -> str:
    chain, fitted = parameterized(chain)
    writer = _Traced(chain, "jnp")
    has_log = any("log(" in text for _, text in writer.lines)
    imports = "import jax.numpy as jnp" + "\nfrom jax import lax" * has_log
    return f'''\
{imports}

COLUMNS = {list(chain.columns)!r}
PARAMETERS = {fitted.tolist()!r}
{_LOG * has_log}

{_as_rows(chain)}


def predict(X, parameters=PARAMETERS):
    """One value for each row of a data frame or an array. Turn on jax_enable_x64 for float64."""
    X, p = jnp.asarray(as_rows(X), float), jnp.asarray(parameters, float)
    if p.shape != (len(PARAMETERS),):
        raise ValueError(f"Expected {{len(PARAMETERS)}} parameters, but the shape is {{p.shape}}")
{writer.body("jnp.zeros", 4)}
'''


def torch_source(chain: Chain) -> str:
    chain, fitted = parameterized(chain)
    return f'''\
import torch

COLUMNS = {list(chain.columns)!r}
PARAMETERS = {fitted.tolist()!r}


{_as_rows(chain)}


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.constants = torch.nn.Parameter(torch.tensor(PARAMETERS, dtype=torch.float64))

    def forward(self, X):
        """One value for each row of a data frame or a tensor."""
        X, p = torch.as_tensor(as_rows(X), dtype=self.constants.dtype), self.constants
{_Tensors(chain, "torch").body("X.new_zeros", 8)}
'''


def sympy_source(chain: Chain) -> str:
    *steps, (_, result) = _Symbols(chain).lines
    lines = ["import sympy as sp", "", f"COLUMNS = [sp.Symbol(name) for name in {list(chain.columns)!r}]"]
    lines += [f"x{at} = COLUMNS[{at}]  # {chain.columns[at]!r}" for at in chain.inputs]
    lines += [f"{name} = sp.Dummy({name!r})" for name, _ in steps]
    lines += ["", "# Simplifying would change where the formula is defined.", "with sp.evaluate(False):"]
    if steps:
        lines += ["    steps = [", *(f"        ({name}, {text})," for name, text in steps), "    ]"]
    return "\n".join([*lines, f"    prediction = {result}\n"])
