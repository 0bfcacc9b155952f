PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint requirements.lock --editable

.PHONY: demo test test-slow lint benchmark faults cluster-test docs pins lock

demo: .venv/installed
	$(BIN)/rsmdist demo

test: .venv/installed-dev
	$(BIN)/pytest -m "not slow" -n 2 --dist worksteal

test-slow: .venv/installed-dev
	$(BIN)/pytest -m slow -n 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: .venv/installed-$(if $(filter panel choosing,$(ARGS)),panel,dev)
	$(BIN)/python -m benchmarks $(ARGS)

faults: .venv/installed-dev
	$(BIN)/pytest tests/cluster/test_faults.py --faults 54 -v

cluster-test: .venv/installed-dev
	$(BIN)/pytest tests/cluster/test_hosts.py -v

docs: .venv/installed-dev
	$(BIN)/python -m rsmdist.spec.reference

pins: .venv/installed-dev
	$(BIN)/python -m tests.sweep.pins

lock: .venv/installed-dev
	{ head -1 requirements.lock; $(BIN)/pip freeze --exclude-editable | sed 's/+cpu//'; } > .venv/lock
	mv .venv/lock requirements.lock

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed

.venv/installed-panel: .venv/installed-dev
	$(INSTALL) '.[panel]'
	touch $@
