PYTHON ?= python3
BIN := .venv/bin
NATIVE := pyproject.toml CMakeLists.txt $(shell find fdcomp/native -type f)

.PHONY: demo test lint

demo: .venv/.installed
	$(BIN)/c2v demo

test: .venv/.installed-dev
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: $(NATIVE) | $(BIN)/python
	$(BIN)/pip install --no-compile -e .
	touch $@

.venv/.installed-dev: $(NATIVE) | $(BIN)/python
	$(BIN)/pip install --no-compile -e ".[dev]"
	touch .venv/.installed $@
