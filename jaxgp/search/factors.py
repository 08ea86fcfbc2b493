"""The bank of factors: `log|g|` for each shape `g` of each cheap product, so that products become sums."""

from typing import NamedTuple

import numpy as np

from jaxgp.formulas.nodes import fold
from jaxgp.formulas.terms import MINUS, Term, from_nodes, scale
from jaxgp.search.bank import Bank
from jaxgp.search.sample import Sample
from jaxgp.search.shapes import shape_nodes


class Shape(NamedTuple):
    """A function of `u`, a product in its own units or scaled to a given typical or largest size."""

    text: str
    cost: float
    typical: float | None = None
    largest: float | None = None


def _shapes() -> list[Shape]:
    """One plus or minus `u`, and each function of `u`, alone and with one added or taken away."""
    smooth = {"1+u": 1.0, "1-exp(-u)": 2.0, "exp(u)-1": 2.0, "1+exp(u)": 2.2, "1+exp(-u)": 2.2}
    smooth |= {"tanh(u)": 1.8, "log(1+u)": 2.2}
    sharp = {"1-u": 1.0, "log(u)": 1.0, "sin(u)": 1.0, "cos(u)": 1.0, "sin(u/2)": 1.8, "cos(u/2)": 2.0}
    shapes = [Shape(text, cost) for text, cost in (smooth | sharp).items()]
    shapes += [Shape(text, cost + 1, typical=size) for text, cost in smooth.items() for size in (0.4, 2.0)]
    shapes += [Shape("1-u", 2.0, largest=size) for size in (0.6, 0.95)]
    return [Shape("exp(u)", 0.8, largest=1.0), Shape("1+u", 2.0, typical=8.0), Shape("1-u", 2.0, typical=1.0), *shapes]


def factor_bank(sample: Sample, products: Bank, size: int) -> Bank:
    u = sample.language.columns[:1]
    parsed = [(shape, shape_nodes(shape.text)) for shape in _shapes()]
    parsed = [(shape, nodes) for shape, nodes in parsed if sample.language.allows(from_nodes(nodes, u))]
    count = min(size // max(len(parsed), 1), len(products) - 1)
    cores = products.values[:, 1 : 1 + count]
    # Products were scaled to a largest size of one. Those of extreme size have no use in their own units.
    largest = products.sizes[1 : 1 + count]
    typical = np.median(np.abs(cores[:64]), axis=0) + np.float32(1e-20)
    own = np.where((largest > 0.03) & (largest * typical < 100), largest, np.nan).astype(np.float32)

    def multipliers(shape: Shape) -> np.ndarray:
        if shape.largest:
            return np.full(count, shape.largest, np.float32)
        return np.float32(shape.typical) / typical if shape.typical else own

    values = np.empty((count, len(parsed), len(cores)), np.float32)
    for at, (shape, nodes) in enumerate(parsed):
        scaled = cores.T * multipliers(shape)[:, None]
        line = fold(nodes, lambda _, u=scaled: u, np.float32, lambda operator, *operands: operator.numpy(*operands))
        line = np.log(np.maximum(np.abs(line), np.float32(1e-30)))
        np.subtract(line, line.mean(axis=1, keepdims=True), out=values[:, at])

    def build(entry: int) -> Term:
        core, at = divmod(entry, len(parsed))
        shape, nodes = parsed[at]
        u = products.term(1 + core)
        if shape.largest or shape.typical:
            u = scale(float(multipliers(shape)[core] / largest[core]), u)
        term = from_nodes(nodes, [u])
        return scale(MINUS, term) if (sample.values(term) < 0).all() else term

    costs = products.costs[1 : 1 + count, None] + np.array([shape.cost for shape, _ in parsed])
    return Bank(values.reshape(-1, len(cores)).T, costs.ravel(), build)
