"""The banks of factors: `log|g|` for shapes `g` of simple cores, so that products become sums."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.formulas.algebra import from_nodes, scale
from jaxgp.formulas.nodes import fold
from jaxgp.formulas.terms import MINUS, Term
from jaxgp.search.banks.bank import Bank
from jaxgp.search.sample import Sample
from jaxgp.search.shapes import shape_nodes

SMOOTH = {"1+u": 1.0, "1-exp(-u)": 2.0, "exp(u)-1": 2.0, "1+exp(u)": 2.2, "1+exp(-u)": 2.2}
SMOOTH |= {"tanh(u)": 1.8, "log(1+u)": 2.2}
SHARP = {"1-u": 1.0, "log(u)": 1.0, "sin(u)": 1.0, "cos(u)": 1.0}
"""Shapes and their costs. Sharp ones pass through zero, so their scale must be nearly right."""


class Shape(NamedTuple):
    """A function of `u`: a core in its own units, or scaled to a given typical or largest size."""

    text: str
    cost: float
    typical: float | None = None
    largest: float | None = None


def broad_factor_bank(sample: Sample, products: Bank, size: int) -> Bank:
    """A few scales of each shape, on many of the cheapest products."""
    shapes = [
        Shape(text, cost) for text, cost in (SMOOTH | SHARP | {"sin(u/2)": 1.8, "cos(u/2)": 2.0}).items()
    ]
    shapes += [Shape(text, cost + 1, typical=size) for text, cost in SMOOTH.items() for size in (0.4, 2.0)]
    shapes += [Shape("1-u", 2.0, largest=size) for size in (0.6, 0.95)]
    shapes += [
        Shape("exp(u)", 0.8, largest=1.0),
        Shape("1+u", 2.0, typical=8.0),
        Shape("1-u", 2.0, typical=1.0),
    ]
    for text in _own_shapes(sample):
        shapes += [Shape(text, 1.0), Shape(text, 2.0, typical=0.4), Shape(text, 2.0, typical=2.0)]
    cores = slice(1, 1 + size // len(shapes))
    values, sizes, costs = products.values[:, cores].T, products.sizes[cores], products.costs[cores]
    return _factor_bank(sample, shapes, values, sizes, costs, lambda core: products.term(1 + core))


def fine_factor_bank(sample: Sample, cores: Sequence[Term], rng: np.random.Generator, size: int) -> Bank:
    """Many scales of each shape, and many frequencies of each wave, on a few cores."""

    def scales(low: float, high: float, count: int) -> list[float]:
        return (low * (high / low) ** ((np.arange(count) + rng.random()) / count)).tolist()

    shapes = [
        Shape(text, cost + 1, typical=size) for text, cost in SMOOTH.items() for size in scales(0.02, 20, 12)
    ]
    shapes += [Shape(text, 2.0, typical=size) for text in ("1-u", "log(u)") for size in scales(0.03, 30, 24)]
    shapes += [
        Shape(text, 2.0, largest=1 - gap) for text in ("1-u", "arcsin(u)") for gap in scales(0.002, 0.9, 8)
    ]
    shapes += [Shape("exp(u)", 0.8, largest=1.0), Shape("arctan(u)", 2.5), Shape("arcsin(u)", 1.5)]
    shapes += [
        Shape(text, 2.5, largest=turn - 8) for text in ("sin(u)", "cos(u)") for turn in scales(9, 70, 128)
    ]
    shapes += [
        Shape(text, 2.0, typical=size) for text in _own_shapes(sample) for size in scales(0.02, 20, 24)
    ]
    cores = cores[: size // len(shapes)]
    values = np.array([sample.values(core) for core in cores]).reshape(-1, len(sample.y))
    sizes = np.abs(values).max(axis=1)
    costs = np.array([len(sample.language.spell(core) or ()) / 2 for core in cores])
    return _factor_bank(
        sample, shapes, (values / sizes[:, None]).astype(np.float32), sizes, costs, cores.__getitem__
    )


def _own_shapes(sample: Sample) -> list[str]:
    return [f"{operator.name}(u)" for operator in sample.language.own if operator.arity == 1]


def _factor_bank(
    sample: Sample,
    shapes: list[Shape],
    cores: np.ndarray,
    sizes: np.ndarray,
    costs: np.ndarray,
    core_term: Callable[[int], Term],
) -> Bank:
    """Every shape of every core. `cores` has a line for each, divided by its largest size in `sizes`."""
    language = sample.language
    nodes = {text: shape_nodes(text, language.own) for text in {shape.text for shape in shapes}}
    allowed = {text for text in nodes if language.spell(from_nodes(nodes[text], language.columns))}
    shapes = [shape for shape in shapes if shape.text in allowed]
    typical = np.median(np.abs(cores[:, :64]), axis=1) + np.float32(1e-20)
    own = np.where((sizes > 0.03) & (sizes * typical < 100), sizes, np.nan)  # extreme units mean nothing
    multipliers = np.empty((len(cores), len(shapes)), np.float32)
    values = np.empty((len(cores), len(shapes), len(sample.y)), np.float32)
    for at, shape in enumerate(shapes):
        multipliers[:, at] = shape.largest or (shape.typical / typical if shape.typical else own)
        u = [cores * multipliers[:, at, None]]
        line = fold(nodes[shape.text], u.__getitem__, np.float32, lambda f, *operands: f.numpy(*operands))
        line = np.log(np.maximum(np.abs(line), np.float32(1e-30)))
        np.subtract(line, line.mean(axis=1, keepdims=True), out=values[:, at])

    def build(entry: int) -> Term:
        core, at = divmod(entry, len(shapes))
        shape, u = shapes[at], core_term(core)
        if shape.largest or shape.typical or abs(language.unit_of(u)) > 1e-9:
            u = scale(float(multipliers[core, at] / sizes[core]), u)
        term = from_nodes(nodes[shape.text], [u])
        return scale(MINUS, term) if (sample.values(term) < 0).all() else term

    totals = costs[:, None] + np.array([shape.cost for shape in shapes])
    return Bank(values.reshape(-1, len(sample.y)).T, totals.ravel(), build)
