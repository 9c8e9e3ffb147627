PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet

.PHONY: demo test lint dev peers

demo: $(VENV)/installed
	$(BIN)/airglance demo

# The workers share the cores, so their libraries' idle threads must sleep and not spin.
# tests/conftest.py puts the files in order.
test: dev
	OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 \
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 10

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

dev: $(VENV)/installed-dev

# torch, and the libraries that tests and benchmarks compare with.
peers: $(VENV)/installed-peers

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	touch $@ $(VENV)/installed
