"""Edits that linear algebra cannot foresee, drawn at random, each scaled to disturb the formula least."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from jaxgp.fitting.batches import CAPACITY
from jaxgp.formulas.algebra import add, call, multiply, power, scale
from jaxgp.formulas.nodes import Exact
from jaxgp.formulas.rewriting import expanded, rebuilt, thawed
from jaxgp.formulas.terms import UNIT, Call, Term, as_term
from jaxgp.search.exponents import loose_power_law
from jaxgp.search.linear import solve, typical
from jaxgp.search.sample import Sample
from jaxgp.search.shapes import curves
from jaxgp.search.sites import Site
from jaxgp_kernels.operators import OPERATORS

T = TypeVar("T")


class Mutator:
    """Each mutation gives a new term for a site, or None where it does not apply."""

    def __init__(self, sample: Sample, rng: np.random.Generator) -> None:
        self.sample, self.focus, self.rng = sample, sample.focus, rng
        self.curves = curves(sample.language.own)
        self.functions = [
            operator
            for name, operator in sample.language.spell.operators.items()
            if name not in ("+", "-", "*", "/", "pow", "neg")
        ]

    def mutants(self, sites: list[Site], donors: Sequence[Term], count: int) -> list[Term]:
        mutations: list[Callable[[Site], Term | None]] = [
            self.bend,
            self.bend,
            self.bend,
            self.shift_exponent,
            self.multiply_by_column,
        ]
        mutations += [self.change_function, self.rescale, self.raise_to_power]
        mutations += [lambda site: self.borrow(site, self.pick(donors))]
        formulas = []
        for _ in range(count):
            site = self.pick(sites)
            new = self.pick(mutations)(site) if site.term.factors else self.multiply_by_column(site)
            if new is not None:
                formulas.append(site.put(new))
        whole = sites[0].term
        return [*formulas, thawed(whole), expanded(whole)]

    def loosened(self, sites: list[Site]) -> list[Term]:
        """The formula with the exponents of as many products open to fitting as there is room for."""
        columns = [column for column in self.focus if not self.sample.language.has_zero[column]]
        room = (CAPACITY - len(sites[0].term.numbers)) // (len(columns) + 1)
        products = sum(site.is_product for site in sites)
        turns = iter(self.rng.permutation(products).tolist())
        if not columns or room < 1:
            return []

        def loosen(term: Term) -> Term:
            if next(turns, room) >= room:
                return term
            return multiply(scale(1.0, term), loose_power_law(self.sample, columns, [1e-3] * len(columns)))

        return [rebuilt(sites[0].term, loosen)]

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.rng.random() * len(options))]

    def matched(self, site: Site, new: Term, offset: bool = False) -> Term | None:
        """The multiple of a new term, perhaps with an offset, that is nearest to what the site holds."""
        lines = [site.slope * self.sample.values(new), *[site.slope] * offset]
        mix, loss = solve(np.array(lines), site.slope * site.values)
        if loss == np.inf or not mix[0]:
            return None
        return add(scale(float(mix[0]), new), Term(float(mix[1]))) if offset else scale(float(mix[0]), new)

    def bend(self, site: Site) -> Term | None:
        """Some of a product's factors, or all, go inside a curve."""
        factors = site.term.factors
        inside = [factor for factor in factors if self.rng.random() < 0.7] or list(factors)
        u = Term(UNIT, tuple(inside))
        u = scale(self.pick([0.3, 1.0, 1.0, 3.0, -0.3]) * typical(self.sample.values(u), -1), u)
        rest = Term(UNIT, tuple(factor for factor in factors if factor not in inside))
        return self.matched(site, multiply(rest, self.pick(self.curves)(u)), self.rng.random() < 0.3)

    def shift_exponent(self, site: Site) -> Term | None:
        base, exponent = self.pick(site.term.factors)
        shift = self.pick([Exact(1), Exact(-1), Exact(0.5), Exact(-0.5), Exact(-2 * exponent), 0.01, 0.01])
        return self.matched(site, multiply(site.term, power(as_term(base), shift)), self.rng.random() < 0.2)

    def raise_to_power(self, site: Site) -> Term | None:
        column = self.sample.language.columns[self.pick(self.focus)]
        varying = scale(typical(self.sample.values(column), -1), column)
        exponent = self.pick([Term(Exact(2)), Term(Exact(0.5)), Term(Exact(-1)), Term(1.01), varying])
        raised = call(OPERATORS["pow"], Term(UNIT, site.term.factors), exponent)
        return self.matched(site, raised, self.rng.random() < 0.3)

    def multiply_by_column(self, site: Site) -> Term | None:
        column = self.sample.language.columns[self.pick(self.focus)]
        return self.matched(site, multiply(site.term, power(column, Exact(self.pick([1, -1])))))

    def change_function(self, site: Site) -> Term | None:
        if not self.functions:
            return None
        base, function = site.term.lone_base, self.pick(self.functions)
        operand = base.terms[0] if isinstance(base, Call) else site.term
        other = self.pick(
            [Term(float(self.rng.choice(site.values))), self.sample.language.columns[self.pick(self.focus)]]
        )
        return self.matched(
            site, call(function, *(operand, other)[: function.arity]), self.rng.random() < 0.3
        )

    def rescale(self, site: Site) -> Term | None:
        """A jump that fitting would not make, such as to another frequency."""
        return (
            scale(float(self.pick([1, 1, -1]) * np.exp(self.rng.normal())), site.term) if site.path else None
        )

    def borrow(self, site: Site, donor: Term) -> Term | None:
        """A part of another good formula replaces the site's term, multiplies it, or is added to it."""
        kind = self.rng.random()
        new = self.matched(site, multiply(site.term, donor) if kind < 0.3 else donor)
        return add(site.term, scale(0.01, new)) if new is not None and kind > 0.7 else new
