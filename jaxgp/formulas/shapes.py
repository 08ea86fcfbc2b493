"""What a formula must do over a whole domain, shown by interval arithmetic with branch and bound."""

import collections
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Bool, Float

from jaxgp.formulas.chain import inlined
from jaxgp.formulas.intervals import Boxes, enclose
from jaxgp.formulas.nodes import Node, Nodes

ROUNDS, HALVINGS, MOST_BOXES = 7, 3, 2048
"""Each round halves the undecided boxes that often. A formula that needs more is taken to fail."""


@dataclass(frozen=True, eq=False)
class Shapes:
    domain: Float[np.ndarray, "2 columns"]
    """The least and the greatest value of each column. Within these, a formula must be finite."""
    target_range: tuple[float, float] = (-math.inf, math.inf)
    directions: Mapping[int, int] = field(default_factory=dict)
    """1 for a column along which it must never fall, and -1 for one along which it must never rise."""

    def hold(self, nodes: Sequence[Node]) -> bool:
        """True only if that is shown for every point of the domain."""
        nodes = inlined(tuple(nodes))
        counts = collections.Counter(node for node in nodes if type(node) is int)
        used = list(counts)
        narrow = tuple(used.index(node) if type(node) is int else node for node in nodes)
        directions = {at: self.directions[index] for at, index in enumerate(used) if index in self.directions}
        # The bounds are tight already along a column that stands only once.
        repeated = [at for at, index in enumerate(used) if counts[index] > 1]
        boxes, turns = self.domain[:, used, None], itertools.cycle(repeated)
        for _ in range(ROUNDS if repeated else 1):
            for column in itertools.islice(turns, HALVINGS):
                boxes = _halved(boxes, column)
            points = np.concatenate([*boxes, boxes.mean(axis=0)], axis=1)
            obeys = self._obeys(narrow, np.concatenate([boxes, [points, points]], axis=2), directions)
            is_shown, is_sound = np.split(obeys, [boxes.shape[2]])
            if is_shown.all():
                return True
            if not is_sound.all() or (boxes := boxes[..., ~is_shown]).shape[2] > MOST_BOXES >> HALVINGS:
                break
        return False

    def _obeys(self, nodes: Nodes, boxes: Boxes, directions: dict[int, int]) -> Bool[np.ndarray, " boxes"]:
        # Where a formula is monotonic, its extremes lie on two faces, whose bounds are tighter.
        lowest, highest = boxes.copy(), boxes.copy()
        for at, sign in directions.items():
            lowest[:, at], highest[:, at] = boxes[::sign, at]
        values, slopes = enclose(nodes, np.concatenate([boxes, lowest, highest], axis=2), list(directions))
        (whole, (low, _), (_, high)), (least, greatest) = np.split(values[:, 0], 3, axis=1), self.target_range
        obeys = np.isfinite(whole).all(axis=0) & (low >= least) & (high <= greatest)
        if slopes is not None:
            against = np.where(np.array([*directions.values()])[:, None] > 0, slopes[0], -slopes[1])[
                :, : len(obeys)
            ]
            # A single point may lack a slope, as 0 does for `1/(1 + 1/x)`.
            is_point = (boxes[0] == boxes[1]).all(axis=0)
            obeys &= ((against >= 0) | (np.isnan(against) & is_point)).all(axis=0)
        return obeys


def _halved(boxes: Boxes, column: int) -> Boxes:
    """A side that spans decades is cut in the middle of those."""
    (low, high), lower, upper = boxes[:, column], boxes.copy(), boxes.copy()
    middle = np.where(low > 0, np.sqrt(np.abs(low)) * np.sqrt(np.abs(high)), low / 2 + high / 2)
    lower[1, column] = upper[0, column] = np.where((low < 0) & (high > 0), 0, middle.clip(low, high))
    return np.concatenate([lower, upper], axis=2)
