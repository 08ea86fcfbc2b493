"""What edits on one sample are made with: the prior's patterns in the task's operators, and small parts."""

import numpy as np

from jaxgp.evolution.splicing import GenePool
from jaxgp.formulas.evaluation import values_of
from jaxgp.formulas.nodes import distinct
from jaxgp.search.dictionaries.library import Library
from jaxgp.search.edits.parts import Menu, Parts, Shaper, as_parts
from jaxgp.search.sample import Sample
from jaxgp.selection import prior
from jaxgp.selection.grammar import node_cost

MONOMIALS = 60


class Kit:
    def __init__(self, sample: Sample, library: Library) -> None:
        self.sample, self.library, grammar = sample, library, sample.grammar
        self.like = grammar.pack([(0,)])
        operators = map(node_cost, self.like.encoding.operators)
        self.token_costs = np.array([grammar.number_cost, prior.NUMBERS[2], *operators, prior.COLUMN])
        self.factor_cost = grammar.number_cost + prior.OPERATORS["*"]
        binary = [op for op in grammar.operators if op.arity == 2 and op.name.isalpha() and op.name != "pow"]
        self.joins = Menu.of(grammar, prior.JOINS | {f"{op}(u, v)": 1.0 for op in binary}, "uv")
        self.shaper, self.modulations = Shaper(grammar), Menu.of(grammar, prior.MODULATIONS, "uva")
        self._pairings = Menu.of(grammar, prior.PAIRINGS, "uva")
        self.sums = Menu.of(grammar, {"u + a*v": 1}, "uva")
        self.placings = Menu.of(grammar, {"a*v": 1, "a*v + d": 1, "v": 1, "v + d": 1}, "vad")
        self.can_scale, self.can_shift = 0 in self.placings.places, 3 in self.placings.places
        self.can_guide = self.can_scale and bool(self.sums.patterns)
        terms = [each[index] for index in sample.focus for each in (grammar.columns, grammar.shifted)]
        columns = distinct(map(grammar.spell, terms))
        monomials = map(grammar.spell, library.monomials[:MONOMIALS])
        self.simple = [*columns, *[nodes for nodes in monomials if len(nodes) > 1]]
        """The columns, and then the plainest products of them."""
        self.simple_values = np.array([values_of(nodes, sample.X) for nodes in self.simple])
        self.column_count = len(columns)

    def paired(self, pool: GenePool, u: Parts, v: Parts, rng: np.random.Generator) -> Parts:
        """Products, ratios and sums of two parts each. The terms of a sum vary about equally."""
        if not self._pairings.patterns:
            return u
        count, ratio = len(u.values), np.ptp(u.values, axis=1) / np.ptp(v.values, axis=1)
        a = rng.choice([-1, 1], count) * rng.lognormal(0, 0.5, count) * ratio
        return self._pairings.make(pool, self._pairings.draw(count, rng), u, v, as_parts(pool, a))
