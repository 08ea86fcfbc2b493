"""The parts of evolution, the strategy that composes them, and the loop that drives any strategy.

Each part is a pytree whose leaves are its rates, so changing a rate compiles nothing.
"""

from jaxgp.evolution.create import Leaves, full_or_free, half_and_half, random_genes
from jaxgp.evolution.cross import point_recombination, subtree_crossover
from jaxgp.evolution.driver import evolve, evolve_many
from jaxgp.evolution.generational import (
    expressed_by,
    generational,
    mean_loss,
    with_refined_constants,
)
from jaxgp.evolution.genes import gene_by_gene, linked
from jaxgp.evolution.mutate import point_mutation, subtree_mutation, transposition
from jaxgp.evolution.select import distinct_pairs, inverse_error, mixed_selection, roulette, tournament
from jaxgp.evolution.state import Scored, State
from jaxgp.evolution.strategy import Report, Strategy
from jaxgp.evolution.survive import best_of_both, children_only, keep_elite, restart_when_converged
from jaxgp.evolution.vary import Adaptive, chain, one_of, redrawn
from jaxgp.problem.losses import absolute_error
from jaxgp.problem.task import Task
from jaxgp_kernels.operators import operators_named

__all__ = [
    "Adaptive",
    "Leaves",
    "Report",
    "Scored",
    "State",
    "Strategy",
    "Task",
    "absolute_error",
    "best_of_both",
    "chain",
    "children_only",
    "distinct_pairs",
    "evolve",
    "evolve_many",
    "expressed_by",
    "full_or_free",
    "gene_by_gene",
    "generational",
    "half_and_half",
    "inverse_error",
    "keep_elite",
    "linked",
    "mean_loss",
    "mixed_selection",
    "one_of",
    "operators_named",
    "point_mutation",
    "point_recombination",
    "random_genes",
    "redrawn",
    "restart_when_converged",
    "roulette",
    "subtree_crossover",
    "subtree_mutation",
    "tournament",
    "transposition",
    "with_refined_constants",
]
