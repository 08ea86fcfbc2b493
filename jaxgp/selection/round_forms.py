"""The form of a law in which its numbers are round, where the rows are precise enough to show that.

Fitting puts the scale of a sum anywhere, so `x/(149*y + 1)` comes out as `0.00671141*x/(y + 0.00671141)`.
"""

import math
from typing import NamedTuple

import numpy as np

from jaxgp.formulas.algebra.rescaling import rescalings, with_numbers_changed
from jaxgp.formulas.algebra.terms import Term
from jaxgp.formulas.nodes import Exact, Nodes, fitted_numbers, rounded, typed
from jaxgp.formulas.printing import to_text
from jaxgp.selection.criterion import Criterion
from jaxgp.selection.grammar import Grammar
from jaxgp.selection.rounding import CERTAIN, as_ratio, is_as_good

BEAM, MOST_MOVES = 3, 5
DIVISION = 6
"""What one counts for, beside a letter of the text."""
MOST_DIGITS = 5
PRECISE, MOST_NUMBERS = 1e-7, 6
"""The share of the variance that an inexact fit may leave, as in a table of four digits; and its numbers."""
SPREADS = (10, 300)
"""How many times less precise than a mean of the rows a number may be: as most are, and a weak one."""
SLACK = 8
"""The error that each number may give up, in squared residuals of one row."""
LUCK = 0.02
"""How often a number may seem round by chance."""


class _Form(NamedTuple):
    long_numbers: int
    length: int
    nodes: Nodes
    term: Term


def round_form(criterion: Criterion, nodes: Nodes, starts: list[Term]) -> Nodes:
    """The formula with rounder numbers than in the `starts`, which are equal to it; or no nodes.

    Unless the fit is exact, all its numbers must be round.
    """
    if not criterion.is_exact(nodes):
        return _wholly_round(criterion, nodes, starts)
    first = _best(criterion.grammar, starts, CERTAIN)
    if not (first and (most := first[0].long_numbers)):
        return ()
    better = (form.nodes for form in _moved(criterion.grammar, first, CERTAIN) if form.long_numbers < most)
    return next((form for form in better if is_as_good(criterion, form, nodes)), ())


def _wholly_round(criterion: Criterion, nodes: Nodes, starts: list[Term]) -> Nodes:
    error, numbers, grammar = criterion.error(nodes), fitted_numbers(nodes), criterion.grammar
    share = error / criterion.total_error
    if not (0 < share < PRECISE and 0 < numbers <= MOST_NUMBERS and criterion.denoised is None):
        return ()
    # Where a few rows have most of the error, as the largest do after rounding, only those few count.
    squares = criterion.weights * criterion.shortfall(nodes) ** 2
    rows = min(criterion.evidence, 1 / float(np.sum((squares / squares.sum()) ** 2)))
    for spread in SPREADS:
        precision = max(spread * math.sqrt(share / criterion.evidence), CERTAIN)
        for form in _moved(grammar, _best(grammar, starts, precision), precision):
            if not form.long_numbers and criterion.error(form.nodes) <= error * (1 + SLACK * numbers / rows):
                return form.nodes
    return ()


def _moved(grammar: Grammar, beam: list[_Form], precision: float) -> list[_Form]:
    """The best few forms that some moves of a scale lead to."""
    for _ in range(MOST_MOVES):
        terms = [new for form in beam for new in (form.term, *rescalings(form.term))]
        before, beam = beam, _best(grammar, terms, precision)
        if [form[:2] for form in beam] == [form[:2] for form in before]:
            break
    return beam


def _best(grammar: Grammar, terms: list[Term], precision: float) -> list[_Form]:
    forms = (_judged(grammar, precision, term) for term in terms)
    unlike = {typed(rounded(form.nodes, 10)): form for form in forms if grammar.allows_nodes(form.nodes)}
    return sorted(unlike.values(), key=lambda form: form[:2])[:BEAM]


def _judged(grammar: Grammar, precision: float, term: Term) -> _Form:
    # Within one e-fold lie about `4 * 10**(digits - 1)` decimals, and `2.5 * size` ratios up to that size.
    room = LUCK / (2 * precision)
    digits = min(max(1 + int(math.log10(room / 4)), 1), MOST_DIGITS)

    def shortened(number: float) -> float:
        [near] = rounded([number], digits)
        if type(near) is float and math.isclose(number, near, rel_tol=precision):
            return as_ratio(near)
        return as_ratio(number, precision, room / 2.5)

    nodes = grammar.spell(with_numbers_changed(term, shortened))
    is_long = [node != near for node, near in zip(nodes, rounded(nodes, digits), strict=True)]
    outline = [Exact(0) if hidden else node for node, hidden in zip(nodes, is_long, strict=True)]
    text = to_text(outline, "x" * len(grammar.columns)) if nodes else ""
    return _Form(sum(is_long), len(text) + DIVISION * text.count("/"), nodes, term)
