PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo demo-table test check docs

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[rl,pettingzoo,cluster,dev]"
	touch $@

demo: setup
	$(BIN)/pobe compare

demo-table: setup
	$(BIN)/python scripts/compare_on_table.py

test: setup
	$(BIN)/pytest -q -n 2 --dist worksteal

check: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/zensical build --strict
