"""The form of a law in which its numbers are round, where the rows are precise enough to show that.

Fitting puts the scale of a sum anywhere, so `x/(149*y + 1)` comes out as `0.00671141*x/(y + 0.00671141)`.
"""

import functools
import math
from typing import NamedTuple

from jaxgp.formulas.algebra.rescaling import rescalings, with_numbers_changed
from jaxgp.formulas.algebra.terms import Term
from jaxgp.formulas.nodes import Exact, Nodes, fitted_numbers, typed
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
SPREAD = 10
"""How many times less precise than a mean of the rows a number may be."""
SLACK = 8
"""The error that each number may give up, in mean squared residuals of one row."""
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
    if criterion.is_exact(nodes):
        first, beam = _roundest(criterion.grammar, starts, CERTAIN)
        better = (form.nodes for form in beam if form.long_numbers < first[0].long_numbers)
        return next((form for form in better if is_as_good(criterion, form, nodes)), ())
    error, numbers = criterion.error(nodes), fitted_numbers(nodes)
    share = error / criterion.total_error
    if not (share < PRECISE and 0 < numbers <= MOST_NUMBERS and criterion.denoised is None):
        return ()
    precision = max(SPREAD * math.sqrt(share / criterion.evidence), CERTAIN)
    whole = (
        form.nodes for form in _roundest(criterion.grammar, starts, precision)[1] if not form.long_numbers
    )
    most = error * (1 + SLACK * numbers / criterion.evidence)
    return next((form for form in whole if criterion.error(form) <= most), ())


def _roundest(grammar: Grammar, starts: list[Term], precision: float) -> tuple[list[_Form], list[_Form]]:
    """The best few of the starts, and of the forms that some moves of a scale lead to."""
    judged = functools.partial(_judged, grammar, precision)

    def best(terms: list[Term]) -> list[_Form]:
        forms = {typed(form.nodes): form for form in map(judged, terms) if grammar.allows_nodes(form.nodes)}
        return sorted(forms.values(), key=lambda form: form[:2])[:BEAM]

    beam = first = best(starts)
    for _ in range(MOST_MOVES if first and first[0].long_numbers else 0):
        before, beam = beam, best([new for form in beam for new in (form.term, *rescalings(form.term))])
        if [form[:2] for form in beam] == [form[:2] for form in before]:
            break
    return first, beam


def _judged(grammar: Grammar, precision: float, term: Term) -> _Form:
    # Within one e-fold lie about `4 * 10**(digits - 1)` decimals, and `2.5 * size` ratios up to that size.
    room = LUCK / (2 * precision)
    digits = min(max(1 + int(math.log10(room / 4)), 1), MOST_DIGITS)

    def nearest(number: float) -> float:
        return float(f"{number:.{digits}g}")

    def shortened(number: float) -> float:
        is_round = type(number) is float and math.isclose(number, nearest(number), rel_tol=precision)
        return as_ratio(nearest(number)) if is_round else as_ratio(number, precision, room / 2.5)

    nodes = grammar.spell(with_numbers_changed(term, shortened))
    is_long = [type(node) is float and node != nearest(node) for node in nodes]
    outline = [Exact(0) if hidden else node for node, hidden in zip(nodes, is_long, strict=True)]
    text = to_text(outline, "x" * len(grammar.columns)) if nodes else ""
    return _Form(sum(is_long), len(text) + DIVISION * text.count("/"), nodes, term)
