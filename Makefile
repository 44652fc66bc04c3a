PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
EDITORS := $(patsubst tests/editors/tools/%.txt,.venv/editors/%/installed,$(wildcard tests/editors/tools/*.txt))

.PHONY: install install-editors demo test test-slow test-editors test-gpu test-lowest format screenshot

install: .venv/installed

demo: install
	$(BIN)/isa demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(PYTEST) --ignore tests/editors -m "not slow"

test-slow: install
	$(PYTEST) --ignore tests/editors -m slow

test-gpu: install
	ISA_GPU=1 $(BIN)/pytest tests/integration/test_gpu.py
	$(BIN)/python -m benchmarks.scan --device cuda

test-lowest: .venv/lowest/installed
	$(subst $(BIN),$(<D)/bin,$(PYTEST)) --ignore tests/editors

install-editors: $(EDITORS)

test-editors: install install-editors
	ISA_EDITORS=.venv/editors $(PYTEST) tests/editors

screenshot: install
	$(BIN)/python docs/screenshot.py

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "isa needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@

# Every dependency at its lower bound.
.venv/lowest/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	sed -nE 's/^    "([a-z0-9-]+)>=([0-9.]+).*/\1==\2/p' $< > $(@D)/constraints.txt
	$(@D)/bin/pip install --constraint $(@D)/constraints.txt --editable '.[dev]'
	touch $@

# The tools' dependencies clash, so each has an environment of its own.
.venv/editors/%/installed: tests/editors/tools/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --requirement $<
	touch $@
