"""Operon's side of `throughput.py`. It has a process of its own, as it has no build for our Python.

Standard input brings a pickled job, and then a byte for each evaluation. A byte goes back when that is done.
"""

import pickle
import sys

import numpy as np
import pyoperon

texts, X, cores = pickle.load(sys.stdin.buffer)
dataset = pyoperon.Dataset(columns := np.asfortranarray(X))
variables = {f"x{variable.Index}": variable.Hash for variable in dataset.Variables}
trees = [pyoperon.InfixParser.Parse(text, variables) for text in texts]
values = np.empty(len(trees) * len(X), np.float32)
while sys.stdin.buffer.read(1):
    pyoperon.EvaluateTrees(trees, dataset, pyoperon.Range(0, len(columns)), values, cores)
    print(end=".", flush=True)
