import numpy as np

from jaxgp import fitness
from jaxgp.genomes import throughput


def test_the_workload_is_tame_and_of_the_stated_size():
    population = throughput.tame_formulas(50, throughput.MIXES["transcendental"])
    assert len(population) == 50
    assert 15 <= population.sizes.min() < population.sizes.max() <= 31
    assert np.isfinite(fitness(population, *throughput.table(256))).all()


def test_a_row_gives_the_nodes_run_over_the_time_taken(monkeypatch):
    monkeypatch.setattr(throughput, "MIXES", {"sums": "+ -"})
    monkeypatch.setattr(throughput.timeit, "timeit", lambda call, number: (call(), 0.5)[1])
    nodes = sum(formula.size for formula in throughput.tame_formulas(4, "+ -").formulas())
    rows = list(throughput.measure([(4, 100)], repeats=1))
    assert [row[1:] for row in rows[:2]] == [
        ("cpu", call, "sums", 4, 100, nodes * 100 / 0.5) for call in ("fitness", "refine")
    ]
