PYTHON ?= python3
BIN = .venv/bin
# Wheels only, so that no install needs a compiler. langdetect has only a source release, in pure Python.
INSTALL = $(BIN)/python -m pip install --only-binary :all: --no-binary langdetect

.PHONY: install demo test generated

install: .venv/installed-dev

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed

demo: .venv/installed
	$(BIN)/galaxy-data demo --out demo

# Each pytest worker gets one torch thread, and whole files, so that module-scoped fixtures are built once.
test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# The JSON Schemas, and the table in docs/acts.md.
generated: install
	$(BIN)/python tests/generated.py
