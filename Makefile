# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN = .venv/bin

.PHONY: example test lint gpu

example: .venv/installed
	$(BIN)/python examples/make_pendulum_table.py build/pendulum.csv
	$(BIN)/jaxgp fit build/pendulum.csv --target period --output build/pendulum.json --plot build/pendulum.png

test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# It installs nothing, since the right build of JAX depends on the driver: see docs/devices.md.
gpu:
	PYTHONPATH=.:kernels $(firstword $(wildcard $(BIN)/python) $(PYTHON)) bench/gpu.py build/gpu.md

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
