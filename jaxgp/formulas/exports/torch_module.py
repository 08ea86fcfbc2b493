"""A chain as a PyTorch module. Importing this file imports PyTorch."""

import torch  # type: ignore[import-not-found, unused-ignore]

from jaxgp.formulas.chain import Chain
from jaxgp.formulas.exports.chain import Parameter, in_builtins, parameterized
from jaxgp.formulas.printing import to_text
from jaxgp_kernels.operators import Operator

_SIGNS = {"+": "add", "-": "sub", "*": "mul", "/": "div"}


class Model(torch.nn.Module):
    def __init__(self, chain: Chain) -> None:
        super().__init__()
        chain, fitted = parameterized(chain)
        self.chain = in_builtins(chain)
        self.constants = torch.nn.Parameter(torch.from_numpy(fitted))

    def forward(self, X: torch.Tensor) -> torch.Tensor:
        X = torch.as_tensor(self.chain.as_rows(X), dtype=self.constants.dtype)
        if X.shape[-1:] != (width := len(self.chain.columns),):
            raise ValueError(f"Expected rows of {width} columns, but the shape is {tuple(X.shape)}")
        values = self.chain.run(
            lambda at: X[..., at],
            lambda value: (
                self.constants[value.place] if isinstance(value, Parameter) else X.new_tensor(value)
            ),
            _apply,
        )
        return values + X.new_zeros(X.shape[:-1])

    def extra_repr(self) -> str:
        return "\n".join(f"{name} = {to_text(s, self.chain.names)}" for name, s in self.chain.steps.items())

    def __setstate__(self, state: dict) -> None:
        super().__setstate__(state)
        self.chain = self.chain.with_steps(lambda step: getattr(step, "nodes", step))  # 0.2 saved formulas


def _apply(operator: Operator, *operands: torch.Tensor) -> torch.Tensor:
    if operator.name == "arccot":
        return torch.arctan(1 / operands[0])
    return getattr(torch, _SIGNS.get(operator.name, operator.name))(*operands)
