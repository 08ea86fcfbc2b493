"""The parts of evolution, the strategy that composes them, and the loop that drives any strategy.

Each part is a pytree whose leaves are its rates, so changing a rate compiles nothing.
"""

from jaxgp.evolution.create import Leaves, half_and_half, random_genes
from jaxgp.evolution.cross import point_recombination, subtree_crossover
from jaxgp.evolution.driver import evolve
from jaxgp.evolution.generational import generational, mean_loss, with_refined_constants
from jaxgp.evolution.mutate import point_mutation, subtree_mutation, transposition
from jaxgp.evolution.select import inverse_error, roulette, tournament
from jaxgp.evolution.strategy import Report, Strategy, Task
from jaxgp.evolution.survive import best_of_both, keep_elite
from jaxgp.evolution.vary import chain, one_of

__all__ = [
    "Leaves",
    "Report",
    "Strategy",
    "Task",
    "best_of_both",
    "chain",
    "evolve",
    "generational",
    "half_and_half",
    "inverse_error",
    "keep_elite",
    "mean_loss",
    "one_of",
    "point_mutation",
    "point_recombination",
    "random_genes",
    "roulette",
    "subtree_crossover",
    "subtree_mutation",
    "tournament",
    "transposition",
    "with_refined_constants",
]
