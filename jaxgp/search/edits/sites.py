"""The places in some parents that an edit can change, each with how its formula answers to a change there."""

import itertools
from collections.abc import Sequence

import numpy as np

from jaxgp.evolution.splicing import GenePool
from jaxgp.fitting.linear import Lines, Stacks, Vector, orthonormal_each
from jaxgp.formulas.evaluation import linearize
from jaxgp.formulas.nodes import Node, Nodes, subtree_ends
from jaxgp.search.edits.parts import Indices, Parts
from jaxgp.search.sample import Sample
from jaxgp.selection.grammar import Candidate, Grammar
from jaxgp_kernels.operators import OPERATORS, Operator

_CHAINS = [(OPERATORS["+"], OPERATORS["-"]), (OPERATORS["*"], OPERATORS["/"])]


class Sites:
    """Every node of every parent, with a line in each array. Adjoints and residuals are weighted."""

    def __init__(
        self, sample: Sample, parents: Sequence[Candidate], pool: GenePool, rng: np.random.Generator
    ) -> None:
        self.formulas, residuals, is_open = [], [], []
        for parent in parents:
            nodes = regrouped(parent.nodes, sample.grammar, rng, rng.random() < 0.5)
            view = sample.near(parent.nodes)
            self.formulas.append(formula := linearize(nodes, sample.X, view.root_weights))
            residuals.append(view.root_weights * (view.y - formula.prediction))
            is_open.append(np.ones(len(nodes), bool))
            for at in sample.grammar.shifts_in(nodes):
                is_open[-1][at + 1 : at + 3] = False
        genomes = pool.add([formula.nodes for formula in self.formulas])
        self.parent = np.repeat(np.arange(len(parents)), genomes[:, 1])
        self.genomes, self.residuals = genomes[self.parent], np.array(residuals)[self.parent]
        starts = genomes[0, 0] + np.arange(len(self.parent))
        self.position = starts - self.genomes[:, 0]
        self.roots = np.flatnonzero(self.position == 0)
        sizes = np.concatenate([formula.ends for formula in self.formulas]) - self.position
        self.parts = Parts(
            np.column_stack([starts, sizes]), np.vstack([formula.values for formula in self.formulas])
        )
        self.adjoints = np.vstack([formula.adjoints for formula in self.formulas])
        self.is_number = np.array(
            [isinstance(node, float) for formula in self.formulas for node in formula.nodes]
        )
        self.is_open = np.concatenate(is_open) & self.adjoints.any(axis=1)
        """Whether an edit may cut here."""
        fitted = [
            root + np.array(each.fitted, int) for root, each in zip(self.roots, self.formulas, strict=True)
        ]
        self._numbers = np.array(list(itertools.zip_longest(*fitted, [-1], fillvalue=-1))).T[:-1]
        """For each parent, the sites of its fitted numbers, filled up with -1."""
        self.bases = orthonormal_each(self.adjoints[self._numbers] * (self._numbers >= 0)[..., None])
        """For each parent, the directions in which fitting can move it."""
        self.has_offset, self.has_scale = (
            self._is_spanned(lines) for lines in (self.adjoints, self.adjoints * self.parts.values)
        )
        """Whether the parent's numbers can already shift a site's value, and multiply it."""

    def bases_outside(self, sites: Indices) -> Stacks:
        """The directions in which the numbers outside each site can move its parent."""
        numbers, sites = self._numbers[self.parent[sites]], sites[:, None]
        is_outside = (numbers >= 0) & (numbers < sites) | (numbers >= sites + self.parts.slices[sites, 1])
        return orthonormal_each(self.adjoints[numbers] * is_outside[..., None])

    def odds_of_a_bend(self) -> Vector:
        """For each site, the residual that a cubic in its value would mend, over what that would leave."""
        u = self.parts.values - self.parts.values.mean(axis=1, keepdims=True)
        u /= np.abs(u).max(axis=1, keepdims=True) + 1e-300
        adjoints = self.adjoints / (np.abs(self.adjoints).max(axis=1, keepdims=True) + 1e-300)
        lines = np.stack([adjoints, line := adjoints * u, line := line * u, line * u, self.residuals], axis=1)
        for at, basis in enumerate(self.bases):
            own = lines[slice(*np.searchsorted(self.parent, [at, at + 1]))]
            own -= own @ basis.T @ basis
        grams = lines @ lines.mT
        left = [grams[:, -1, -1]]
        for _ in range(4):  # Gaussian elimination of one power after another
            grams = grams[:, 1:, 1:] - grams[:, 1:, :1] * grams[:, :1, 1:] / (grams[:, :1, :1] + 1e-12)
            left.append(grams[:, -1, -1])
        return np.nan_to_num(left[2] / left[4] - 1).clip(1e-3, 1e3)

    def _is_spanned(self, lines: Lines) -> np.ndarray:
        inside = [
            np.sum((lines[self.parent == at] @ basis.T) ** 2, axis=1) for at, basis in enumerate(self.bases)
        ]
        return np.concatenate(inside) > (1 - 1e-9) * np.einsum("sr,sr->s", lines, lines)


def regrouped(nodes: Nodes, grammar: Grammar, rng: np.random.Generator, by_columns: bool) -> Nodes:
    """The same formula with its sums and products bracketed at random, so that any terms can be one site.

    `by_columns` puts terms of the same columns together, as one better term may stand for them all.
    """
    ends, whole = subtree_ends(nodes), set(grammar.shifts_in(nodes))
    draws = iter(rng.random(3 * len(nodes)).tolist())

    def operands(at: int, chain: tuple[Operator, Operator], is_inverse: bool) -> list[tuple[bool, Nodes]]:
        if nodes[at] not in chain or at in whole:
            return [(is_inverse, subtree(at))]
        return operands(at + 1, chain, is_inverse) + operands(
            ends[at + 1], chain, is_inverse != (nodes[at] is chain[1])
        )

    def subtree(at: int) -> Nodes:
        node: Node = nodes[at]
        if not isinstance(node, Operator) or at in whole:
            return nodes[at : ends[at]]
        chain = next((pair for pair in _CHAINS if node in pair and pair[0] in grammar.operators), None)
        if chain is None:
            return (node, *subtree(at + 1), *(subtree(ends[at + 1]) if node.arity == 2 else ()))
        parts = sorted(operands(at, chain, False), key=lambda _: next(draws, 0))
        while len(parts) > 1:
            columns = [{n for n in part if type(n) is int} for _, part in parts]
            pairs = (
                [(i, j) for i in range(len(parts)) for j in range(i)] if by_columns else [(len(parts) - 1, 0)]
            )
            i, j = min(
                pairs,
                key=lambda pair: (
                    len(columns[pair[0]] ^ columns[pair[1]]) + len(columns[pair[0]] | columns[pair[1]]) / 4
                ),
            )
            (a_is_inverse, a), (b_is_inverse, b) = sorted(
                [parts.pop(i), parts.pop(j)], key=lambda part: part[0]
            )
            parts.insert(
                int(next(draws, 0) * (len(parts) + 1)),
                (a_is_inverse, (chain[a_is_inverse != b_is_inverse], *a, *b)),
            )
        return parts[0][1]

    return subtree(0)
