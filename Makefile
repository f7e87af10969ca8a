PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench ui install test-slow test-cluster test-gpu bench-gpu

run: .venv/installed
	$(BIN)/python -m runner $(ARGS)

test: .venv/installed
	$(BIN)/python -m pytest -n auto --dist worksteal $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

ui: .venv/installed
	$(BIN)/python -m runner ui

install: .venv/installed

test-slow: .venv/installed
	$(BIN)/python -m pytest -n auto --dist worksteal -m slow

test-cluster: .venv/installed
	$(BIN)/python -m pytest -m cluster -s tests/cluster

# These two use the Python at hand, which needs only NumPy, Numba, CuPy, pytest and the peers.
test-gpu:
	$(PYTHON) -m pytest -m gpu tests/backends tests/optimizers tests/models tests/training/test_cohort.py

bench-gpu:
	$(PYTHON) -m benchmarks.gpu

# The Hydra plugin is copied at install time, so a change to it needs a reinstall.
.venv/installed: pyproject.toml runner/_hydra_plugin.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv/installed-bench: .venv/installed
	$(BIN)/pip install --quiet --editable '.[bench]'
	touch $@
