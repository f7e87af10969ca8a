PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench bench-budget ui install test-slow test-cluster test-gpu bench-gpu picture

run: .venv/installed
	$(BIN)/python -m runner $(ARGS)

test: .venv/with-test
	$(BIN)/python -m pytest -n auto --dist worksteal $(ARGS)

lint: .venv/with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/with-bench
	$(BIN)/python -m benchmarks $(ARGS)

bench-budget: .venv/installed .venv/optuna
	$(BIN)/python -m benchmarks.budget --optuna .venv/optuna/bin/python $(ARGS)

ui: .venv/installed
	$(BIN)/python -m runner ui

install: .venv/with-dev

test-slow: .venv/with-dev .venv/mlflow-oldest .venv/mlflow-2
	$(BIN)/python -m pytest -n auto --dist worksteal -m slow

test-cluster: .venv/with-cluster
	$(BIN)/python -m pytest -m cluster -s tests/cluster

picture: .venv/with-dev  # the README's, of a sweep in MLflow. It needs Chromium
	$(BIN)/python -m tests.tracking.browser docs/images/mlflow.png

# These two use the Python at hand, which needs only NumPy, Numba, CuPy, pytest and the peers.
test-gpu:
	$(PYTHON) -m pytest -m gpu tests/backends tests/optimizers tests/models/test_mlp.py tests/models/test_rbm.py tests/training/test_cohort.py

bench-gpu:
	$(PYTHON) -m benchmarks.gpu

# Each target installs only what it needs: the product, or that and one extra from pyproject.toml.
# The Hydra plugin is copied at install time, so a change to it needs a reinstall.
.venv/installed: pyproject.toml runner/_hydra_plugin.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/with-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

# Other releases of MLflow, which tests put first on a process's path: the oldest that we accept, and an old server.
WITH_MLFLOW := 'importlib-metadata<9' zipp  # which the newest does without

.venv/mlflow-oldest: | .venv/installed
	$(BIN)/pip install --quiet --no-deps --target $@ 'mlflow-skinny==3.18.0' $(WITH_MLFLOW)

.venv/mlflow-2: | .venv/installed
	$(BIN)/pip install --quiet --no-deps --target $@ 'mlflow-skinny==2.22.*' 'sqlalchemy<2.1' 'protobuf<7' $(WITH_MLFLOW)

# Hydra's sweeper needs Optuna 2, so the current one has an environment of its own. Its GPSampler needs the rest.
.venv/optuna: | .venv/installed
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet 'optuna==5.1.*' 'torch==2.13.*' scipy greenlet
