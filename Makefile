# One library, orjson, has no build for Python 3.15, so the version in .python-version comes first.
VERSION := $(shell cat .python-version)
PYTHON ?= $(shell command -v python$(VERSION) || echo python3)
PORT ?= 8000
BIN := .venv/bin

.PHONY: demo install test test-install lint pins

demo: install  ## Serve generated ratings, and print a request to try.
	$(BIN)/priorly serve --demo --port $(PORT)

install: .venv/installed  ## Put the `priorly` command in .venv/bin.

test: .venv/installed-dev  ## On SQLite, and on a throwaway PostgreSQL where its programs exist.
	$(BIN)/pytest --numprocesses 3 --dist loadfile

test-install: .venv/installed-dev  ## Install from a wheel, from git and by the Dockerfile's steps, and run each.
	$(BIN)/pytest --numprocesses 3 -m install tests/install

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

pins: .venv/installed-dev  ## Bring constraints.txt in line with pyproject.toml. UPGRADE=--upgrade takes the newest.
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version $(VERSION) --no-header --no-annotate \
		--quiet --output-file constraints.txt $(UPGRADE)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Priorly needs Python 3.14: make PYTHON=/path/to/python3.14")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev,dask]'
	@touch $@ .venv/installed
