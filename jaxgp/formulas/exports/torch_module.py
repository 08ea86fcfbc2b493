"""A chain as a PyTorch module. Importing this file imports PyTorch."""

import torch  # type: ignore[import-not-found, unused-ignore]

from jaxgp.formulas.exports.chain import Chain, Parameter
from jaxgp_kernels.operators import Operator

_SIGNS = {"+": "add", "-": "sub", "*": "mul", "/": "div"}


class Model(torch.nn.Module):
    def __init__(self, chain: Chain) -> None:
        super().__init__()
        chain, fitted = chain.parameterized()
        self.chain = chain.in_builtins()
        self.constants = torch.nn.Parameter(torch.from_numpy(fitted))

    def forward(self, X: torch.Tensor) -> torch.Tensor:
        X = torch.as_tensor(X, dtype=self.constants.dtype)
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
        return "\n".join(f"{name} = {step}" for name, step in self.chain.steps.items())


def _apply(operator: Operator, *operands: torch.Tensor) -> torch.Tensor:
    if operator.name == "arccot":
        return torch.arctan(1 / operands[0])
    return getattr(torch, _SIGNS.get(operator.name, operator.name))(*operands)
