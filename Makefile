PYTHON ?= python3
BIN := .venv/bin
# A command to start Ray's tests and the demo under, such as a network sandbox.
SANDBOX ?=
# How many processes run the tests.
WORKERS ?= 2

.PHONY: demo test test-newest test-oldest pytest lint install

demo: .venv/.installed
	$(SANDBOX) $(BIN)/chainforest run demo

# Side by side, since mypy alone would leave a core idle for most of a minute.
test: .venv/.installed-dev
	$(MAKE) --no-print-directory --jobs 2 lint pytest

# The tests start a few hundred processes, each of which would compile our modules anew.
pytest: .venv/.installed-dev
	$(BIN)/python -m compileall -q chainforest cluster rbcc reports stacking tuning
	$(SANDBOX) $(BIN)/pytest --numprocesses $(WORKERS)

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

# The suite on the newest Python that Ray supports, with the newest or the oldest libraries that
# pyproject.toml allows and that have wheels for it. Each downloads several GB, so CI runs neither.
NEWEST_PYTHON ?= python3.14
RANGE_VENV ?= .venv-$*
TESTS ?=
RESOLUTION_newest := highest
RESOLUTION_oldest := lowest-direct

# Unlike pip, uv compiles no bytecode unless asked, and without it Ray can take too long to start.
test-newest test-oldest: test-%:
	$(NEWEST_PYTHON) -m venv --clear $(RANGE_VENV)
	$(RANGE_VENV)/bin/python -m pip install --quiet uv
	$(RANGE_VENV)/bin/python -m uv pip compile --quiet pyproject.toml \
		--extra catboost --extra embeddings --extra serve --extra voc \
		--resolution $(RESOLUTION_$*) --only-binary :all: --output-file $(RANGE_VENV)/libraries.txt
	$(RANGE_VENV)/bin/python -m uv pip install --quiet --compile-bytecode \
		--constraint $(RANGE_VENV)/libraries.txt \
		--config-settings editable_mode=compat --editable '.[dev]'
	$(SANDBOX) $(RANGE_VENV)/bin/pytest $(TESTS)
