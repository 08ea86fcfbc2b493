"""A formula's smaller and otherwise written forms, for a finish that fits them in its own way."""

import numpy as np

from jaxgp.formulas.evaluation import linearize
from jaxgp.formulas.nodes import Nodes
from jaxgp.selection.grammar import Grammar
from jaxgp.selection.identities import rewritings
from jaxgp.selection.pruning import prunings


def neighbours(grammar: Grammar, nodes: Nodes, X: np.ndarray, root_weights: np.ndarray) -> list[Nodes]:
    formula = linearize(nodes, X, root_weights)
    smaller = [(*nodes[:at], *new, *nodes[formula.ends[at] :]) for at, new in prunings(formula)]
    smaller += map(grammar.spell, rewritings(grammar.read(nodes)))
    return list(
        {found.form: found.nodes for each in smaller if each and (found := grammar.candidate(each))}.values()
    )
