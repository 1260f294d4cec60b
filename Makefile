# Every target sets up .venv first, and rebuilds the compiled parts if their sources have changed.
# ARGS goes to the tool behind a target: make test ARGS='-k fork', make bench ARGS=--help.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
SOURCES := setup.py $(shell find src -name '*.py' -o -name '*.pxd' -o -name '*.[chS]')
BENCHMARKS := fast commands debug_info probes regions sampling importing dram balance apply

.PHONY: build demo test lint bench clean

# A second make, so that it sees what a first installation has just built.
build: $(VENV)/installed
	@$(MAKE) --silent --no-print-directory $(VENV)/built

demo: build build/demo/columns
	$(BIN)/whymiss run --force -o build/demo/columns.whymiss -- build/demo/columns

test: build
	$(BIN)/pytest -q -n auto --dist worksteal -rfEs --no-fold-skipped $(ARGS)

lint: $(VENV)/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# With ARGS, only the comparison with Cachegrind. Each of the others is also a target: bench-probes.
bench: build
	@for name in speed $(if $(ARGS),,$(BENCHMARKS)); do $(BIN)/python bench/$$name.py $(ARGS) || exit; done

bench-%: build
	@$(BIN)/python bench/$*.py $(ARGS)

clean:
	rm -rf build dist $(VENV)/built
	find src -name '*.so' -delete

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'whymiss needs Python 3.11 or later; name one with PYTHON=...' >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

# Installing also builds.
$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@$(BIN)/python -m compileall -q src
	@touch $@ $(VENV)/built

$(VENV)/built: $(SOURCES)
	@echo 'Compiling...' >&2
	$(BIN)/python setup.py --quiet build_ext --inplace >&2
	@$(BIN)/python -m compileall -q src
	@touch $@

build/demo/%: examples/%.c
	@mkdir -p $(@D)
	$(CC) -O2 -g $< -o $@
