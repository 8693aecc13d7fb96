PYTHON ?= python3
BIN := .venv/bin
# A command to start Ray's tests and the demo under, such as a network sandbox.
SANDBOX ?=

.PHONY: demo test lint install

demo: .venv/.installed
	$(SANDBOX) $(BIN)/chainforest run demo

test: lint
	$(SANDBOX) $(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed-dev

# The compat mode puts the checkout on the path, where a user's own reports/ folder cannot hide ours.
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt \
	--config-settings editable_mode=compat --editable

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/.installed

$(BIN)/python:
	$(PYTHON) -m venv .venv
