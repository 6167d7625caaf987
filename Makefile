# Needs only Python 3.11 or newer. Each target installs what it needs into $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

.PHONY: demo test test-drivers lint wheels bench
.PRECIOUS: $(VENV)/has-%

demo: $(VENV)/has-lfd  ## learn from demos_data/pick_place; results go to runs/
	$(BIN)/lfd train configs/promp.yaml

test: $(VENV)/has-test  ## ARGS are pytest's, e.g. ARGS=tests/runs
	$(ONE_THREAD) $(BIN)/python -m pytest -n 2 $(ARGS)

# franky-sim and ROS 2 run in real time, so one test at a time; and in an environment of their own.
test-drivers:
	$(MAKE) VENV=$(VENV)-drivers $(VENV)-drivers/has-test-drivers
	$(ONE_THREAD) scripts/isolated $(VENV)-drivers/bin/python -m pytest tests/robots/drivers $(ARGS)

lint: $(VENV)/has-test $(VENV)/has-lint
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheels: $(VENV)/has-lint  ## the required dependencies have wheels on every platform
	$(BIN)/python scripts/check_wheels.py

bench: $(VENV)/has-bench
	$(BIN)/python -m scripts.benchmarks $(ARGS)

# pip comes last, so an environment that failed halfway is made again.
$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-lfd: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
