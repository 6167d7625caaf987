# Needs only Python 3.11 or newer. Each target installs what it needs into $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

.PHONY: demo test test-drivers lint wheels bench tasks
.PRECIOUS: $(VENV)/has-%

demo: $(VENV)/has-sim  ## learn and film the README's task; results go to runs/move_cube
	$(BIN)/lfd train configs/move_cube.yaml
	$(BIN)/python scripts/make_task_film.py runs/move_cube/model.h5 runs/move_cube/task.gif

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

# Each simulator pins its own MuJoCo, and so has an environment of its own.
metaworld := metaworld==3.1.2 mujoco==3.3.0 gymnasium==1.4.0
robosuite := robosuite==1.5.1 mujoco==3.5.0

tasks: $(VENV)-metaworld/has-simulator $(VENV)-robosuite/has-simulator  ## the table of docs/tasks.md
	$(ONE_THREAD) $(PYTHON) scripts/benchmarks/tasks/table.py $(ARGS) \
		--metaworld $(VENV)-metaworld/bin/python --robosuite $(VENV)-robosuite/bin/python

$(VENV)-%/has-simulator: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable . $($*)
	touch $@

# pip comes last, so an environment that failed halfway is made again.
$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
