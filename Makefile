# Each target builds what it needs in .venv, with the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INPUTS := pyproject.toml constraints.txt
IS_3_15 := -c 'import sys; sys.exit(sys.version_info[:2] != (3, 15))'

# Wheels only: compiling numpy, scipy or torch takes from minutes to hours, and often fails.
define INSTALL
@echo "Installing settlewatch$(EXTRAS) in .venv"
@$(BIN)/python -m pip install --quiet --disable-pip-version-check --only-binary :all: \
    --constraint constraints.txt --editable ".$(EXTRAS)" || { \
    echo "The libraries could not be installed. If pip found no matching distribution, that"; \
    echo "library has no ready-built wheel for this machine, and make does not compile one."; \
    echo "Use 64-bit Linux with glibc 2.28 or newer, and check that pip reaches its index."; \
    exit 1; } >&2
endef

.PHONY: demo install test lint servers clean

demo: .venv/.base
	$(BIN)/settlewatch demo

install: .venv/.full

test: lint servers
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/.dev node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

servers:
	@sh tests/install-servers.sh

clean:
	rm -rf .venv node_modules

# A .venv that an older Python made is replaced.
.venv/.python3.15:
	@$(PYTHON) $(IS_3_15) || { \
	    echo "Settlewatch needs Python 3.15, and $(PYTHON) is $$($(PYTHON) --version 2>&1)."; \
	    echo "Install it, and run: make PYTHON=python3.15 $(MAKECMDGOALS)"; exit 1; } >&2
	@$(BIN)/python $(IS_3_15) 2>/dev/null || $(PYTHON) -m venv --clear .venv
	@touch $@

.venv/.base: $(INPUTS) .venv/.python3.15
	$(INSTALL)
	@touch $@

.venv/.full: EXTRAS := [lstm,offline]
.venv/.full: $(INPUTS) .venv/.python3.15
	$(INSTALL)
	@touch $@ .venv/.base

.venv/.dev: EXTRAS := [lstm,offline,cluster,dev]
.venv/.dev: $(INPUTS) .venv/.python3.15
	$(INSTALL)
	@touch $@ .venv/.full .venv/.base

node_modules/.package-lock.json: package.json package-lock.json
	@command -v npm >/dev/null || { echo "The page's linter needs Node.js 26." >&2; exit 1; }
	npm ci --loglevel=error --engine-strict --no-audit --no-fund
