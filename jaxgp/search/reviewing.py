"""An episode's best formulas, compared on all the rows that the criterion has."""

from collections.abc import Sequence

from jaxgp.formulas.nodes import Nodes
from jaxgp.search.archive import ParetoArchive
from jaxgp.search.settings import Settings
from jaxgp.search.standing import Review
from jaxgp.selection.criterion import Criterion

APPROXIMANT = 1e-4
"""A long formula that leaves less of the variance has errors of its own, however random they look."""


def reviewed(criterion: Criterion, formulas: Sequence[Nodes], settings: Settings) -> Review:
    """The formulas, refitted on the criterion's rows and compared there."""
    refitted = criterion.grammar.fitted(formulas, criterion.objective, *settings.refit)
    members = [each._replace(error=each.error * criterion.risk(each.nodes)) for each in refitted]
    archive = ParetoArchive(criterion.rounding_error, settings, members)
    rivals = [each.nodes for each in archive.nearest_the_front(settings.rivals)]
    leader = min([*rivals, (criterion.objective.constant,)], key=criterion.description_length)
    length, is_noisy = criterion.description_length(leader), is_held_up_by_noise(criterion, leader, settings)
    return Review(tuple(archive.members), leader, length, is_noisy)


def is_held_up_by_noise(criterion: Criterion, nodes: Nodes, settings: Settings) -> bool:
    is_long = criterion.grammar.cost(criterion.grammar.read(nodes), nodes) > settings.short_law
    is_approximant = is_long and criterion.error(nodes) < APPROXIMANT * criterion.total_error
    return not is_approximant and criterion.leaves_noise(nodes)
