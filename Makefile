PYTHON ?= python3
BIN := .venv/bin
# One thread a process: libraries that each take every core spin against one another.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile
LONG_TESTS := tests/jobs/test_cli.py tests/cuda tests/benchmarks tests/examples \
  $(addprefix tests/annotate/test_,dataset_history.py hard_footage.py segments.py)
NATIVE := pyproject.toml CMakeLists.txt $(shell find fdcomp/native -type f)

# pip compiles nothing here, so without a cache every process would compile its libraries anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long test-cluster lint docs reference

demo: .venv/.installed
	$(BIN)/c2v demo

test: .venv/.installed-dev
	$(PYTEST) --ignore=tests/cluster $(addprefix --ignore=,$(LONG_TESTS))

test-long: .venv/.installed-dev
	$(PYTEST) $(LONG_TESTS)

test-cluster: .venv/.installed-dev
	$(BIN)/pytest tests/cluster

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/.installed-dev
	$(BIN)/python -m docs.tools.site_pages
	$(BIN)/zensical build --clean --strict

reference: .venv/.installed-dev
	$(BIN)/python -m docs.tools.reference

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: $(NATIVE) | $(BIN)/python
	$(BIN)/pip install --no-compile -e .
	touch $@

.venv/.installed-dev: $(NATIVE) | $(BIN)/python
	$(BIN)/pip install --no-compile -e ".[dev]"
	touch .venv/.installed $@
