import numpy as np
import pytest

from jaxgp.estimators.labels import GroupedRows
from jaxgp.formulas.evaluation import values_of
from jaxgp.problem.table import Table
from jaxgp.selection.group_criterion import GroupCriterion
from searching import evidence_for, nodes_of

pytestmark = pytest.mark.usefixtures("computing")
SHORT = "2.1*exp(-0.3*x0)"
ODD = "2.1*exp(-0.3*x0 + 0.2*sin(1.1*sqrt(x0 + 0.5)*log(x0 + 1.5)))"


@pytest.mark.parametrize(("unexplained", "winner"), [(0, ODD), (0.08, SHORT)])
def test_a_long_odd_form_is_believed_as_a_law_but_not_as_a_patch(unexplained, winner):
    rng, lots = np.random.default_rng(0), np.repeat(np.arange(8), 40)
    X = rng.uniform(0, 8, (len(lots), 1))
    errors = rng.normal(0, 0.003, len(lots)) + unexplained * np.sin(5 * X[:, 0])
    y = (1 + lots) * values_of(nodes_of(ODD), X) * (1 + errors)
    groups, grammar = GroupedRows.of(Table(X, y), lots, "lot").groups, evidence_for(X, y).grammar
    found = GroupCriterion(grammar, groups).fitted([nodes_of(SHORT)], 0)
    criterion = GroupCriterion(grammar, groups, found)
    truth = np.array([[2.1 * (1 + lot), -0.3, 0.2, 1.1, 0.5, 1.5] for lot in range(8)])
    [short], odd = criterion.shared(found), criterion.solution(nodes_of(ODD), truth)
    assert odd.loss < short.loss / 2
    assert (ODD if odd.length < short.length else SHORT) == winner
