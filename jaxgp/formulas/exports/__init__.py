"""Formulas and networks in other forms: LaTeX, JAX, PyTorch, and stand-alone source."""

from jaxgp.formulas.exports.exportable import LANGUAGES, Exportable
from jaxgp.formulas.exports.latex import latex_table

__all__ = ["LANGUAGES", "Exportable", "latex_table"]
