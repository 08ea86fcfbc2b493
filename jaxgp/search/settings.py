"""The numbers that steer the default search. What it believes about laws is in `selection/prior.py`."""

from dataclasses import dataclass
from typing import NamedTuple


class Heat(NamedTuple):
    """One round of a race: how its formulas are fitted, and how many go on."""

    steps: int
    tolerance: float
    survivors: int


class Pursuit(NamedTuple):
    depth: int
    """The most terms."""
    width: int
    """Of the beam."""
    cost_weight: float = 0.1


@dataclass(frozen=True)
class Settings:
    # The schedule
    known_share: float = 2 / 3
    """An episode builds on this share of the earlier ones. The others may run beside it."""
    side_by_side: int = 16
    steps_alone: int = 10
    """Workers start only if a search takes more."""
    most_episodes: int = 32
    rows_an_episode: int = 3
    """A table with few rows supports only short formulas, so it gets fewer episodes."""
    patience: int = 3
    """With no budget, the search ends after this many fruitless episodes, and more for each fruitful one."""
    patience_gained: int = 3
    patient_rows: int = 300
    """Fewer rows than this can hide little in their noise, so patience shrinks with them."""
    progress: float = 2.0
    """Nats by which a new leader must be better for an episode to be fruitful."""
    measured_share: float = 0.02
    """The unexplained share of the variance above which a table is taken for noisy measurements."""
    law_turn: int = 6
    """On such a table, one episode in this many still looks for a law."""
    plain_costs: tuple[float, float] = (11, 17)
    """Laws that cost no more and leave only noise end the search after one generation, or after the seeds."""
    plain_rows: range = range(20, 1001)

    # Samples
    exact_rows: int = 128
    noisy_rows: tuple[int, ...] = (512, 1024)
    distilled_rows: int = 200
    """On more rows than this, some episodes take the leader's values for their target."""
    denoised_rows: int = 256
    measured_rows: int = 2048
    feature_rows: int = 512
    focus: int = 10
    """Columns that an episode combines freely."""

    # Dictionaries, in entries times rows
    product_cells: int = 2_000_000
    fewest_products: int = 3000
    factor_cells: int = 6_000_000
    fine_factor_cells: int = 3_000_000
    feature_cells: int = 300_000
    shape_cells: int = 130_000
    learned_atoms: int = 4
    learned_cores: int = 16

    # Seeds
    noisy_seeds: int = 2
    """How many of the first seeds are tried again as soon as an episode has more rows."""
    skeletons: int = 128
    feature_depth: int = 3
    feature_beam: int = 4
    set_aside: int = 16
    peeled_formulas: int = 8
    peeled_sites: int = 2
    drawn_forms: tuple[int, ...] = (600, 6000, 20_000)
    """Short forms of one operator, two and so on."""
    natural_forms: tuple[int, ...] = (100, 1000, 6000, 16_000, 16_000)
    """The same with no number to fit."""
    lone_forms: int = 1500
    """How many of them are fitted as they are."""
    linked_forms: int = 12_000
    """How many of them, the shortest first, are tried beside another."""
    links: int = 1000
    link_matches: int = 8
    link_cost_weight: float = 0.1
    form_heats: tuple[Heat, ...] = (Heat(6, 0.05, 400), Heat(40, 1e-3, 40), Heat(100, 1e-5, 16))
    form_generations: int = 2
    form_cost_weight: float = 0.4
    """By how much, as a logarithm, a form that costs one more must leave a smaller error."""
    reduced_generations: int = 5
    angle_columns: int = 3
    """Among no more columns than this, each is tried as an angle."""
    recombined: int = 60
    sums: Pursuit = Pursuit(7, 4)
    inner_sums: Pursuit = Pursuit(4, 3)
    """Under a root, a logarithm or another transform."""
    peeled_sums: Pursuit = Pursuit(3, 3)
    long_sums: Pursuit = Pursuit(12, 2, 0.02)
    measured_inner_sums: Pursuit = Pursuit(3, 2, 0.05)

    # Evolution
    slope_share: float = 0.3
    """How much of the front's own slope a parent's cost counts for."""
    generations: int = 16
    """In an episode on `exact_rows`."""
    trial_generations: int = 5
    trial_gain: float = 0.75
    """The opening ends once so many generations leave more than this share of the error on all rows."""
    near_share: float = 1e-3
    """It goes on regardless if what is left is no noise, and under this share of the variance."""
    split_generations: int = 7
    split_share: float = 1e-5
    """After every so many generations, a leader that leaves less of the variance is split into parts."""
    parents: int = 4
    places: int = 6
    """Formulas that the archive keeps at each cost."""
    short_law: float = 42
    long_law: float = 60
    """Caps on the cost of a parent. Any curve can be approached by piling up terms."""
    past_the_shortest: float = 8
    """By how much a parent may cost more than the formula with the shortest description of the sample."""
    plateau_height: float = 5
    """In floors: how far the law may lie from a look-alike that has fitted some noise."""
    plateau_steepness: float = 2.5
    """The cost that each e-fold of error above that counts for."""
    visit_penalty: float = 4.0
    plateau_visit_penalty: float = 10
    """The cost that each earlier turn as a parent counts for."""
    queries: int = 8
    """For each parent."""
    matches: int = 4
    """For each query and dictionary."""
    plain_matches: int = 3
    """For each site, on a parent's first turn."""
    cost_weights: tuple[float, ...] = (0.03, 0.1, 0.25)
    """By how much, as a logarithm, an entry that costs one more must leave a smaller error."""
    wraps: int = 40
    """Functions of a site, where the residual curves with its value."""
    bends: int = 20
    joins: int = 20
    """Blind edits for each parent."""
    part_shares: tuple[float, float, float] = (5, 4, 6)
    """How often a new part is made of a column, of a monomial, and of a parent's subtree."""
    part_cost_weight: float = 0.35
    shapes_a_pair: int = 12
    paired_shapes: float = 0.3
    """The share of shapes that bend a pair of parts, and so take two steps at once."""
    shifting: float = 0.35
    """The share of new parts that bring an offset of their own."""
    overshoot: float = 8
    """By how much a child may exceed the cap on parents."""
    crowding: float = 0.3
    """The handicap, as a logarithm of the error, for each better child of the same cost."""
    rewriting: float = 0.25
    """The share of generations that also try the algebra's rewritings of a parent."""
    measured_discount: float = 0.1
    """On `cost_weights`, for measured data, where every gain is small."""
    tries: int = 2
    """How often one genome is fitted, from different numbers."""
    heats: tuple[Heat, ...] = (Heat(2, 1e-2, 256), Heat(10, 0.05, 56), Heat(40, 1e-3, 18))
    seed_heat: Heat = Heat(30, 1e-5, 36)
    refit: tuple[int, float] = (10, 1e-4)
    """Steps and tolerance for a formula that was fitted to other rows."""
    pace_exponent: float = 0.27
    reviewed: int = 32
    """Formulas of an episode that are compared on the criterion's rows."""
    rivals: int = 12
    """How many of those, beside the front, may lead."""
