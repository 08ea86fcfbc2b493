"""The published methods, each composed from the parts of evolution. docs/methods.md cites the papers.

Their defaults have larger populations and more generations than the papers; `bench/papers.py` has those.
"""

from jaxgp.papers.gep import Rates, gep, mixed_dynamic_gep
from jaxgp.papers.model_ga import decode_digits, model_ga
from jaxgp.papers.trees import gp, improved_gp, runoff_gp

__all__ = ["Rates", "decode_digits", "gep", "gp", "improved_gp", "mixed_dynamic_gep", "model_ga", "runoff_gp"]
