"""Shorthands for the tests of the search's parts."""

from jaxgp import Formula
from jaxgp.formulas.custom import operators_from
from jaxgp.formulas.nodes import Exact
from jaxgp.problem.task import Task
from jaxgp.search.schedule import MAX_SIZE, OPERATORS
from jaxgp.selection.evidence import Evidence


def evidence_for(X, y, operators=None):
    return Evidence(Task(X, y, operators_from(operators or OPERATORS), MAX_SIZE))


def criterion_for(X, y, operators=None):
    return evidence_for(X, y, operators).criterion


def nodes_of(text):
    """With 1 and 2 as exact numbers, and any other to be fitted."""
    nodes = Formula.parse(text).nodes
    is_exact = [isinstance(node, float) and node in (1, 2) and f"{node}" not in text for node in nodes]
    return tuple(Exact(node) if exact else node for node, exact in zip(nodes, is_exact, strict=True))
