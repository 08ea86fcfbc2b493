"""Among the equal forms of a formula, the one to print: short, readable and defined on the most inputs."""

from jaxgp.formulas.algebra.centring import as_logistic, centred
from jaxgp.formulas.algebra.rewriting import (
    expanded,
    rebuilt,
    subterms,
    thawed,
    with_free_coefficient,
    without_nested_fractions,
)
from jaxgp.formulas.algebra.terms import Column, Term
from jaxgp.formulas.nodes import Nodes, fitted_numbers, rounded
from jaxgp.formulas.printing import to_text
from jaxgp.selection.criterion import Criterion
from jaxgp.selection.round_forms import round_form
from jaxgp.selection.rounding import is_as_good, with_few_digits, with_ratios

NODE, DIVISOR, NUMBER = 2, 14, 40
"""What a node, a distinct divisor and a further fitted number count for, beside a letter of the text."""


def written(criterion: Criterion, nodes: Nodes) -> Nodes:
    grammar, is_exact = criterion.grammar, criterion.is_exact(nodes)
    term = grammar.read(nodes)
    logistic = rebuilt(term, as_logistic)
    term = logistic if len(logistic.numbers) <= len(term.numbers) and grammar.allows(logistic) else term
    forms = [term, without_nested_fractions(term), expanded(term), expanded(expanded(term))]
    # `x/(a*y + b)` reads better as `c*x/(y + d)`, which has as many numbers.
    forms += [
        free for form in forms[:2] if len((free := with_free_coefficient(form)).numbers) == len(form.numbers)
    ]
    if is_exact:  # which number carries a sum's scale is a free choice, and the right one makes all short
        forms = [rebuilt(form, with_ratios) for form in (*forms, thawed(term), thawed(forms[1]))]
    elif _is_polynomial_in_one_column(term):
        forms = [*_fully_expanded(term)]
    if short := round_form(criterion, nodes, forms):
        return with_few_digits(criterion, short, short)
    options: list[tuple[int, Nodes]] = []
    for form in forms:
        for spelled in grammar.spell(centred(form)), grammar.spell(form):
            if grammar.allows_nodes(spelled) and is_as_good(criterion, spelled, nodes):
                short = with_few_digits(criterion, spelled, nodes) if is_exact else spelled
                letters = len(to_text(short if is_exact else rounded(short, 1), "x" * len(grammar.columns)))
                numbers = 0 if is_exact else fitted_numbers(short)
                options.append(
                    (letters + NODE * len(short) + DIVISOR * _divisors(form) + NUMBER * numbers, short)
                )
                break
    return with_few_digits(
        criterion, min(options, key=lambda option: option[0], default=(0, nodes))[1], nodes
    )


def _divisors(term: Term) -> int:
    return len({base.shape for inner in subterms(term) for base, exponent in inner.factors if exponent < 0})


def _fully_expanded(term: Term) -> list[Term]:
    """The sum of powers, unless it takes more numbers."""
    flat = term
    for _ in term.numbers:
        flat = expanded(flat)
    return [flat if len(flat.numbers) <= len(term.numbers) else term]


def _is_polynomial_in_one_column(term: Term) -> bool:
    factors = [factor for inner in subterms(term) for factor in inner.factors]
    is_plain = all(
        exponent in (1, 2, 3, 4, 5) and not hasattr(base, "operator") for base, exponent in factors
    )
    return is_plain and len({base.shape for base, _ in factors if isinstance(base, Column)}) == 1
