"""Fits beside other threads, after a fork, with a damaged cache, and on another XLA."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from jaxgp_kernels import disk_cache
from jaxgp_kernels.cpu import loops
from jaxgp_kernels.session import computing


def settings():
    threads = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
    return threads, jax.config.values["jax_compilation_cache_dir"]


def overlap(first_out):
    """The settings before two fits, once one of them has ended, and after both."""
    with ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b:
        fits, seen = [(a, computing("auto")), (b, computing("auto"))], [settings()]
        for thread, fit in fits:
            thread.submit(fit.__enter__).result()
        for thread, fit in (fits[first_out], fits[1 - first_out]):
            thread.submit(fit.__exit__, None, None, None).result()
            seen.append(settings())
    return seen


@pytest.mark.parametrize("first_out", [0, 1])
def test_fits_that_overlap_keep_their_settings_and_leave_the_callers(first_out):
    def set_threads(limits):  # in a thread that ends, and so does not stay in control of them
        thread = threading.Thread(target=threadpool_limits, args=(limits, "blas"))
        thread.start()
        thread.join()

    own = max(settings()[0])
    set_threads(3)
    try:
        assert overlap(first_out) == [({3}, None), ({1}, os.environ["JAXGP_CACHE_DIR"]), ({3}, None)]
    finally:
        set_threads(own)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_predicts_and_refuses_to_fit():
    script = """
import multiprocessing, sys, jax, numpy as np
X = np.arange(1.0, 21).reshape(10, 2)
def child():
    import jaxgp
    print(jaxgp.Formula.parse("x0 + x1")(X)[0])
    try:
        jaxgp.SymbolicRegressor().fit(X, X[:, 0])
    except RuntimeError as error:
        print("spawn" in str(error))
jax.numpy.ones(2).sum()
for _ in range(2):  # before and after jaxgp is imported
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    import jaxgp
jaxgp.GMDHRegressor().fit(X, X[:, 0])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["3.0", "True"] * 2


@pytest.mark.parametrize("share", [0, 0.5])
def test_an_entry_that_was_cut_off_is_written_again(share, tmp_path, monkeypatch):
    def compile_as_a_new_process():
        disk_cache._drop_damaged_entries.cache_clear()
        with disk_cache.disk_cache():
            assert jax.jit(lambda x: 2 * x)(np.float32(2)) == 4

    monkeypatch.setenv("JAXGP_CACHE_DIR", str(tmp_path))
    compile_as_a_new_process()
    (entry,) = tmp_path.glob("*lambda*-cache")
    (tmp_path / "my-cache").write_text("mine")
    compile_as_a_new_process()
    os.truncate(entry, cut := int(share * entry.stat().st_size))
    compile_as_a_new_process()
    assert entry.stat().st_size > cut
    assert (tmp_path / "my-cache").read_text() == "mine"


def test_an_xla_without_the_option_for_wide_vectors_still_computes(monkeypatch):
    monkeypatch.setattr(loops, "WIDTH_OPTION", "xla_cpu_option_that_was_dropped")
    double = loops.wide_jit()(lambda x: 2 * x)
    assert [double(1.0), double(2.0)] == [2, 4]
