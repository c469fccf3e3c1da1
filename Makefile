PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo replicate decide dashboard test test-slow reference docs lint bench

demo: $(VENV)/.with-core
	$(BIN)/abm-recourse demo

# The published results, and one of our own. Most need ABM_RECOURSE_DATA.
replicate: $(VENV)/.with-core
	for name in thesis fokkema perdomo liu exploring; do \
		$(BIN)/python scenarios/$$name.py --out results/$$name || exit 1; done

decide: $(VENV)/.with-core
	$(BIN)/abm-recourse decide scenarios/choose_policy.toml

dashboard: $(VENV)/.with-dashboard
	$(BIN)/abm-recourse dashboard

test: $(VENV)/.with-test
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow"

test-slow: $(VENV)/.with-test
	$(BIN)/pytest -q -n 2 --dist loadfile -m slow

reference: $(VENV)/.with-test
	$(BIN)/python tests/test_reference_runs.py

docs: $(VENV)/.with-core
	$(BIN)/python docs/tables.py

lint: $(VENV)/.with-test $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One after the other, on an otherwise idle machine. Most need ABM_RECOURSE_DATA.
BENCHMARKS ?= peers release loans loan_timing scale natural truth trees scorecards growth studies decisions thesis dashboard \
	survey refusals false_shifts false_verdicts intervals pilots
bench: $(VENV)/.with-test
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || exit 1; done

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# Installs the package with one extra; `core` is none.
$(VENV)/.with-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e ".$(if $(filter core,$*),,[$*])"
	touch $@
