"""Chains in other forms: LaTeX, JAX, PyTorch, and stand-alone source."""

from collections.abc import Callable

from jaxgp.formulas.chain import Chain
from jaxgp.formulas.exports import c, latex, python, spreadsheet
from jaxgp.formulas.exports.chain import in_builtins
from jaxgp.formulas.exports.latex import latex_table
from jaxgp.formulas.printing import to_text

__all__ = ["LANGUAGES", "latex_table", "source"]


def _text(chain: Chain) -> str:
    steps, names = in_builtins(chain).steps, chain.names
    return "".join(f"{name} = " * (len(steps) > 1) + f"{to_text(s, names)}\n" for name, s in steps.items())


_WRITERS: dict[str, Callable[[Chain], str]] = {
    "text": _text,
    "sympy": python.sympy_source,
    "latex": lambda chain: f"\\[\n{latex.typeset(in_builtins(chain), None)}\n\\]\n",
    "numpy": python.numpy_source,
    "jax": python.jax_source,
    "torch": python.torch_source,
    "c": c.source,
    "spreadsheet": spreadsheet.source,
}
LANGUAGES = tuple(_WRITERS)


def source(chain: Chain, language: str) -> str:
    if language not in LANGUAGES:
        raise ValueError(f"Unknown language {language!r}. The languages are: {' '.join(LANGUAGES)}")
    return _WRITERS[language](chain)
