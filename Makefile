PYTHON ?= python3
BIN := .venv/bin
EXTRAS ?= rl,pettingzoo,cluster
PYTEST := pytest -q -n 2 --dist worksteal
OLDEST ?= .venv-oldest
# Test files that take a few seconds each.
QUICK := $(patsubst %,tests/world/test_%.py,game files sheets reading tables schema dataset stakes \
	opponents env redraw envelopes classification bounds) \
	$(patsubst %,tests/agents/test_%.py,decisions gate trajectories labels_and_redraw certificate_floor)

.PHONY: setup demo demo-table quick test test-oldest check docs

setup: .venv/compiled

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$(EXTRAS),dev]"
	touch $@

# Running the examples fills the cache of machine code with exactly what they use.
.venv/compiled: .venv/installed
	@echo "Compiling what the demo, the README and the tutorials use. This takes a few minutes, once."
	$(BIN)/python -c "import pobe_agents; pobe_agents.compare(horizon=100, seeds=1)"
	-$(BIN)/$(PYTEST) tests/test_manual.py -k "README or tutorial"
	touch $@

demo: setup
	$(BIN)/pobe compare

demo-table: setup
	$(BIN)/python scripts/compare_on_table.py

quick: .venv/installed
	$(BIN)/$(PYTEST) $(QUICK) $(TESTS)

test: .venv/installed
	$(BIN)/$(PYTEST)

# The tests, with each dependency at the lower bound that pyproject.toml gives it.
test-oldest:
	$(PYTHON) -m venv $(OLDEST)
	sed -n '/^dependencies/,/^dev =/p' pyproject.toml | grep -oE '[][a-z0-9-]+>=[0-9.]+' \
		| sed -E 's/(\[.*\])?>=/==/' > $(OLDEST)/constraints.txt
	$(OLDEST)/bin/python -m pip install --quiet --constraint $(OLDEST)/constraints.txt --editable ".[$(EXTRAS),dev]"
	$(OLDEST)/bin/$(PYTEST) $(TESTS)

check: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/zensical build --strict
