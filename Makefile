# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN = .venv/bin

.PHONY: example test lint

example: .venv/installed
	$(BIN)/python examples/make_pendulum_table.py build/pendulum.csv
	$(BIN)/jaxgp fit build/pendulum.csv --target period --output build/pendulum.json --plot build/pendulum.png

test: .venv/installed
	$(BIN)/pytest -n 2

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
