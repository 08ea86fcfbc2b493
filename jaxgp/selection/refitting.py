"""The finalists' numbers: fitted on the criterion's rows, and on all rows as far as time allows."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jaxgp.fitting.levenberg_marquardt import Fits
from jaxgp.fitting.normal_equations import fit_population
from jaxgp.formulas.nodes import Node, Nodes, distinct
from jaxgp.genomes.packing import unpacked, with_numbers
from jaxgp.genomes.population import Population
from jaxgp.problem.table import Table
from jaxgp.selection.criterion import Criterion
from jaxgp.selection.grammar import Grammar
from jaxgp.selection.ranking import ranked
from jaxgp_kernels.cpu.threads import cores
from jaxgp_kernels.damping import Stop

FITTING_SECONDS, MEASURING_SECONDS = 0.5, 1.0
"""What the choice has to be fitted to every row, and the others to be measured there, however late it is."""
NODES_A_SECOND, USUAL_PASSES = 1e9, 4
"""Nodes times rows that one core gets through in a pass; and the passes that fit and measure a formula."""
SAMPLE_SLACK = 1.05
"""How many times its error on the sample may grow, by a step that no pass has checked."""


def simplified(grammar: Grammar, formulas: Iterable[Sequence[Node]]) -> list[Nodes]:
    return distinct(found.nodes for nodes in formulas if (found := grammar.candidate(nodes)))


def polished(criterion: Criterion, formulas: list[Nodes], steps: int, tolerance: float) -> list[Nodes]:
    fitted = criterion.objective.fit(criterion.grammar.pack(formulas), steps, tolerance)[0]
    return adopted(criterion, formulas, fitted)


def adopted(criterion: Criterion, formulas: list[Nodes], fitted: Population) -> list[Nodes]:
    """The fitted formulas. An exact one keeps its own numbers, which also suit its smallest values."""
    new = [nodes if criterion.is_exact(nodes) else unpacked(fitted, at) for at, nodes in enumerate(formulas)]
    if shapes := criterion.grammar.rules.shapes:  # so does one that the fit would carry over a bound
        new = [nodes if shapes.hold(nodes) else old for nodes, old in zip(new, formulas, strict=True)]
    return simplified(criterion.grammar, new)


def on_every_row(
    criterion: Criterion, formulas: list[Nodes], table: Table, steps: int, deadline: float
) -> list[Nodes]:
    """The choice fitted to the whole table, and the others too if there is time."""

    def fitted(formulas: list[Nodes], tolerance: float, deadline: float) -> list[Nodes]:
        problem = criterion.grammar.pack(formulas), table, criterion.objective.loss
        population, fits = fit_population(*problem, Stop(steps, tolerance), deadline)
        if time.monotonic() >= deadline:
            population = _stepped_on(criterion, population, fits)
        return adopted(criterion, formulas, population)

    choice, *others = ranked(criterion, formulas)
    measuring = _seconds_of_a_pass(sum(map(len, formulas)), table)
    latest = max(deadline - measuring, time.monotonic() + FITTING_SECONDS)
    first = [choice] if criterion.is_exact(choice) else fitted([choice], 1e-10, latest)
    seconds = deadline - time.monotonic()
    if others and USUAL_PASSES * measuring < seconds:
        return [*first, *fitted(others, 1e-7, deadline)]
    return [*first, *_shortest_within(max(seconds, MEASURING_SECONDS), others, table)]


def _shortest_within(seconds: float, formulas: list[Nodes], table: Table) -> list[Nodes]:
    """As many of the shortest formulas as one pass over the table can take in that time."""
    sizes = np.sort(list(map(len, formulas)))
    too_long = sizes[_seconds_of_a_pass(np.cumsum(sizes), table) > seconds]
    return [nodes for nodes in formulas if len(nodes) < min(too_long, default=math.inf)]


def _seconds_of_a_pass(nodes: Any, table: Table) -> Any:
    return nodes * len(table.y) / (NODES_A_SECOND * cores())


def _stepped_on(criterion: Criterion, population: Population, fits: Fits) -> Population:
    """After the step that the last pass gave. With no time for another pass, the sample checks it."""
    stepped = fits.parameters + fits.next_steps()
    old, new = (
        criterion.objective.fit(with_numbers(population, numbers), 0, 0)[1]
        for numbers in (fits.parameters, stepped)
    )
    return with_numbers(population, np.where((new < SAMPLE_SLACK * old)[:, None], stepped, fits.parameters))
